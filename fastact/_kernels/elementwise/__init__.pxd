"""A loop for each formula."""
