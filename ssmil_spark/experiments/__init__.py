"""The paper's tables, scaling and benchmarks."""
