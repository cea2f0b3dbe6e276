"""Reductions along any axis."""
