"""Selecting users, and their posts after a vaccination."""
