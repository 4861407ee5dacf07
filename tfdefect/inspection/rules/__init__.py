"""Acceptance rules, and the one judge that applies them with the thresholds."""
