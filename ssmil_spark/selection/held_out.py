"""Held-out scores as a histogram of fixed size, and what can be learned from one."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.core.metrics import Curve, ratio
from ssmil_spark.core.pooling import Calibration

# Bins are even in asinh(score): fine near zero, and reaching to ±200.
BINS = 4096
_REACH = 6.0
_CENTRES = np.sinh((np.arange(BINS) + 0.5) * (2 * _REACH / BINS) - _REACH)


def bins_of(scores: Floats) -> Ints:
    bins = (np.arcsinh(scores) + _REACH) * (BINS / (2 * _REACH))
    return np.asarray(np.clip(bins, 0, BINS - 1), dtype=int)


def score_above(counts: Ints, share: float) -> float:
    """A score that about this share of a histogram lies above, and at least its top bin."""
    used = np.flatnonzero(counts)[::-1]
    last = used[np.abs(np.cumsum(counts[used]) - share * counts.sum()).argmin()]
    return float(np.sinh(last * (2 * _REACH / BINS) - _REACH))


def mean_score(counts: Ints) -> float:
    return float(counts @ _CENTRES / counts.sum())


def count_scores(scores: Floats, labels: Ints, weights: Floats | float = 1.0) -> Floats:
    """The negative users' histogram, followed by the positive users'."""
    cells = bins_of(scores) + BINS * labels.astype(int)
    return np.bincount(cells, np.broadcast_to(weights, len(cells)), 2 * BINS).astype(float)


@dataclass(frozen=True)
class HeldOutScores:
    """The bins that are in use, from the highest score down."""

    scores: Floats
    negatives: Floats
    positives: Floats
    # Where users stand for others: the sums of an `Outcomes`, each by label and by bin.
    survey: Floats | None = None

    @classmethod
    def of(cls, counts: Floats, survey: Floats | None = None) -> HeldOutScores:
        negatives, positives = counts.reshape(2, BINS)
        used = np.flatnonzero(negatives + positives)[::-1]
        kept = None if survey is None else survey.reshape(3, 2, BINS)[..., used]
        return cls(_CENTRES[used], negatives[used], positives[used], kept)

    @property
    def sums(self) -> Floats:
        return (
            np.array([[self.negatives, self.positives]] * 3, float)
            if self.survey is None
            else self.survey
        )

    def surveyed(self, prevalence: float | None = None) -> HeldOutScores:
        """Weighted as the figures are, at any given share of positive users."""
        weights = self.sums[0]
        if prevalence is not None:
            weights = (
                weights
                * ratio(np.array([1 - prevalence, prevalence]), weights.sum(axis=1), 1)[:, None]
            )
        return replace(self, negatives=weights[0], positives=weights[1])

    @property
    def positive_share(self) -> float:
        return float(self.positives.sum() / (self.positives + self.negatives).sum())

    @property
    def negative_deviation(self) -> float:
        """The standard deviation of the negative users' scores."""
        gaps = self.scores - np.average(self.scores, weights=self.negatives)
        return float(np.sqrt(np.average(gaps**2, weights=self.negatives)))

    @cached_property
    def curve(self) -> Curve:
        """What comes of flagging each bin and those above it."""
        true, false = (np.cumsum(users, dtype=float) for users in (self.positives, self.negatives))
        return Curve(self.scores, true, false)

    @property
    def precision(self) -> Floats:
        return self.curve.precision

    @property
    def recall(self) -> Floats:
        return self.curve.recall

    @property
    def auc(self) -> float:
        return min(float(self.curve.auc), 1.0)  # sums of weights can round up

    @property
    def auc_interval(self) -> tuple[float, float]:
        """Of 95%, by Hanley and McNeil's (1982) variance and the weights' effective numbers."""
        weights, squares, _ = self.sums.sum(axis=2)
        negatives, positives = np.maximum(ratio(weights**2, squares, 1), 1)
        auc = self.auc
        spread = 1 + (positives - 1) * (1 - auc) / (2 - auc) + (negatives - 1) * auc / (1 + auc)
        margin = 1.96 * float(np.sqrt(auc * (1 - auc) * spread / (negatives * positives)))
        return max(auc - margin, 0.0), min(auc + margin, 1.0)

    @property
    def aupr(self) -> float:
        return float(self.curve.aupr)

    @property
    def probabilities(self) -> Floats:
        return self.calibration.probabilities(self.scores)

    @property
    def thresholds(self) -> Floats:
        """For each bin, the calibrated probability that parts it from the next one down."""
        between = (self.scores[:-1] + self.scores[1:]) / 2
        return np.append(self.calibration.probabilities(between), 0.0)

    @property
    def default_cut(self) -> int:
        """The bin with the best F1, among those that flag no more users than are positive."""
        excess = self.curve.true + self.curve.false - self.positives.sum()
        return int(self.curve.f1[: np.abs(excess).argmin() + 1].argmax())

    @cached_property
    def calibration(self) -> Calibration:
        """Platt's method: his softened labels keep the slope finite on separable scores."""
        negatives, positives = self.negatives.sum(), self.positives.sum()
        users = self.negatives + self.positives
        hits = self.positives * (positives + 1) / (positives + 2) + self.negatives / (negatives + 2)
        prior = np.log(hits.sum() / (users - hits).sum())
        mean = users @ self.scores / users.sum()
        basis = np.array([self.scores - mean, np.ones(len(users))])
        fit = np.array([0.0, prior])
        for _ in range(50):
            p = expit(fit @ basis)
            hessian = (basis * (users * p * (1 - p))) @ basis.T + 1e-9 * np.eye(2)
            gradient = basis @ (users * p - hits)
            step = np.linalg.solve(hessian, gradient)
            # Far from the optimum a full Newton step can overshoot.
            fit -= step / (1 + np.sqrt(step @ gradient / users.sum()))
            if step @ gradient < 1e-10:
                break
        if fit[0] <= 0:  # no better than chance: keep the order, but claim nothing
            fit = np.array([1e-3, prior])
        return Calibration(float(fit[0]), float(fit[1] - fit[0] * mean))

    @cached_property
    def log_loss(self) -> float:
        """Per user, after calibration."""
        loss = self.negatives @ self.calibration.log_losses(self.scores, np.zeros(1))
        loss += self.positives @ self.calibration.log_losses(self.scores, np.ones(1))
        return float(loss / (self.negatives + self.positives).sum())
