"""From shapes, masks and class names to defects, alike for every format."""
