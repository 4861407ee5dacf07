"""What is stored: the description, run folders and model files."""
