"""Whole programs. Run them from the checkout's root, as `python -m examples.<name>`."""
