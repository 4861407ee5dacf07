"""Splits, and the copies that could leak between them."""
