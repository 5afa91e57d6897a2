"""What the driver knows of the data as it was given: its counts, and the kind of its values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ssmil_spark.core import features
from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.core.bags import LONGEST_COUNTED, MOST_COUNTED, NEGATIVE, POSITIVE, UNLABELLED
from ssmil_spark.core.features import KEYWORDS
from ssmil_spark.errors import InputError
from ssmil_spark.solver.shard import Shard
from ssmil_spark.solver.workers import Request, Workers, total

# Unless ν is given or found to help, unlabelled users weigh this share of the labelled ones.
_UNLABELLED_SHARE = 0.1


class Census:
    """`users`, `messages` and `nonzeros` leave out the bystanders. With `capped`, the keywords'
    `frequencies`, and `counted_messages`, take only MOST_COUNTED messages of each user."""

    def __init__(self, workers: Workers[Shard], capped: bool = False, text: bool = False) -> None:
        self._workers, self._text, self.capped = workers, text, capped
        counts = total(workers.ask(_Count(capped)))
        self.users, self.messages = counts.users.astype(int), counts.messages.astype(int)
        self.counted_messages, self.bystanders = counts.counted_messages, counts.bystanders
        self._loss_weights = counts.loss_weights
        self.nonzeros, self.frequencies = counts.nonzeros, counts.frequencies
        self.lengths, self.weights = counts.lengths, counts.weights
        # Where every labelled user stands for nobody, they are known to be no sample.
        self.audited = counts.standing > 0
        has_others = bool(self.lengths[UNLABELLED].any())
        self.handpicked = counts.weighed > 0 and not self.audited and has_others
        self.groups = features.stretches(workers.ask(_Widths())[0])  # where each lies in θ
        self.keywords = self.groups[KEYWORDS]
        self.idf = features.inverse_frequencies(self.frequencies, counts.documents)

    @property
    def has_both_classes(self) -> bool:
        return bool(self.users[:UNLABELLED].all())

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
    def positive_share(self) -> float:
        """Of the users that the labelled ones stand for."""
        return float(self.weights[POSITIVE] / self.weights.sum())

    @property
    def weight_scale(self) -> float:
        return float(self.labelled / self._loss_weights) if self.labelled else 1.0

    @property
    def mean_length(self) -> float:
        return float(np.average(np.arange(LONGEST_COUNTED + 1), weights=self.lengths.sum(axis=0)))

    @property
    def messages_per_user(self) -> float:
        return float(self.messages.sum() / self.users.sum())

    @property
    def default_nu(self) -> float:
        unlabelled = int(self.users[UNLABELLED])
        return min(1.0, _UNLABELLED_SHARE * self.labelled / unlabelled) if unlabelled else 0.0

    @cached_property
    def value_kind(self) -> str:
        """Whether the features are "binary", "counts" or other "numbers"."""
        if self._text:
            return "counts"
        not_counts, not_binary = total(self._workers.ask(_ValueKinds()))
        everywhere = self.nonzeros[self.keywords] == self.messages.sum()
        if not_counts or everywhere.mean() > 0.5:
            return "numbers"
        return "counts" if not_binary else "binary"

    @property
    def often_blank(self) -> bool:
        """Whether many messages hold no keyword at all, and so score the intercept exactly."""
        messages = self.messages.sum()
        few = self.nonzeros.sum() < 3 * messages and self.nonzeros.max() < messages
        return bool(few) and self.value_kind != "numbers"

    def offsets(self, weighting: str) -> Floats:
        """What the workers subtract from each column.

        Only a column without zeros can lie so far from zero that its spread is lost to rounding.
        """
        offsets = self._nearest_zero.copy()
        if weighting != "counts":
            offsets[self.keywords] = 0.0
        return offsets

    @cached_property
    def _nearest_zero(self) -> Floats:
        """The point of each column's range that is nearest to zero."""
        nearest = np.zeros(len(self.nonzeros))
        if len(full := np.flatnonzero(self.nonzeros == self.messages.sum())):
            lowest, highest = np.stack(self._workers.ask(_Extremes(full)), axis=1)
            nearest[full] = np.clip(0.0, lowest.min(axis=0), highest.max(axis=0))
        return nearest


