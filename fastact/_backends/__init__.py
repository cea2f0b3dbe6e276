"""The two ways to compute, compiled and fallback, which offer the same functions, and the choice between them."""
