"""The review page and the case list."""
