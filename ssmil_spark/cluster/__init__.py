"""The resident Spark stage: loading partitions, the workers and their channel."""
