"""Vectors: the C++ primitives, and how Cython reads and writes them."""
