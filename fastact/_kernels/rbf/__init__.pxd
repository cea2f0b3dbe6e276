"""Radial basis functions."""
