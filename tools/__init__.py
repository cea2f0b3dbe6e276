"""Scripts for maintainers. Run them from the checkout's root, as `python -m tools.<name>`."""
