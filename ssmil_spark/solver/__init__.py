"""The sSSM and nSSM solvers: the driver's half, and the shard that answers a pass."""
