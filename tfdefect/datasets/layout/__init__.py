"""What the names of folders and files say, and which label belongs to which image."""
