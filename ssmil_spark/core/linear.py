"""A fitted model as arrays: what it takes to score messages."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ssmil_spark.core.arrays import Floats, Ints, Mask, Runs
from ssmil_spark.core.features import EMBEDDING, KEYWORDS, Matrix, weighted
from ssmil_spark.core.pooling import DECIMALS, Pooling

# In units of a screen's error: how far a message may trail its user's top one, and how far a user
# may lie below the threshold, and still be encoded.
_TRAILING, _BELOW = 0.5, 2.0
_COMMONEST = 200


@dataclass(frozen=True)
class Screen:
    """The encoder's part of a message's score, estimated from its keywords."""

    coefficients: Floats
    intercept: float
    error: float  # the root mean square, on messages that it was not fitted to
    cut: float  # the score from which training flags a user


@dataclass(frozen=True)
class MessageScores:
    keywords: Matrix  # as the model weighs them
    by_group: dict[str, Floats]
    totals: Floats  # with the intercept

    def __getitem__(self, rows: Ints) -> MessageScores:
        by_group = {name: scores[rows] for name, scores in self.by_group.items()}
        return MessageScores(self.keywords[rows], by_group, self.totals[rows])


@dataclass(frozen=True)
class LinearModel:
    weighting: str
    idf: Floats
    weights: dict[str, Floats]  # β, by group of features
    intercept: float
    pooling: Pooling
    screen: Screen | None = None
    blank_score: float | None = None  # of a post that says nothing; by default, as it comes

    @property
    def coefficients(self) -> Floats:
        return self.weights[KEYWORDS]

    @cached_property
    def keyword_weights(self) -> Floats:
        """All that each keyword stands for: its coefficient, and its part of any screen."""
        return self.coefficients + (self.screen.coefficients if self.screen else 0.0)

    @cached_property
    def commonest(self) -> Ints:
        """The columns that the most training messages held."""
        return np.argsort(self.idf, kind="stable")[:_COMMONEST]

    def with_rare_words(self, weights: Floats) -> LinearModel:
        """With a further column for each row, which has a coefficient and then a screen's."""
        if not len(weights):
            return self
        own, screened = weights.T
        return replace(
            self,
            idf=np.pad(self.idf, (0, len(own)), "maximum"),
            weights=self.weights | {KEYWORDS: np.append(self.coefficients, own)},
            screen=self.screen
            and replace(self.screen, coefficients=np.append(self.screen.coefficients, screened)),
        )

    def score(self, counts: Matrix, blank: Mask | None = None) -> MessageScores:
        """By the keywords alone. `encoded` then adds what an encoder sees."""
        keywords = weighted(counts, self.weighting, self.idf)
        by_group = {KEYWORDS: keywords @ self.keyword_weights}
        if EMBEDDING in self.weights:
            estimate = self.screen.intercept if self.screen else 0.0
            by_group[EMBEDDING] = np.full(counts.shape[0], estimate)
        if blank is not None and self.blank_score is not None:
            for scores in by_group.values():
                scores[blank] = 0.0
            by_group[KEYWORDS][blank] = self.blank_score - self.intercept
        return MessageScores(keywords, by_group, self._totals(*by_group.values()))

    def worth_encoding(self, estimates: Floats, users: Runs) -> Mask:
        """The messages that may be their user's evidence, of the users who may be flagged."""
        if self.screen is None:
            return np.ones(len(estimates), dtype=bool)
        error = self.screen.error
        in_reach = self.pooling.user_scores(estimates, users) >= self.screen.cut - _BELOW * error
        leading = estimates >= users.spread(users.max(estimates)) - _TRAILING * error
        return np.asarray(leading & users.spread(in_reach))

    def encoded(self, scored: MessageScores, rows: Ints, embeddings: Floats) -> MessageScores:
        """With the true scores of these rows."""
        parts, totals = scored.by_group[EMBEDDING].copy(), scored.totals.copy()
        # Unlike BLAS, this gives equal rows equal sums wherever they stand.
        parts[rows] = np.einsum("ij,j->i", embeddings, self.weights[EMBEDDING])
        if self.screen is not None:
            parts[rows] -= scored.keywords[rows] @ self.screen.coefficients
        totals[rows] = self._totals(scored.by_group[KEYWORDS][rows], parts[rows])
        return MessageScores(scored.keywords, scored.by_group | {EMBEDDING: parts}, totals)

    def _totals(self, *parts: Floats) -> Floats:
        return np.asarray(sum(parts) + self.intercept).round(DECIMALS)
