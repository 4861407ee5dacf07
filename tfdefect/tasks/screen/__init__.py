"""The host's side of the screen: coarse maps of evidence and of novelty, and the defects that follow from them."""
