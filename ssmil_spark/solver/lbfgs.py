"""The driver's quadratic model of the loss: limited-memory BFGS on a diagonal metric."""

import numpy as np
from scipy.linalg.blas import daxpy

from ssmil_spark.solver import admm
from ssmil_spark.solver.arrays import Floats
from ssmil_spark.solver.losses import Penalty
from ssmil_spark.solver.metric import Metric

_MEMORY = 10
_DAMPING = 0.2
# For the ADMM on the model. In the metric's coordinates, this is a ρ per column.
_ACCURACY, _RHO = 0.02, 0.5


class _Pair:
    """A step, and the gradient's change along it under the latest L2 term."""

    def __init__(self, step: Floats, loss_change: Floats) -> None:
        self.step, self._loss_change = step, loss_change
        self._l2: Floats | None = None

    def penalise(self, l2: Floats) -> None:
        if l2 is not self._l2:
            self._l2, self.change = l2, self._loss_change + l2 * self.step
            self.product = self.step @ self.change


class Curvature:
    """The latest steps, and how the gradient of the loss changed along each.

    The penalty is left out of the pairs, so that they stay true along a path of penalties.
    """

    def __init__(self) -> None:
        self._pairs: list[_Pair] = []

    def __bool__(self) -> bool:
        return bool(self._pairs)

    def add(self, step: Floats, change: Floats, expected: float, metric: Metric) -> None:
        """`expected` is the step·change that the model foresaw."""
        if (bend := step @ change) <= 0:
            # Positive users make the loss non-convex. Such a pair would break the model, and
            # leaving it out would repeat the same short step; so it is damped, as Powell's is.
            convex = metric.times(step)
            change = change + convex * (_DAMPING * expected - bend) / (step @ convex)
        if step @ change > 0:
            self._pairs = [*self._pairs[1 - _MEMORY :], _Pair(step, change)]

    def propose(self, theta: Floats, gradient: Floats, penalty: Penalty, metric: Metric) -> Floats:
        """The minimiser of the model plus the penalty. `gradient` includes the L2 term."""
        for pair in self._pairs:
            pair.penalise(penalty.l2)
        steps, changes = [p.step for p in self._pairs], [p.change for p in self._pairs]
        if steps:
            scaled = metric.gradient_in(changes[-1])
            stretch = np.sqrt(scaled @ scaled / self._pairs[-1].product)
            metric = Metric(metric.means, metric.roots * stretch)
        if not penalty.l1.any():
            return theta - _inverse_times(gradient, self._pairs, metric)
        start, slope, l1 = theta * metric.roots, metric.gradient_in(gradient), penalty.l1
        l1 = l1 / metric.roots
        if not steps:
            return metric.point_out(admm.soft_threshold(start - slope, l1), theta)
        # The model is I − WᵀM⁻¹W (Byrd, Nocedal and Schnabel 1994); Woodbury inverts it.
        s, y = metric.step_in(np.array(steps)), metric.gradient_in(np.array(changes))
        products = s @ y.T
        lower = np.tril(products, -1)
        middle = np.block([[s @ s.T, lower], [lower.T, -np.diag(np.diag(products))]])
        free = np.flatnonzero((start != 0) | (np.abs(slope) >= l1))
        w = np.vstack([s[:, free], y[:, free]]) / np.sqrt(np.tile(np.diag(products), 2))[:, None]
        middle /= np.sqrt(np.outer(*[np.tile(np.diag(products), 2)] * 2))
        core = np.linalg.pinv((1 + _RHO) * middle - w @ w.T, hermitian=True)
        start[free] = admm.minimise_model(
            lambda x: (x + (core @ (w @ x)) @ w) / (1 + _RHO),
            _RHO,
            slope[free],
            start[free],
            l1[free],
            _ACCURACY,
        )
        return metric.point_out(start, theta)


def _inverse_times(gradient: Floats, pairs: list[_Pair], metric: Metric) -> Floats:
    """With no L1 term η = β, and the two-loop recursion gives the minimiser at once."""
    direction, weights = gradient.copy(), []
    for pair in reversed(pairs):
        weights.append(pair.step @ direction / pair.product)
        direction = daxpy(pair.change, direction, a=-weights[-1])  # in place, unlike NumPy's
    direction = metric.step_out(metric.gradient_in(direction))
    for pair in pairs:
        weight = weights.pop() - pair.change @ direction / pair.product
        direction = daxpy(pair.step, direction, a=weight)
    return direction
