"""Coordinates in which every column is centred and has unit curvature.

The solvers work in them, which makes them blind to the scale and offset of a column.
"""

from dataclasses import dataclass

import numpy as np

from ssmil_spark.core.arrays import Floats


@dataclass(frozen=True)
class Preconditioner:
    """The curvature Σ diagonal · z², where z is θ with β0 replaced by β0 + means·β.

    Every method takes one vector over θ, or several as rows.
    """

    means: Floats  # zero for the intercept
    roots: Floats  # square roots of the diagonal

    @classmethod
    def from_moments(cls, first: Floats, second: Floats, ridge: Floats) -> Preconditioner:
        """From Σ h x and Σ h x² per column, with h the messages' curvatures."""
        means = first / max(first[-1], np.finfo(float).tiny)
        means[-1] = 0.0
        # The floor absorbs what rounding leaves of a constant column.
        diagonal = np.maximum(second - means * first, 1e-12 * second) + ridge
        return cls(means, np.sqrt(np.where(diagonal > 0, diagonal, 1.0)))

    def step_in(self, step: Floats) -> Floats:
        scaled = step * self.roots
        scaled[..., -1] += (step @ self.means) * self.roots[-1]
        return scaled

    def step_out(self, scaled: Floats) -> Floats:
        step = scaled / self.roots
        step[..., -1] -= step @ self.means
        return step

    def gradient_in(self, gradient: Floats) -> Floats:
        scaled = self.means * -gradient[..., -1:]
        scaled += gradient
        scaled /= self.roots
        return scaled

    def times(self, step: Floats) -> Floats:
        """How the gradient would change along `step`, if this were the true curvature."""
        change = self.step_in(step) * self.roots
        return np.asarray(change + change[-1] * self.means)

    def point_out(self, scaled: Floats, start: Floats) -> Floats:
        """The θ that `scaled` stands for, near `start`, with its zeros kept exact."""
        theta = scaled / self.roots
        theta[-1] -= (theta - start) @ self.means
        return theta
