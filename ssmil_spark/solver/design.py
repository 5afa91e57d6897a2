"""What the driver knows of the data: its counts, and the form that the workers give it."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ssmil_spark.errors import InputError
from ssmil_spark.solver.arrays import Floats
from ssmil_spark.solver.bags import NEGATIVE, POSITIVE, UNLABELLED
from ssmil_spark.solver.features import inverse_frequencies
from ssmil_spark.solver.losses import Loss, Penalty
from ssmil_spark.solver.settings import Choice
from ssmil_spark.solver.smooth_passes import DRAW_BITS
from ssmil_spark.solver.workers import Workers, total

# Unless ν is given or found to help, unlabelled users weigh this share of the labelled ones.
_UNLABELLED_SHARE = 0.1


class Sample(NamedTuple):
    """The shares of the users that the workers work on."""

    labelled: float
    unlabelled: float


EVERYONE = Sample(1.0, 1.0)


class Design:
    """θ is laid out as: keywords or given features, embedding, size term, intercept."""

    def __init__(self, workers: Workers, embedding_width: int = 0) -> None:
        self.workers = workers
        census = total(workers.ask("census"))
        self.users, self.messages = census["users"].astype(int), census["messages"].astype(int)
        self.pooled = bool(self.messages.sum() > self.users.sum())
        self.nonzeros = census["nonzeros"]
        self.keywords = slice(0, len(self.nonzeros) - embedding_width)
        self.embedding = slice(self.keywords.stop, len(self.nonzeros))
        self.has_embedding = embedding_width > 0
        self.idf = inverse_frequencies(self.nonzeros[self.keywords], self.messages.sum())
        self._form: tuple[str, bool, Sample] | None = None
        self._variances: Floats | None = None

    def require_both_classes(self) -> None:
        negatives, positives = self.users[NEGATIVE], self.users[POSITIVE]
        if not negatives + positives:
            raise InputError("no user has a label: give a label column or a labels table")
        if not negatives or not positives:
            kind = "positive" if positives else "negative"
            raise InputError(
                f"all {negatives + positives:,} labelled users are {kind}, and training needs "
                f"both classes: label at least 10 {'negative' if positives else 'positive'} users"
            )

    @property
    def labelled(self) -> int:
        return int(self.users[:UNLABELLED].sum())

    @property
    def modest_nu(self) -> float:
        unlabelled = int(self.users[UNLABELLED])
        return min(1.0, _UNLABELLED_SHARE * self.labelled / unlabelled) if unlabelled else 0.0

    @cached_property
    def value_kind(self) -> str:
        """Whether the features are "binary", "counts" or other "numbers"."""
        kinds = total(self.workers.ask("value_kinds"))
        everywhere = self.nonzeros[self.keywords] == self.messages.sum()
        if kinds["not_counts"] or everywhere.mean() > 0.5:
            return "numbers"
        return "counts" if kinds["not_binary"] else "binary"

    @property
    def often_blank(self) -> bool:
        """Whether many messages hold no keyword at all, and so score the intercept exactly."""
        few = (
            self.nonzeros.sum() < 3 * self.messages.sum()
            and self.nonzeros.max() < self.messages.sum()
        )
        return bool(few) and self.value_kind != "numbers"

    def offsets(self, weighting: str) -> Floats:
        """What the workers subtract from each column.

        Only a column without zeros can lie so far from zero that its spread is lost to rounding.
        """
        offsets = self._nearest_zero.copy()
        if weighting != "counts":
            offsets[self.keywords] = 0.0
        return offsets

    def apply(self, choice: Choice, sample: Sample) -> None:
        """Have the workers put these users into the choice's form."""
        form = choice.weighting, choice.size_term, sample
        if form != self._form:
            self._form, self._variances = form, None
            self.workers.prepare(
                "weigh",
                weighting=choice.weighting,
                idf=self.idf,
                offsets=self.offsets(choice.weighting),
                size_term=choice.size_term,
                shares=np.array(sample),
            )

    def loss(self, choice: Choice, held_out: int = -1) -> Loss:
        """ν is raised to make up for the unlabelled users that the sample lacks."""
        assert self._form is not None
        sample = self._form[-1]
        nu = choice.nu * sample.labelled / sample.unlabelled
        return Loss(choice.a, choice.b, nu, held_out, choice.guessed)

    def penalty(self, choice: Choice) -> Penalty:
        """Scaling a column is the same as scaling its penalty, so the data stays as it is."""
        units = np.ones(len(self.nonzeros) + choice.size_term)
        if choice.standardization:
            deviations = np.sqrt(self._keyword_variances())
            units[self.keywords] = np.where(deviations > 0, deviations, 1.0)
        if self.has_embedding:
            units[self.embedding] = 1 / (choice.encoder_weight * math.sqrt(self.spread(choice)))
        return Penalty.of(choice.l1, choice.l2, units)

    def spread(self, choice: Choice) -> float:
        """A message's mean squared distance from the mean: the scale for penalties."""
        variances = self._keyword_variances()
        return (
            float(np.count_nonzero(variances) if choice.standardization else variances.sum()) or 1.0
        )

    @property
    def evenly_scaled(self) -> bool:
        """Whether the variance is spread over many columns, and not held by a few."""
        variances = self._keyword_variances()
        return bool(4 * variances.sum() ** 2 > np.count_nonzero(variances) * variances @ variances)

    def deal_folds(self, folds: int, seed: int) -> None:
        """Stratified folds of labelled users, the same at any partitioning."""
        counts = total(self.workers.ask("draws", seed=seed))["counts"].reshape(2, 1 << DRAW_BITS)
        ranks = np.cumsum(counts, axis=1) - counts
        fold_of_draw = folds * ranks // counts.sum(axis=1, keepdims=True)
        self.workers.prepare(
            "set_folds", seed=seed, fold_of_draw=fold_of_draw.astype(np.int8).ravel()
        )

    @cached_property
    def _nearest_zero(self) -> Floats:
        """The point of each column's range that is nearest to zero."""
        nearest = np.zeros(len(self.nonzeros))
        if len(full := np.flatnonzero(self.nonzeros == self.messages.sum())):
            replies = self.workers.ask("extremes", columns=full)
            lowest = np.min([reply["lowest"] for reply in replies], axis=0)
            highest = np.max([reply["highest"] for reply in replies], axis=0)
            nearest[full] = np.clip(0.0, lowest, highest)
        return nearest

    def _keyword_variances(self) -> Floats:
        if self._variances is None:
            sums = total(self.workers.ask("moments"))
            rows, first, second = sums["first"][-1], sums["first"], sums["second"]
            deviations = second - first**2 / rows
            self._variances = np.where(deviations > 1e-12 * second, deviations, 0) / max(
                rows - 1, 1
            )
        return self._variances[self.keywords]
