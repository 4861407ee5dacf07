"""Figures from observations."""
