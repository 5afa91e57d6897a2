"""Teaching the keywords to estimate the encoder, so that most posts need not be encoded."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ssmil_spark.core.arrays import Floats
from ssmil_spark.core.features import EMBEDDING
from ssmil_spark.core.linear import Screen
from ssmil_spark.selection.design import Design
from ssmil_spark.solver.shard import Shard
from ssmil_spark.solver.workers import Request, total

_RIDGE, _STEPS = 0.8, 30
_TESTED_SHARE, _LEAST_TESTED, _SAMPLE_SALT = 0.125, 100, 2


def distil(
    design: Design, weights: Floats, offsets: Floats, cut: float
) -> tuple[Screen | None, Floats]:
    """Ridge regression of the encoder's part of each score on the keywords, in the model's own
    basis. Gives its θ too, and no screen if the posts are too few to tell how well it does."""
    basis, keywords = design.basis, design.census.keywords
    estimating, target = np.zeros((2, len(weights)))
    estimating[keywords] = estimating[-1] = 1
    target[design.census.groups[EMBEDDING]] = weights[design.census.groups[EMBEDDING]]
    ridge = np.append(np.full(basis.size - 1, _RIDGE), 0.0)

    def errors(difference: Floats) -> _Errors:
        return total(design.workers.ask(_MeasureErrors(difference)))

    def normal_product(theta: Floats) -> Floats:
        gradient = errors(estimating * basis.weights(theta)).gradient
        return np.asarray(basis.gradient(estimating * gradient) + ridge * theta)

    if (untrained := errors(target)).tested < _LEAST_TESTED:
        return None, np.zeros(basis.size)
    system = LinearOperator((basis.size,) * 2, normal_product, dtype=float)
    theta, _ = cg(system, basis.gradient(estimating * untrained.gradient), maxiter=_STEPS)
    difference = estimating * basis.weights(theta) - target
    left = errors(difference)
    intercept = float(difference[-1] - offsets @ difference[: len(offsets)])
    error = float(np.sqrt(left.squares / left.tested))
    return Screen(difference[keywords], intercept, error, cut), theta


@dataclass(frozen=True)
class _Errors:
    gradient: Floats  # of half the squared scores of the posts that are fitted
    squares: float  # of the other posts' scores
    tested: int


@dataclass(frozen=True)
class _MeasureErrors(Request[Shard, _Errors]):
    weights: Floats

    def answer(self, shard: Shard) -> _Errors:
        gradient, squares, count = np.zeros(len(self.weights)), 0.0, 0
        for bags in (block.bags for block in shard.blocks):
            scores = bags.features.scores(self.weights) * bags.counted
            tested = bags.users.spread(bags.sampled(_TESTED_SHARE, _SAMPLE_SALT))
            bags.features.add_totals(gradient, scores * ~tested)
            squares += float(scores**2 @ tested)
            count += int((tested & bags.counted).sum())
        return _Errors(gradient, squares, count)
