"""Messages of Zipf-distributed keywords, with user labels from a planted sparse model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.datasets.dataset import Dataset
from ssmil_spark.errors import InputError

_POSITIVE_SHARE = 0.3
_COMMON_KEYWORDS = 1000  # a tenth of these carry the signal, so that any width is learnable
_TAIL = 1.5  # the log-normal's sigma: the busiest 1% of users write a fifth of the messages
_PILOT_MESSAGES = 100_000
_MODEL_STREAM, _PILOT_STREAM = 1, 2


@dataclass(frozen=True)
class PlantedModel:
    """A user is positive if their top message score, plus logistic noise, passes a threshold."""

    messages_per_user: int
    keywords: int
    keywords_per_message: int = 6
    heavy_tail: bool = False
    labelled_share: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if min(self.messages_per_user, self.keywords, self.keywords_per_message) < 1:
            raise InputError("the numbers of messages and keywords must be at least 1")
        if not 0 <= self.labelled_share <= 1:
            raise InputError(f"the labelled share must be from 0 to 1, not {self.labelled_share}")

    @cached_property
    def coefficients(self) -> Floats:
        rng = np.random.default_rng([self.seed, 0, _MODEL_STREAM])
        common = min(self.keywords, _COMMON_KEYWORDS)
        planted = rng.choice(common, max(1, common // 10), replace=False)
        signs = np.where(np.arange(len(planted)) % 4 == 3, -1, 1)
        coefficients = np.zeros(self.keywords)
        coefficients[planted] = signs * rng.uniform(1, 4, len(planted))
        return coefficients

    @cached_property
    def threshold(self) -> float:
        """Set on a pilot sample, since the top score grows with the number of messages."""
        rng = np.random.default_rng([self.seed, 0, _PILOT_STREAM])
        _, scores = self._draw_scored(rng, max(50, _PILOT_MESSAGES // self.messages_per_user))
        return float(np.quantile(scores, 1 - _POSITIVE_SHARE))

    def draw_tokens(self, rng: np.random.Generator, users: int) -> Dataset:
        """Each row lists its keywords in the order drawn, repeats included."""
        data, scores = self._draw_scored(rng, users)
        labelled = rng.random(users) < self.labelled_share
        data.labels[labelled] = scores[labelled] > self.threshold
        return data

    def draw_counts(self, rng: np.random.Generator, users: int) -> Dataset:
        data = self.draw_tokens(rng, users)
        data.features.sum_duplicates()
        return data

    def _draw_scored(self, rng: np.random.Generator, users: int) -> tuple[Dataset, Floats]:
        sizes = self._draw_sizes(rng, users)
        lengths = 1 + rng.poisson(self.keywords_per_message - 1, sizes.sum())
        ends = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
        # A log-uniform rank has Zipf's 1 / rank frequencies, and needs no table to search.
        ranks = np.exp(rng.random(ends[-1]) * np.log(self.keywords + 1)).astype(np.int32)
        columns = np.minimum(ranks, self.keywords) - 1
        tokens = sparse.csr_array((np.ones(ends[-1]), columns, ends), (len(lengths), self.keywords))
        data = Dataset.from_sizes(tokens, sizes, np.full(users, np.nan))
        return data, data.maxima(tokens @ self.coefficients) + rng.logistic(size=users)

    def _draw_sizes(self, rng: np.random.Generator, users: int) -> Ints:
        if not self.heavy_tail:
            return np.full(users, self.messages_per_user)
        activity = rng.lognormal(-(_TAIL**2) / 2, _TAIL, users)
        return 1 + rng.poisson((self.messages_per_user - 1) * activity)
