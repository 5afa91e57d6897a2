"""The workers' half of Algorithm 1: the ε-step, the S-step and the dual updates."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ssmil_spark.core.arrays import Floats, Ints, Runs
from ssmil_spark.core.bags import POSITIVE, Bags
from ssmil_spark.core.features import Features
from ssmil_spark.core.losses import pool

_NEWTON_STEPS = 60


@dataclass(frozen=True)
class Pulls:
    """What the first β-step of a round needs."""

    gap: Floats  # Xᵀ(S − Xθ)
    v2: Floats  # Xᵀv₂


@dataclass
class Residuals:
    """What an iteration leaves, summed over users."""

    gap: Floats  # Xᵀ(S − Xθ)
    move: Floats  # Xᵀ times the change in S
    primal_squared: float = 0.0
    tied_move_squared: float = 0.0  # of the change in max S


def epsilon_step(centre: Floats, upward: Floats, strength: Floats | float) -> Floats:
    """Minimise strength × (softplus(ε) − upward × ε) + ½ (ε − centre)², for upward 0 or 1."""
    sign = 1 - 2 * upward
    centre = sign * centre
    # From the bracket's point nearest the sigmoid's inflection, Newton cannot overshoot.
    z = np.clip(0.0, centre - strength, centre)
    for _ in range(_NEWTON_STEPS):
        p = expit(z)
        step = (z - centre + strength * p) / (1 + strength * p * (1 - p))
        z -= step
        if np.abs(step).max() < 1e-7:
            break
    return np.asarray(sign * z)


def clip_level(phi: Floats, t: Floats, users: Runs) -> Floats:
    """max S for the S that minimises (t − max S)² + ‖S − φ‖².

    Where t is above max φ this is their mean. Otherwise it solves
    m = (t + Σ{φ > m} φ) / (1 + #{φ > m}), by an iteration that only rises.
    """
    level = (t + users.max(phi)) / 2
    rows = np.flatnonzero(phi > users.spread(level))
    values, owners = phi[rows], users.owners(rows)
    while True:
        counts = np.bincount(owners, minlength=len(t))
        mean = (t + np.bincount(owners, values, len(t))) / (1 + counts)
        level = np.where(counts > 0, mean, level)
        above = values > level[owners]
        if above.all():
            return level
        values, owners = values[above], owners[above]


def s_step(phi: Floats, t: Floats, users: Runs, tops: Ints, held: Floats) -> tuple[Floats, Floats]:
    """S, and the entry of it that each user's ε is tied to.

    That entry is max S, or for a `held` user the one at `tops`, whatever the others do.
    """
    level = clip_level(phi, np.where(held, np.inf, t), users)
    s = np.minimum(phi, users.spread(level))
    raised = (held > 0) | (t >= users.max(phi))
    level[raised] = (t[raised] + phi[tops[raised]]) / 2
    s[tops[raised]] = level[raised]
    return s, level


class Splitting:
    """The variables of Algorithm 1 for one block of users."""

    def __init__(self, bags: Bags, weight: Floats | float, theta: Floats, rho: float) -> None:
        self._bags, self._weight, self._rho = bags, weight, rho
        self._s = bags.features.scores(theta)
        self._tied = bags.users.max(self._s)
        self._v1, self._v2 = np.zeros(len(bags.users)), np.zeros(len(self._s))
        self._held_tops: Ints | None = None
        self._upward = self._sides(self._tied)

    def warm_duals(self, a: float) -> None:
        """Set the duals to what they are at the optimum of the sSSM with this A."""
        pooled, shares, totals = pool(self._s, self._bags.users, a)
        self._v1 = self._weight * (self._sides(pooled) - expit(pooled)) / self._rho
        self._v2 = self._bags.users.scaled(shares, self._v1 / totals)

    def hold(self, theta: Floats, tie_breaker: Floats) -> None:
        """Fix each unlabelled user's side, and the top message of each user pulled upward."""
        bags, users = self._bags, self._bags.users
        scores = bags.features.scores(theta)
        self._upward = self._sides(users.max(scores))
        self._held_tops = users.argmax(bags.features.scores(theta + tie_breaker))
        moved = users.spread(self._upward > 0)
        self._s = np.where(moved, scores, self._s)
        self._v2 = np.where(moved, 0.0, self._v2)
        tops = self._held_tops[self._upward > 0]
        self._v2[tops] = self._v1[self._upward > 0]
        self._tied = np.where(self._upward, scores[self._held_tops], users.max(self._s))

    def add_pulls(self, sums: Pulls, theta: Floats) -> None:
        features = self._bags.features
        features.add_totals(sums.gap, self._s - features.scores(theta))
        features.add_totals(sums.v2, self._v2)

    def step(self, sums: Residuals, features: Features, theta: Floats, rho: float) -> None:
        """One iteration, given its new β over the round's columns, and their `features`."""
        users = self._bags.users
        if rho != self._rho:
            self._v1 *= self._rho / rho
            self._v2 *= self._rho / rho
            self._rho = rho
        centre = self._tied - self._v1
        scores = features.scores(theta)
        phi = scores - self._v2
        if self._held_tops is None:
            upward, tops, held = self._sides(centre), users.argmax(phi), np.zeros(len(users))
        else:
            upward, tops, held = self._upward, self._held_tops, self._upward
        epsilon = epsilon_step(centre, upward, self._weight / rho)
        s, tied = s_step(phi, epsilon + self._v1, users, tops, held)
        user_gap, gap, tied_move = epsilon - tied, s - scores, tied - self._tied
        self._v1 += user_gap
        self._v2 += gap
        move, self._s, self._tied = s - self._s, s, tied
        features.add_totals(sums.gap, gap)
        features.add_totals(sums.move, move)
        sums.primal_squared += float(user_gap @ user_gap + gap @ gap)
        sums.tied_move_squared += float(tied_move @ tied_move)

    def _sides(self, scores: Floats) -> Floats:
        upward = self._bags.labels == POSITIVE if self._bags.labelled else scores > 0
        return np.asarray(upward, dtype=float)
