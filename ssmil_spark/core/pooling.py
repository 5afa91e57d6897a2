"""From the scores of a user's messages to the user's score and probability."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ssmil_spark.core.arrays import Floats, Runs
from ssmil_spark.core.losses import labelled_terms, pool

# Sums differ in their last bits with the order of their terms; rounding keeps ties tied.
DECIMALS = 10
_NEARLY_ZERO = 1e-12


def shifted(probability: float, log_odds: float) -> float:
    return float(expit(logit(probability) + log_odds)) if log_odds else probability


class Calibration(NamedTuple):
    """p = sigmoid(slope × score + offset)."""

    slope: float
    offset: float

    def probabilities(self, scores: Floats) -> Floats:
        return np.asarray(expit(self._logits(scores)))

    def score_at(self, probability: float) -> float:
        inside = np.clip(probability, _NEARLY_ZERO, 1 - _NEARLY_ZERO)
        return float((logit(inside) - self.offset) / self.slope)

    def log_losses(self, scores: Floats, labels: Floats) -> Floats:
        return labelled_terms(self._logits(scores), labels).value

    def _logits(self, scores: Floats) -> Floats:
        return self.slope * scores + self.offset


@dataclass(frozen=True)
class Pooling:
    a: float | None = None  # None is the maximum
    size_coefficient: float = 0.0  # on the logarithm of the user's number of messages
    slope: float = 1.0
    offset: float = 0.0
    mean_weight: float = 0.0
    repeats_count: bool = True  # otherwise a user's equal scores are one message
    # The lengths of timeline that the model was trained on, and what holds beyond them.
    shortest: float = 1
    longest: float | None = None
    typical_score: float = 0.0  # of the messages that stand in for those a short timeline lacks
    drift: float = 0.0  # taken off a longer one's score, for each unit of its log length

    @property
    def calibration(self) -> Calibration:
        return Calibration(self.slope, self.offset)

    def user_scores(self, scores: Floats, users: Runs) -> Floats:
        if not (self.repeats_count or users.all_single):
            rows, users = users.distinct((scores + 0.0).view(np.uint64))  # -0.0 becomes 0.0
            scores = scores[rows]
        pooled, _, _ = pool(scores, users, self.a or np.inf, self.mean_weight)
        known = np.clip(users.sizes, self.shortest, self.longest)
        lacking = np.maximum(1 - users.sizes / known, 0)
        totals: Floats = (
            pooled
            + self.mean_weight * lacking * (self.typical_score - users.sum(scores) / users.sizes)
            + self.size_coefficient * np.log(known)
            - self.drift * np.log(np.maximum(users.sizes / known, 1))
        )
        return totals.round(DECIMALS)

    def lone_scores(self, scores: Floats) -> Floats:
        """Of users who each wrote one of these messages and nothing else."""
        return self.user_scores(scores, Runs.singles(len(scores)))
