"""The terms of the objective, per user.

    Σ labelled  softplus(ε) − y ε  +  ν Σ unlabelled  softplus(ε) − softplus(B ε) / B
    + λ ‖β‖₁ + (λ₂ / 2) ‖β‖²,

    ε = (1 − μ) log Σ exp(A s) / A + μ mean(s)  over a user's message scores s

These are sums, not means, and the intercept is free. The paper has μ = 0; A = B = ∞ is its nSSM.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ssmil_spark.core.arrays import Floats, Ints, Runs

# exp of anything lower adds nothing to a sum that holds 1, and underflow is slow.
_NEGLIGIBLE = -60.0


@dataclass(frozen=True)
class Loss:
    a: float
    b: float
    nu: float = 0.0
    held_out: int = -1  # the fold that is left out, if any
    pseudo_labels: bool = False  # unlabelled users count with their pseudo-labels
    mean_weight: float = 0.0  # μ


class Terms(NamedTuple):
    """Each user's loss, its slope in ε, and the probability that the model gives the wrong side."""

    value: Floats
    slope: Floats
    error_rate: Floats

    @property
    def curvature(self) -> Floats:
        """The true curvature vanishes where a user is scored very wrongly, while the slope does
        not. That would make steps endless, so there it is held to a quarter of the slope."""
        return self.error_rate * np.maximum(1 - self.error_rate, 0.25)


def pool(
    scores: Floats, users: Runs, a: float, mean_weight: float = 0.0
) -> tuple[Floats, Floats, Floats]:
    """Each user's ε, and ∂ε/∂s as a numerator per message over a denominator per user."""
    if users.all_single:
        ones = np.broadcast_to(1.0, len(scores))
        return scores, ones, ones
    pooled, shares, totals = _soft_maximum(scores, users, a)
    if mean_weight:
        pooled += mean_weight * (users.sum(scores) / users.sizes - pooled)
        shares *= 1 - mean_weight
        shares += users.spread(mean_weight * totals / users.sizes)
    return pooled, shares, totals


def _soft_maximum(scores: Floats, users: Runs, a: float) -> tuple[Floats, Floats, Floats]:
    top = users.max(scores)
    shares = users.spread(top)
    np.subtract(scores, shares, out=shares)
    if math.isinf(a):
        tied = (shares == 0).astype(float)
        return top, tied, users.sum(tied)
    shares *= a
    np.exp(np.maximum(shares, _NEGLIGIBLE, out=shares), out=shares)
    totals = users.sum(shares)
    return top + np.log(totals) / a, shares, totals


def labelled_terms(pooled: Floats, labels: Floats | Ints) -> Terms:
    sign = 1 - 2 * labels
    value, wrong = _softplus(sign * pooled)
    return Terms(value, sign * wrong, wrong)


def unlabelled_terms(pooled: Floats, b: float) -> Terms:
    """The loss is even in ε: softplus(−|ε|) − softplus(−B |ε|) / B."""
    value, error_rate = _softplus(-np.abs(pooled))
    pull = error_rate
    if not math.isinf(b):
        rounding, sharp_error_rate = _softplus(-b * np.abs(pooled))
        value, pull = value - rounding / b, error_rate - sharp_error_rate
    return Terms(value, -np.sign(pooled) * pull, error_rate)


def _softplus(x: Floats) -> tuple[Floats, Floats]:
    """softplus(x) and its slope, the sigmoid, from one exponential that cannot overflow."""
    # In place where it can be: with one message to a user, this is a third of a pass.
    small = np.copysign(x, -1.0)
    np.exp(np.maximum(small, _NEGLIGIBLE, out=small), out=small)
    total = 1 + small
    slope = np.divide(np.maximum(small, x >= 0, out=small), total, out=small)
    value = np.log(total, out=total)
    value += np.maximum(x, 0)
    return value, slope


@dataclass(frozen=True)
class Penalty:
    """Σ l1 |θ| + Σ (l2 / 2) (θ − anchor)², with a weight per coordinate and none on β0."""

    l1: Floats
    l2: Floats
    anchor: Floats | None = None  # zero

    @classmethod
    def of(cls, l1: float, l2: float, units: Floats) -> Penalty:
        """The penalty on β when each column is measured in the given unit."""
        units = np.append(units, 0.0)
        return cls(l1 * units, l2 * units**2)

    @cached_property
    def is_smooth(self) -> bool:
        return not self.l1.any()

    def value(self, theta: Floats) -> float:
        return self.l1_term(theta) + float(self._offset(theta) @ self.smooth_gradient(theta)) / 2

    def l1_term(self, theta: Floats) -> float:
        return 0.0 if self.is_smooth else float(self.l1 @ np.abs(theta))

    def smooth_gradient(self, theta: Floats) -> Floats:
        return self.l2 * self._offset(theta)

    def _offset(self, theta: Floats) -> Floats:
        return theta if self.anchor is None else theta - self.anchor

    def __getitem__(self, chosen: Ints) -> Penalty:
        return Penalty(
            self.l1[chosen], self.l2[chosen], None if self.anchor is None else self.anchor[chosen]
        )
