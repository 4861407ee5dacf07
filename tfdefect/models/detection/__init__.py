"""What the two detectors share."""
