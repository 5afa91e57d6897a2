"""The driver's quadratic model of the loss: limited-memory BFGS on a diagonal preconditioner."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.blas import daxpy

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.core.losses import Penalty
from ssmil_spark.solver import admm
from ssmil_spark.solver.preconditioner import Preconditioner

_MEMORY = 10
_DAMPING = 0.2
# For the ADMM on the model. In the preconditioner's coordinates, this is a ρ per column.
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


class QuasiNewton:
    """The latest steps, and how the gradient of the loss changed along each.

    The penalty is left out of the pairs, so that they stay true along a path of penalties.
    """

    def __init__(self) -> None:
        self._pairs: list[_Pair] = []

    def __bool__(self) -> bool:
        return bool(self._pairs)

    def add(
        self, step: Floats, change: Floats, expected: float, preconditioner: Preconditioner
    ) -> None:
        """`expected` is the step·change that the model foresaw."""
        if (bend := step @ change) <= 0:
            # Positive users make the loss non-convex. Such a pair would break the model, and
            # leaving it out would repeat the same short step; so it is damped, as Powell's is.
            convex = preconditioner.times(step)
            change = change + convex * (_DAMPING * expected - bend) / (step @ convex)
            bend = step @ change
        if bend > 0:
            self._pairs = [*self._pairs[1 - _MEMORY :], _Pair(step, change)]

    def propose(
        self, theta: Floats, gradient: Floats, penalty: Penalty, preconditioner: Preconditioner
    ) -> Floats:
        """θ + d for the d that minimises  g·d + ½ dᵀBd + Σ l1 |θ + d|.

        B is the L-BFGS matrix, and g is `gradient`, which includes the L2 term.
        """
        for pair in self._pairs:
            pair.penalise(penalty.l2)
        preconditioner = self._rescaled(preconditioner)
        if penalty.is_smooth:
            return theta - _inverse_times(gradient, self._pairs, preconditioner)

        # In the preconditioner's coordinates, B starts as the identity.
        point, slope = theta * preconditioner.roots, preconditioner.gradient_in(gradient)
        l1 = penalty.l1 / preconditioner.roots
        if not self._pairs:
            return preconditioner.point_out(admm.soft_threshold(point - slope, l1), theta)
        free = np.flatnonzero((point != 0) | (np.abs(slope) >= l1))
        solve = self._shifted_inverse(preconditioner, free)
        point[free] = admm.minimise_model(
            solve, _RHO, slope[free], point[free], l1[free], _ACCURACY
        )
        return preconditioner.point_out(point, theta)

    def _rescaled(self, preconditioner: Preconditioner) -> Preconditioner:
        """B₀ = (y·y / s·y) I, from the latest step s and change y."""
        if not self._pairs:
            return preconditioner
        y = preconditioner.gradient_in(self._pairs[-1].change)
        stretch = np.sqrt(y @ y / self._pairs[-1].product)
        return Preconditioner(preconditioner.means, preconditioner.roots * stretch)

    def _shifted_inverse(
        self, preconditioner: Preconditioner, free: Ints
    ) -> Callable[[Floats], Floats]:
        """x ↦ (B + ρI)⁻¹x over the `free` columns.

        With steps S and changes Y as rows, B = I − WᵀM⁻¹W (Byrd, Nocedal and Schnabel 1994) for

            W = [S; Y],   M = [SSᵀ  L; Lᵀ  −D],   L and D the lower triangle and diagonal of SYᵀ.

        By Woodbury's identity, (B + ρI)⁻¹ = (I + Wᵀ((1 + ρ)M − WWᵀ)⁻¹W) / (1 + ρ).
        """
        s = preconditioner.step_in(np.array([pair.step for pair in self._pairs]))
        y = preconditioner.gradient_in(np.array([pair.change for pair in self._pairs]))
        products = s @ y.T
        lower, diagonal = np.tril(products, -1), np.diag(products)
        m = np.block([[s @ s.T, lower], [lower.T, -np.diag(diagonal)]])
        w = np.vstack([s[:, free], y[:, free]])
        # Steps shrink by orders of magnitude; scaling each pair keeps the inverse accurate.
        scales = np.tile(diagonal, 2)
        w, m = w / np.sqrt(scales)[:, None], m / np.sqrt(np.outer(scales, scales))
        core = np.linalg.pinv((1 + _RHO) * m - w @ w.T, hermitian=True)
        return lambda x: (x + (core @ (w @ x)) @ w) / (1 + _RHO)


def _inverse_times(gradient: Floats, pairs: list[_Pair], preconditioner: Preconditioner) -> Floats:
    """With no L1 term η = β, and the two-loop recursion gives the minimiser at once."""
    direction, weights = gradient.copy(), []
    for pair in reversed(pairs):
        weights.append(pair.step @ direction / pair.product)
        direction = daxpy(pair.change, direction, a=-weights[-1])  # in place, unlike NumPy's
    direction = preconditioner.step_out(preconditioner.gradient_in(direction))
    for pair in pairs:
        weight = weights.pop() - pair.change @ direction / pair.product
        direction = daxpy(pair.step, direction, a=weight)
    return direction
