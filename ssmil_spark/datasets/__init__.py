"""The paper's data sets, and generated ones."""
