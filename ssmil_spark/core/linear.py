"""A fitted model as arrays: what it takes to score messages and users."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ssmil_spark.core.arrays import Floats, Ints, Runs
from ssmil_spark.core.features import KEYWORDS, Features
from ssmil_spark.core.losses import labelled_terms, pool

# Sums differ in their last bits with the order of their terms; rounding keeps ties tied.
_DECIMALS = 10


class Calibration(NamedTuple):
    """p = sigmoid(slope × score + offset)."""

    slope: float
    offset: float

    def probabilities(self, scores: Floats) -> Floats:
        return np.asarray(expit(self._logits(scores)))

    def log_losses(self, scores: Floats, labels: Floats) -> Floats:
        return labelled_terms(self._logits(scores), labels).value

    def _logits(self, scores: Floats) -> Floats:
        return self.slope * scores + self.offset


@dataclass(frozen=True)
class Pooling:
    """From message scores to a user's score and probability."""

    a: float | None = None  # None is the maximum
    size_coefficient: float = 0.0  # on the logarithm of the user's number of messages
    slope: float = 1.0
    offset: float = 0.0

    @property
    def calibration(self) -> Calibration:
        return Calibration(self.slope, self.offset)

    def user_scores(self, scores: Floats, users: Runs) -> Floats:
        pooled, _, _ = pool(scores, users, self.a or np.inf)
        totals: Floats = pooled + self.size_coefficient * np.log(users.sizes)
        return totals.round(_DECIMALS)


@dataclass(frozen=True)
class MessageScores:
    features: Features  # as the model weighs them
    by_group: dict[str, Floats]
    totals: Floats  # with the intercept

    def __getitem__(self, rows: Ints) -> MessageScores:
        by_group = {name: scores[rows] for name, scores in self.by_group.items()}
        return MessageScores(
            self.features.map(lambda matrix: matrix[rows]), by_group, self.totals[rows]
        )


@dataclass(frozen=True)
class LinearModel:
    weighting: str
    idf: Floats
    weights: dict[str, Floats]  # β, by group of features
    intercept: float
    pooling: Pooling

    @property
    def coefficients(self) -> Floats:
        return self.weights[KEYWORDS]

    def score(self, features: Features) -> MessageScores:
        features = features.weighted(self.weighting, self.idf)
        by_group = {name: features.groups[name] @ beta for name, beta in self.weights.items()}
        totals = np.asarray(sum(by_group.values()) + self.intercept).round(_DECIMALS)
        return MessageScores(features, by_group, totals)
