"""Whole programs, each written once over a `Library`, and run in plain NumPy, with fastact and in PyTorch."""
