"""The Spark engine, and the resident stage with its channel and its recovery."""
