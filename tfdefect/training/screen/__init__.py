"""Fitting the screen: features are computed once, and the memory and the heads are fitted to them."""
