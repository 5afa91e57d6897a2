"""The workers' half of the sSSM: one pass over their users."""

from dataclasses import dataclass

import numpy as np

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.core.losses import Loss, labelled_terms, pool
from ssmil_spark.solver.shard import Shard, SparseTheta
from ssmil_spark.solver.workers import Request


@dataclass(frozen=True)
class Evaluation:
    loss: float
    gradient: Floats
    moments: Floats  # Σ h x and Σ h x² as rows, with h the messages' curvatures; empty unless asked


@dataclass(frozen=True)
class Evaluate(Request[Shard, Evaluation]):
    """The loss and its gradient, over the working set `columns` or else over all columns."""

    loss: Loss
    theta: Floats | SparseTheta
    columns: Ints | None = None
    with_moments: bool = False

    def answer(self, shard: Shard) -> Evaluation:
        loss = self.loss
        theta = self.theta.dense() if isinstance(self.theta, SparseTheta) else self.theta
        value, gradient = 0.0, np.zeros(len(theta))
        moments = np.zeros((2 * self.with_moments, len(theta)))
        for own, weight in shard.weighted_blocks(loss.nu):
            if own.bags.labelled:
                block, counted = shard.training_part(own, loss.held_out)
            else:
                block, counted = own.pseudo_labelled if loss.pseudo_labels else own, True
            if block is None:
                continue
            bags, features = block.bags, block.over(self.columns)
            pooled, shares, totals = pool(
                features.scores(theta), bags.users, loss.a, loss.mean_weight
            )
            if bags.labelled:
                terms = labelled_terms(pooled, bags.labels)
            else:
                terms = shard.unlabelled_terms(pooled, loss.b)
            weights = np.full(len(pooled), weight * shard.weights_of(bags), dtype=float)
            weights *= counted
            value += weights @ terms.value
            weights /= totals
            features.add_totals(gradient, bags.users.scaled(shares, weights * terms.slope))
            if self.with_moments:
                features.add_moments(moments, bags.users.scaled(shares, weights * terms.curvature))
        return Evaluation(value, gradient, moments)
