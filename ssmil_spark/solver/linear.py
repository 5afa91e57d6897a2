"""A fitted model as arrays: what it takes to score messages and users."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ssmil_spark.solver.arrays import Floats, Runs
from ssmil_spark.solver.features import Matrix, weighted
from ssmil_spark.solver.losses import pool

# Sums differ in their last bits with the order of their terms; rounding keeps ties tied.
_DECIMALS = 10


@dataclass(frozen=True)
class Pooling:
    """From message scores to a user's score and probability."""

    a: float | None = None  # None is the maximum
    size_coefficient: float = 0.0  # on the logarithm of the user's number of messages
    slope: float = 1.0
    offset: float = 0.0

    def user_scores(self, scores: Floats, users: Runs) -> Floats:
        pooled, _, _ = pool(scores, users, self.a or np.inf)
        return np.round(pooled + self.size_coefficient * np.log(users.sizes), _DECIMALS)

    def probabilities(self, scores: Floats) -> Floats:
        return np.asarray(expit(self.slope * scores + self.offset))


@dataclass(frozen=True)
class LinearModel:
    weighting: str
    idf: Floats
    coefficients: Floats
    encoder_coefficients: Floats
    intercept: float
    pooling: Pooling

    def weigh(self, counts: Matrix) -> Matrix:
        return weighted(counts, self.weighting, self.idf)

    def score_parts(self, features: Matrix, *embedding: Matrix) -> tuple[Floats, Floats, Floats]:
        """Each message's score, and the parts of it from weighed features and from the encoder."""
        keywords = features @ self.coefficients
        encoder = embedding[0] @ self.encoder_coefficients if embedding else np.zeros(len(keywords))
        return np.round(keywords + encoder + self.intercept, _DECIMALS), keywords, encoder
