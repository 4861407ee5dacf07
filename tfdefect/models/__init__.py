"""The networks: a folder for each paper, and what they share."""
