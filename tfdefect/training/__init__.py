"""Recipes from data, the one training loop, and run folders."""
