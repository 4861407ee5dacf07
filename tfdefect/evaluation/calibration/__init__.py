"""Fitting thresholds to an aim."""
