"""The driver's quadratic model of the loss: limited-memory BFGS on a diagonal preconditioner."""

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
        # Variables with no L1 term need no splitting, and the intercept is not worth sparing it.
        smooth = np.flatnonzero(l1[:-1] == 0)
        splits = (point != 0) | (np.abs(slope) >= l1)
        splits[smooth] = False
        split = np.flatnonzero(splits)
        model = _ReducedModel(*self._compact_form(preconditioner), slope, split, smooth)
        start = point[split]
        point[split] = admm.minimise_model(
            model.shifted_inverse, _RHO, model.slope, start, l1[split], _ACCURACY
        )
        point[smooth] += model.smooth_step(point[split] - start)
        return preconditioner.point_out(point, theta)

    def _rescaled(self, preconditioner: Preconditioner) -> Preconditioner:
        """B₀ = (y·y / s·y) I, from the latest step s and change y."""
        if not self._pairs:
            return preconditioner
        y = preconditioner.gradient_in(self._pairs[-1].change)
        stretch = np.sqrt(y @ y / self._pairs[-1].product)
        return Preconditioner(preconditioner.means, preconditioner.roots * stretch)

    def _compact_form(self, preconditioner: Preconditioner) -> tuple[Floats, Floats]:
        """W and M of B = I − WᵀM⁻¹W (Byrd, Nocedal and Schnabel 1994). With steps S and changes Y
        as rows,

            W = [S; Y],   M = [SSᵀ  L; Lᵀ  −D],   L and D the lower triangle and diagonal of SYᵀ.
        """
        w = np.empty((2, len(self._pairs), len(preconditioner.roots)))
        for pair, s, y in zip(self._pairs, *w, strict=True):
            # Steps shrink by orders of magnitude; scaling each pair keeps the inverse accurate.
            scale = pair.product**-0.5
            np.multiply(preconditioner.step_in(pair.step), scale, out=s)
            np.multiply(preconditioner.gradient_in(pair.change), scale, out=y)
        products = w[0] @ w[1].T
        lower, diagonal = np.tril(products, -1), np.diag(np.diag(products))
        return w.reshape(-1, w.shape[-1]), np.block([[w[0] @ w[0].T, lower], [lower.T, -diagonal]])


class _ReducedModel:
    """The model over the `split` variables, with the `smooth` ones at their best for each step.

    That is a Schur complement, which has B's own form: I − WᵀM⁻¹W, with UUᵀ taken off M, where U
    and W are now the smooth and the split columns.
    """

    def __init__(self, w: Floats, m: Floats, slope: Floats, split: Ints, smooth: Ints) -> None:
        self._w, self._u, self._smooth_slope = w.take(split, 1), w.take(smooth, 1), slope[smooth]
        m = m - self._u @ self._u.T
        self._pull = self._u @ self._smooth_slope
        self._inverse = np.linalg.pinv(m, hermitian=True) if len(smooth) else np.zeros_like(m)
        self._core = np.linalg.pinv((1 + _RHO) * m - self._w @ self._w.T, hermitian=True)
        self.slope = slope[split] + (self._inverse @ self._pull) @ self._w

    def shifted_inverse(self, x: Floats) -> Floats:
        """(B + ρI)⁻¹x, by Woodbury's identity: (I + Wᵀ((1 + ρ)M − WWᵀ)⁻¹W) x / (1 + ρ)."""
        return np.asarray((x + (self._core @ (self._w @ x)) @ self._w) / (1 + _RHO))

    def smooth_step(self, step: Floats) -> Floats:
        mixture = self._inverse @ (self._w @ step - self._pull)
        return np.asarray(mixture @ self._u - self._smooth_slope)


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
