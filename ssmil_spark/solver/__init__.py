"""The maths: NumPy and SciPy only."""
