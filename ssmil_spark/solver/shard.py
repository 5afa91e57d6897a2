"""One worker's users, and the requests that it answers about them."""

from ssmil_spark.solver.exact_passes import ExactPasses
from ssmil_spark.solver.smooth_passes import SmoothPasses


class Shard(SmoothPasses, ExactPasses):
    """Every reply is a sum over users, of a size that does not depend on their number.

    A request names its θ by `values` at `columns`; no `columns` stands for all of them.
    """
