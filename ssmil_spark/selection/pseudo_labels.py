"""Pseudo-labels for unlabelled users, which help where labels are few.

The paper's term pulls each unlabelled user to the side that the model already puts them on, so it
adds little. Here a first model fixes the sides, for its surest users only, in the proportion of
the labelled classes. With several groups of features, each first labels for another (co-training).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.core.losses import Loss, Penalty
from ssmil_spark.selection.design import Design
from ssmil_spark.selection.held_out import BINS, bins_of
from ssmil_spark.solver.shard import Block, Shard, SparseTheta
from ssmil_spark.solver.sssm import SmoothSolver
from ssmil_spark.solver.trace import Trace
from ssmil_spark.solver.workers import Request, total

_LABELLED_SHARE = 0.5
_TOLERANCE = 1e-2
_ITERATIONS = 40
# An L2 weight that holds a coefficient at zero.
_SWITCHED_OFF = 1e9


def pseudo_label(
    design: Design, loss: Loss, penalty: Penalty, start: Floats, trace: Trace
) -> Floats:
    """Leave pseudo-labels with the workers, and give the θ that chose them.

    No label of the fold that `loss` holds out is used.
    """

    def fitted(loss: Loss, view: Penalty, start: Floats) -> Floats:
        solver = SmoothSolver(design.workers, loss, start, trace)
        solver.solve(view, _TOLERANCE, _ITERATIONS)
        return solver.theta

    groups = list(design.census.groups.values())
    views = [_without(penalty, [other for other in groups if other != own]) for own in groups]
    if len(views) > 1:
        start = np.zeros(len(start))  # a fit to all views suits none
    first = [fitted(replace(loss, nu=0.0, pseudo_labels=False), view, start) for view in views]
    second = []
    for view, own, other in zip(views, first, [*first[1:], first[0]], strict=True):
        _label_surest(design, other, loss.a)
        second.append(fitted(loss, view, own))
    theta: Floats = np.mean(second, axis=0)
    _label_surest(design, theta, loss.a)
    return theta


@dataclass(frozen=True)
class UnlabelledScores(Request[Shard, Ints]):
    """A histogram of the unlabelled users' scores."""

    theta: SparseTheta
    a: float

    def answer(self, shard: Shard) -> Ints:
        counts = np.zeros(BINS, dtype=np.int64)
        for _, bins in self.bins(shard):
            counts += np.bincount(bins, minlength=BINS)
        return counts

    def bins(self, shard: Shard) -> Iterator[tuple[Block, Ints]]:
        theta = self.theta.dense()
        for block in shard.blocks:
            if not block.bags.labelled:
                yield block, bins_of(block.user_scores(theta, self.a))


@dataclass(frozen=True)
class _Label(Request[Shard, None]):
    """Negative below the score bin `low`, and positive from the bin `high` up."""

    scores: UnlabelledScores
    low: int
    high: int

    def answer(self, shard: Shard) -> None:
        for block, bins in self.scores.bins(shard):
            labelled = replace(block.bags, labels=(bins >= self.low).astype(np.int8))
            sure = (bins < self.low) | (bins >= self.high)
            block.pseudo_labelled = Block(labelled.select(sure), shard.keep) if sure.any() else None


def _without(penalty: Penalty, groups: list[slice]) -> Penalty:
    l2 = penalty.l2.copy()
    for columns in groups:
        l2[columns] = _SWITCHED_OFF
    return replace(penalty, l2=l2)


def _label_surest(design: Design, theta: Floats, a: float) -> None:
    scores = UnlabelledScores(SparseTheta.of(theta), a)
    counts = total(design.workers.ask(scores))
    users, positive = _LABELLED_SHARE * counts.sum(), design.census.positive_share
    # Whole bins only: users with equal scores get the same label, or none.
    negative_bins = int(np.count_nonzero(np.cumsum(counts) <= users * (1 - positive)))
    positive_bins = int(np.count_nonzero(np.cumsum(counts[::-1]) <= users * positive))
    design.workers.prepare(_Label(scores, negative_bins, BINS - positive_bins))
