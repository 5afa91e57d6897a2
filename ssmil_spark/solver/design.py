"""What the driver knows of the data: its counts, and the form that the workers give it."""

import math
from functools import cached_property

import numpy as np

from ssmil_spark.errors import InputError
from ssmil_spark.solver.arrays import Floats
from ssmil_spark.solver.bags import NEGATIVE, POSITIVE, UNLABELLED
from ssmil_spark.solver.features import inverse_frequencies
from ssmil_spark.solver.losses import Penalty
from ssmil_spark.solver.settings import Choice
from ssmil_spark.solver.shard import DRAW_BITS
from ssmil_spark.solver.workers import Workers, total

# Unless ν is given or found to help, unlabelled users weigh this share of the labelled ones.
_UNLABELLED_SHARE = 0.1


class Design:
    """θ is laid out as: keywords or given features, embedding, size term, intercept."""

    def __init__(self, workers: Workers, embedding_width: int = 0) -> None:
        self.workers = workers
        census = total(workers.ask("census"))
        self.users, self.messages = census["users"].astype(int), census["messages"].astype(int)
        self.nonzeros = census["nonzeros"]
        self.keywords = slice(0, len(self.nonzeros) - embedding_width)
        self.embedding = slice(self.keywords.stop, len(self.nonzeros))
        self.idf = inverse_frequencies(self.nonzeros[self.keywords], self.messages.sum())
        self._form: tuple[str, bool, float] | None = None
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

    def offsets(self, weighting: str) -> Floats:
        """What the workers subtract from each column.

        Only a column without zeros can lie so far from zero that its spread is lost to rounding.
        """
        offsets = self._lowest.copy()
        if weighting != "counts":
            offsets[self.keywords] = 0.0
        return offsets

    def apply(self, choice: Choice, share: float = 1.0) -> None:
        """Have the workers put this share of the users into the choice's form."""
        form = choice.weighting, choice.size_term, share
        if form != self._form:
            self._form, self._variances = form, None
            self.workers.prepare(
                "weigh",
                weighting=choice.weighting,
                idf=self.idf,
                offsets=self.offsets(choice.weighting),
                size_term=choice.size_term,
                share=share,
            )

    def penalty(self, choice: Choice) -> Penalty:
        """Scaling a column is the same as scaling its penalty, so the data stays as it is."""
        units = np.ones(len(self.nonzeros) + choice.size_term)
        if choice.standardization:
            deviations = np.sqrt(self._keyword_variances())
            units[self.keywords] = np.where(deviations > 0, deviations, 1.0)
        if self.embedding.stop > self.embedding.start:
            units[self.embedding] = 1 / (choice.encoder_weight * math.sqrt(self.spread(choice)))
        return Penalty.of(choice.l1, choice.l2, units)

    def spread(self, choice: Choice) -> float:
        """A message's mean squared distance from the mean: the scale for penalties."""
        variances = self._keyword_variances()
        return (
            float(np.count_nonzero(variances) if choice.standardization else variances.sum()) or 1.0
        )

    def deal_folds(self, folds: int, seed: int) -> None:
        """Stratified folds of labelled users, the same at any partitioning."""
        counts = total(self.workers.ask("draws", seed=seed))["counts"].reshape(2, 1 << DRAW_BITS)
        ranks = np.cumsum(counts, axis=1) - counts
        fold_of_draw = folds * ranks // counts.sum(axis=1, keepdims=True)
        self.workers.prepare(
            "set_folds", seed=seed, fold_of_draw=fold_of_draw.astype(np.int8).ravel()
        )

    @cached_property
    def _lowest(self) -> Floats:
        lowest = np.zeros(len(self.nonzeros))
        if len(full := np.flatnonzero(self.nonzeros == self.messages.sum())):
            replies = self.workers.ask("lowest", columns=full)
            lowest[full] = np.min([reply["lowest"] for reply in replies], axis=0)
        return lowest

    def _keyword_variances(self) -> Floats:
        if self._variances is None:
            sums = total(self.workers.ask("moments"))
            rows, first, second = sums["first"][-1], sums["first"], sums["second"]
            deviations = second - first**2 / rows
            self._variances = np.where(deviations > 1e-12 * second, deviations, 0) / max(
                rows - 1, 1
            )
        return self._variances[self.keywords]
