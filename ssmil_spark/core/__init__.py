"""Arrays, bags, features, losses, pooling and metrics, on NumPy and SciPy."""
