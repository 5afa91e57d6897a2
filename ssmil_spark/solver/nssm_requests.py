"""The workers' half of the nSSM: Algorithm 1 over all of a shard's blocks."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.solver.shard import Shard, SparseTheta
from ssmil_spark.solver.splitting import Pulls, Residuals, Splitting
from ssmil_spark.solver.workers import Request


@dataclass(frozen=True)
class Gram:
    products: Floats  # XᵀX over the head columns
    sums: Floats  # Xᵀ1 over the head columns
    rows: int
    diagonal: Floats  # |X|ᵀ|X|1 over the tail columns


@dataclass(frozen=True)
class MeasureGram(Request[Shard, Gram]):
    head: Ints
    tail: Ints
    nu: float

    def answer(self, shard: Shard) -> Gram:
        head, tail = self.head, self.tail
        products, sums, rows = np.zeros((len(head), len(head))), np.zeros(len(head)), 0
        diagonal = np.zeros(len(tail))
        for block, _ in shard.weighted_blocks(self.nu):
            matrix = block.bags.features.columns(head)
            product = matrix.T @ matrix
            products += product.toarray() if sparse.issparse(product) else product
            sums += matrix.sum(axis=0)
            rows += block.bags.users.total
            if len(tail):
                matrix = abs(block.bags.features.columns(tail))
                diagonal += matrix.T @ matrix.sum(axis=1)
        return Gram(products, sums, rows, diagonal)


@dataclass(frozen=True)
class BeginRound(Request[Shard, Pulls]):
    """Start Algorithm 1 at θ. With a `warm_a`, top messages and sides are held for the round."""

    theta: SparseTheta
    nu: float
    rho: float
    warm_a: float | None

    def answer(self, shard: Shard) -> Pulls:
        theta = self.theta.dense()
        # Ties between different messages then break the same way in any row order.
        nudges = 1e-9 * self.theta.values * np.cos(self.theta.columns)
        tie_breaker = replace(self.theta, values=nudges).dense()
        pulls = Pulls(*np.zeros((2, len(theta))))
        for block, weight in shard.weighted_blocks(self.nu):
            if block.splitting is None:
                weights = weight * shard.weights_of(block.bags)
                block.splitting = Splitting(block.bags, weights, theta, self.rho)
                if self.warm_a:
                    block.splitting.warm_duals(self.warm_a)
            if self.warm_a:
                block.splitting.hold(theta, tie_breaker)
            block.splitting.add_pulls(pulls, theta)
        return pulls


@dataclass(frozen=True)
class SplitStep(Request[Shard, Residuals | None]):
    """The ε-step, the S-step and the dual updates. A worker that is new to the round gives None."""

    values: Floats
    columns: Ints
    nu: float
    rho: float

    def answer(self, shard: Shard) -> Residuals | None:
        residuals = Residuals(np.zeros(len(self.values)), np.zeros(len(self.values)))
        for block, _ in shard.weighted_blocks(self.nu):
            if block.splitting is None:
                return None
            block.splitting.step(residuals, block.over(self.columns), self.values, self.rho)
        return residuals
