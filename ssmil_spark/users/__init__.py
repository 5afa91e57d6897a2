"""Blocks of whole users as Arrow tables: grouping, spilling, loading and scoring."""
