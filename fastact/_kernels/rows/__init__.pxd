"""Kernels for contiguous rows."""
