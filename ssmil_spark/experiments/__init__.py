"""Data sets, baselines, evaluation, the paper's tables, scaling and benchmarks."""
