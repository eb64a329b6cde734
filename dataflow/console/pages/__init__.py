"""The pages, a few routes to a file."""
