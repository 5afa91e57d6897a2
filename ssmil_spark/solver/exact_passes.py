"""The requests of the nSSM: Algorithm 1 over all of a worker's blocks."""

import numpy as np
from scipy import sparse

from ssmil_spark.solver.arrays import Floats, Ints
from ssmil_spark.solver.holding import Holding
from ssmil_spark.solver.splitting import Splitting
from ssmil_spark.solver.workers import Message


class ExactPasses(Holding):
    def gram(self, head: Ints, tail: Ints, nu: float) -> Message:
        """XᵀX and Xᵀ1 over the `head` columns, and the diagonal |X|ᵀ|X|1 over the `tail`."""
        gram, sums, rows = np.zeros((len(head), len(head))), np.zeros(len(head)), 0
        diagonal = np.zeros(len(tail))
        for block, _ in self._weighted_blocks(nu):
            bags = block.bags
            matrix = bags.features.columns(head)
            product = matrix.T @ matrix
            gram += product.toarray() if sparse.issparse(product) else product
            sums += matrix.sum(axis=0)
            rows += bags.users.total
            if len(tail):
                matrix = abs(bags.features.columns(tail))
                diagonal += matrix.T @ matrix.sum(axis=1)
        return {"gram": gram.ravel(), "sums": sums, "rows": rows, "diagonal": diagonal}

    def begin_round(
        self, values: Floats, columns: Ints, nu: float, rho: float, warm_a: float
    ) -> Message:
        """Start Algorithm 1 at θ. A positive `warm_a` makes it a round with choices held."""
        theta = self._expand(values, columns)
        # Ties between different messages then break the same way in any row order.
        tie_breaker = self._expand(1e-9 * values * np.cos(columns), columns)
        sums = {"gap": np.zeros(len(theta)), "v2": np.zeros(len(theta))}
        for block, weight in self._weighted_blocks(nu):
            if block.splitting is None:
                block.splitting = Splitting(block.bags, weight, theta, rho)
                if warm_a:
                    block.splitting.warm_duals(warm_a)
            if warm_a:
                block.splitting.hold(theta, tie_breaker)
            block.splitting.add_pulls(sums, theta)
        return sums

    def split_step(self, values: Floats, columns: Ints, nu: float, rho: float) -> Message:
        """One iteration of Algorithm 1. A worker that is new to the round says so instead."""
        sums: Message = {"gap": np.zeros(len(values)), "move": np.zeros(len(values))}
        sums |= {"primal_squared": 0.0, "tied_move_squared": 0.0, "lost": 0}
        for block, _ in self._weighted_blocks(nu):
            if block.splitting is None:
                return sums | {"lost": 1}
            block.splitting.step(sums, block.over(columns), values, rho)
        return sums
