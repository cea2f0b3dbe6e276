"""Formulas as graphs: tracing, differentiating and planning them."""
