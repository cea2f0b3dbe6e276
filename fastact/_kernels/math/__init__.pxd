"""exp and log, and their fitted polynomials."""
