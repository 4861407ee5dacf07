"""Ren, Li and Dai's phone-screen networks."""
