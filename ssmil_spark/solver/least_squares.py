"""The β-step of Algorithm 1, a penalised least-squares problem, without a pass over the data."""

import numpy as np

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.core.losses import Penalty
from ssmil_spark.solver import admm
from ssmil_spark.solver.nssm_requests import MeasureGram
from ssmil_spark.solver.preconditioner import Preconditioner
from ssmil_spark.solver.shard import Shard
from ssmil_spark.solver.workers import Workers, total

_GRAM_COLUMNS = 512
_INNER_RHO = 0.5
_ACCURACY = 0.03


class LeastSquaresStep:
    """Minimises an upper bound on ½ ‖S + v₂ − Xθ‖² + penalty / ρ over the given columns.

    The bound holds the Gram matrix of the most frequent columns (the head) and a diagonal for
    the rest (the tail), so that memory is bounded at any width. With no tail it is exact.
    """

    def __init__(
        self, workers: Workers[Shard], nu: float, columns: Ints, nonzeros: Ints, penalty: Penalty
    ) -> None:
        self.columns = columns  # ascending, the intercept last
        self._penalty = penalty[columns]
        by_frequency = np.argsort(-nonzeros[columns[:-1]], kind="stable")
        head, tail = np.sort(by_frequency[:_GRAM_COLUMNS]), np.sort(by_frequency[_GRAM_COLUMNS:])
        reply = total(workers.ask(MeasureGram(columns[head], columns[tail], nu)))
        # ‖a + b‖² ≤ 2‖a‖² + 2‖b‖² covers the products of head and tail.
        slack = 2.0 if len(tail) else 1.0
        gram = slack * reply.products
        first, second = np.zeros((2, len(columns)))
        first[head], second[head] = slack * reply.sums, np.diag(gram)
        first[-1] = second[-1] = slack * reply.rows
        second[tail] = slack * reply.diagonal
        self._head, self._preconditioner = (
            head,
            Preconditioner.from_moments(first, second, np.zeros(len(columns))),
        )
        roots = self._preconditioner.roots[head]
        centred = gram - np.outer(first[head], self._preconditioner.means[head])
        self._correlations = centred / np.outer(roots, roots)
        self._inverted_for: Floats | None = None

    def __call__(self, values: Floats, gradient: Floats, rho: float) -> Floats:
        """The next θ, from the present one and the gradient of the square there."""
        preconditioner, head = self._preconditioner, self._head
        start = values * preconditioner.roots
        slope = preconditioner.gradient_in(gradient + self._penalty.smooth_gradient(values) / rho)
        l1, ridge = (
            self._penalty.l1 / (rho * preconditioner.roots),
            self._penalty.l2 / (rho * preconditioner.roots**2),
        )
        point = admm.soft_threshold(start - slope / (1 + ridge), l1 / (1 + ridge))
        inverse = self._inverse(ridge[head])
        point[head] = admm.minimise_model(
            inverse.dot, _INNER_RHO, slope[head], start[head], l1[head], _ACCURACY
        )
        return preconditioner.point_out(point, values)

    def in_unit_columns(self, totals: Floats) -> Floats:
        return self._preconditioner.gradient_in(totals)

    def _inverse(self, ridge: Floats) -> Floats:
        if self._inverted_for is None or not np.array_equal(ridge, self._inverted_for):
            self._inverted_for = ridge
            self._inverted = np.linalg.inv(self._correlations + np.diag(ridge + _INNER_RHO))
        return np.asarray(self._inverted)
