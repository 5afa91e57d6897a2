"""Pseudo-labels for unlabelled users, which help where labels are few.

The paper's term pulls each unlabelled user to the side that the model already puts them on, so it
adds little. Here a first model fixes the sides, for its surest users only, in the proportion of
the labelled classes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.core.losses import Loss
from ssmil_spark.selection.design import Design
from ssmil_spark.selection.held_out import BINS, bins_of
from ssmil_spark.solver.shard import Block, Shard, SparseTheta
from ssmil_spark.solver.workers import Request, total

_LABELLED_SHARE = 0.5


def pseudo_label(design: Design, loss: Loss, theta: Floats) -> None:
    """Leave with the workers the labels that θ guesses."""
    scores = UnlabelledScores(SparseTheta.of(design.basis.weights(theta)), loss.a, loss.mean_weight)
    counts = total(design.workers.ask(scores))
    users, positive = _LABELLED_SHARE * counts.sum(), design.census.positive_share
    # Whole bins only: users with equal scores get the same label, or none.
    negative_bins = int(np.count_nonzero(np.cumsum(counts) <= users * (1 - positive)))
    positive_bins = int(np.count_nonzero(np.cumsum(counts[::-1]) <= users * positive))
    design.workers.prepare(_Label(scores, negative_bins, BINS - positive_bins))


@dataclass(frozen=True)
class UnlabelledScores(Request[Shard, Ints]):
    """A histogram of the unlabelled users' scores."""

    theta: SparseTheta
    a: float
    mean_weight: float

    def answer(self, shard: Shard) -> Ints:
        counts = np.zeros(BINS, dtype=np.int64)
        for _, bins in self.bins(shard):
            counts += np.bincount(bins, minlength=BINS)
        return counts

    def bins(self, shard: Shard) -> Iterator[tuple[Block, Ints]]:
        theta = self.theta.dense()
        for block in shard.blocks:
            if not block.bags.labelled:
                yield block, bins_of(block.user_scores(theta, self.a, self.mean_weight))


@dataclass(frozen=True)
class _Label(Request[Shard, None]):
    """Negative below the score bin `low`, and positive from the bin `high` up."""

    scores: UnlabelledScores
    low: int
    high: int

    def answer(self, shard: Shard) -> None:
        for block, bins in self.scores.bins(shard):
            labelled = replace(
                block.bags, labels=(bins >= self.low).astype(np.int8), stands_for=None
            )
            sure = (bins < self.low) | (bins >= self.high)
            block.pseudo_labelled = Block(labelled.select(sure), shard.keep) if sure.any() else None