@dataclass(frozen=True)
class _Counts:
    users: Floats  # by label
    messages: Floats  # by label
    counted_messages: Floats  # by label
    nonzeros: Ints  # by column
    bystanders: int
    documents: int  # the messages that the frequencies count
    frequencies: Ints  # by keyword
    lengths: Ints  # by label, a histogram
    weights: Floats  # the users that the negative and the positive ones stand for
    loss_weights: float
    weighed: int  # labelled users with a `stands_for`
    standing: int  # those of them who stand for someone


@dataclass(frozen=True)
class _Count(Request[Shard, _Counts]):
    capped: bool

    def answer(self, shard: Shard) -> _Counts:
        users, messages, counted = np.zeros((3, 3))
        nonzeros = np.zeros(sum(shard.widths.values()), dtype=np.int64)
        for bags in shard.given:
            sizes = bags.users.sizes
            users += np.bincount(bags.labels, minlength=3)
            messages += np.bincount(bags.labels, sizes, minlength=3)
            sizes = np.minimum(sizes, MOST_COUNTED) if self.capped else sizes
            counted += np.bincount(bags.labels, sizes, minlength=3)
            groups = bags.features.groups.values()
            nonzeros += np.concatenate(list(map(features.nonzeros_by_column, groups)))

        documents, frequencies = int(messages.sum()), nonzeros[: shard.widths[KEYWORDS]].copy()
        for bags in shard.bystanders:
            documents += bags.users.total
            frequencies += features.nonzeros_by_column(bags.features.groups[KEYWORDS])
        for bags in shard.everyone if self.capped else ():
            surplus = np.flatnonzero(~bags.counted)
            documents -= len(surplus)
            frequencies -= features.nonzeros_by_column(bags.features.groups[KEYWORDS][surplus])
        bystanders = sum(len(bags.users) for bags in shard.bystanders)
        counts = users, messages, counted, nonzeros, bystanders, documents, frequencies
        return _Counts(*counts, _lengths(shard), *_weights(shard))


def _lengths(shard: Shard) -> Ints:
    lengths = np.zeros((3, LONGEST_COUNTED + 1), dtype=np.int64)
    for bags in shard.everyone:
        np.add.at(lengths, (bags.labels, np.minimum(bags.users.sizes, LONGEST_COUNTED)), 1)
    return lengths


def _weights(shard: Shard) -> tuple[Floats, float, int, int]:
    labelled = [bags for bags in shard.given if bags.labelled]
    weights = sum(
        (np.bincount(own.labels, own.population_weights, 2) for own in labelled), np.zeros(2)
    )
    given = np.concatenate(
        [[], *(own.stands_for for own in labelled if own.stands_for is not None)]
    )
    losses = float(sum(bags.loss_weights.sum() for bags in labelled))
    return weights, losses, len(given), int(np.count_nonzero(given))


@dataclass(frozen=True)
class _Widths(Request[Shard, dict[str, int]]):
    def answer(self, shard: Shard) -> dict[str, int]:
        return shard.widths


@dataclass(frozen=True)
class _ValueKinds(Request[Shard, Ints]):
    """How many blocks hold something other than counts, and other than 0 and 1."""

    def answer(self, shard: Shard) -> Ints:
        values = [features.entries(bags.features.groups[KEYWORDS]) for bags in shard.given]
        not_counts = sum(bool((v != np.abs(np.rint(v))).any()) for v in values)
        return np.array([not_counts, sum(bool((v != v * v).any()) for v in values)])


@dataclass(frozen=True)
class _Extremes(Request[Shard, Floats]):
    """The least and the greatest value of each of these columns, which hold no zero."""

    columns: Ints

    def answer(self, shard: Shard) -> Floats:
        lowest, highest = np.full(len(self.columns), np.inf), np.full(len(self.columns), -np.inf)
        for bags in shard.given:
            values = bags.features.columns(self.columns)
            lowest = np.minimum(lowest, values.min(axis=0))
            highest = np.maximum(highest, values.max(axis=0))
        return np.array([lowest, highest])
