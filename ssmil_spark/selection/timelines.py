"""The timelines that a model was trained on, so that it can be held to them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.core.bags import POSITIVE
from ssmil_spark.core.pooling import Pooling
from ssmil_spark.selection.design import Design
from ssmil_spark.selection.held_out import HeldOutScores
from ssmil_spark.solver.shard import Shard, SparseTheta
from ssmil_spark.solver.workers import Request, total

_LONGEST_COUNTED = 1 << 14
# At each end. A few users, such as one bot, teach a model nothing about their length.
_OUTLYING_SHARE = 0.02
# A maximum of many draws has a Gumbel distribution. This is how far it rises for each unit of
# their log number, in its standard deviations.
_RISE_PER_DEVIATION = math.sqrt(6) / math.pi


def with_lengths(
    pooling: Pooling, design: Design, weights: Floats, held_out: HeldOutScores | None
) -> Pooling:
    if not (design.shares_strength or pooling.size_coefficient):
        return pooling
    request = _MeasureTimelines(SparseTheta.of(weights), design.census.has_both_classes)
    found = total(design.workers.ask(request))
    outlying = _OUTLYING_SHARE if design.shares_strength else 0.0
    shortest, longest = np.quantile(
        np.arange(len(found.lengths)),
        [outlying, 1 - outlying],
        weights=found.lengths,
        method="inverted_cdf",
    )
    # A soft maximum grows by itself, and any maximum by chance.
    drift = (1 - pooling.mean_weight) / (pooling.a or math.inf)
    if design.shares_strength:
        drift = max(drift, _RISE_PER_DEVIATION * (held_out.negative_deviation if held_out else 1.0))
    return replace(
        pooling,
        shortest=int(shortest),
        longest=int(longest) if longest < _LONGEST_COUNTED else None,
        typical_score=found.mean_scores / max(found.not_positive, 1),
        drift=drift,
    )


def blank_score(pooling: Pooling, intercept: float, threshold: float) -> float:
    """An empty post is as plain as any, and alone it has under half the odds of being flagged."""
    at_zero, at_one = pooling.lone_scores(np.array([0.0, 1.0]))
    safe = pooling.calibration.score_at(threshold) - 1 / pooling.slope
    return float(min(intercept, pooling.typical_score, (safe - at_zero) / (at_one - at_zero)))


@dataclass(frozen=True)
class _Timelines:
    lengths: Ints  # a histogram
    not_positive: int  # users
    mean_scores: float  # the sum of theirs


@dataclass(frozen=True)
class _MeasureTimelines(Request[Shard, _Timelines]):
    weights: SparseTheta
    labelled_only: bool

    def answer(self, shard: Shard) -> _Timelines:
        weights, lengths = self.weights.dense(), np.zeros(_LONGEST_COUNTED + 1, dtype=np.int64)
        users, scores = 0, 0.0
        for block, _ in shard.weighted_blocks(nu=0.0 if self.labelled_only else 1.0):
            sizes, others = block.bags.users.sizes, block.bags.labels != POSITIVE
            lengths += np.bincount(np.minimum(sizes, _LONGEST_COUNTED), minlength=len(lengths))
            users += int(others.sum())
            scores += float(block.user_scores(weights, math.inf, mean_weight=1.0) @ others)
        return _Timelines(lengths, users, scores)
