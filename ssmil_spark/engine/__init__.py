"""What moves the data: the engines' interface, the embedded engine, and posts held by either."""
