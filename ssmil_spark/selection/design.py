"""The design matrix that the workers hold for a candidate, and the objective posed on it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ssmil_spark.core.arrays import Floats, mix
from ssmil_spark.core.bags import Bags, coalesced
from ssmil_spark.core.features import EMBEDDING, SIZE_TERM, Features
from ssmil_spark.core.losses import Loss, Penalty
from ssmil_spark.selection.census import Census
from ssmil_spark.selection.settings import Hyperparameters
from ssmil_spark.solver.shard import Shard
from ssmil_spark.solver.workers import Request, Workers, total


@dataclass(frozen=True)
class Sample:
    """The shares of the users that the workers work on."""

    labelled: float
    unlabelled: float


EVERYONE = Sample(1.0, 1.0)


class Design:
    """θ is laid out as the census's groups, then any size term, then the intercept."""

    def __init__(self, workers: Workers[Shard]) -> None:
        self.workers, self.census = workers, Census(workers)
        self._form: tuple[str, bool, Sample] | None = None
        self._variances: dict[tuple[str, Sample], Floats] = {}

    def apply(self, choice: Hyperparameters, sample: Sample) -> None:
        """Have the workers put these users into the choice's form."""
        form = choice.weighting, choice.size_term, sample
        if form != self._form:
            self._form = form
            offsets = self.census.offsets(choice.weighting)
            self.workers.prepare(_Weigh(*form, self.census.idf, offsets))

    def loss(self, choice: Hyperparameters, held_out: int = -1) -> Loss:
        """ν is raised to make up for the unlabelled users that the sample lacks."""
        assert self._form is not None
        sample = self._form[-1]
        nu = choice.nu * sample.labelled / sample.unlabelled
        return Loss(choice.a, choice.b, nu, held_out, pseudo_labels=choice.guessed)

    def penalty(self, choice: Hyperparameters) -> Penalty:
        """Scaling a column is the same as scaling its penalty, so the data stays as it is."""
        census = self.census
        units = np.ones(len(census.nonzeros) + choice.size_term)
        if choice.standardization:
            deviations = np.sqrt(self._keyword_variances(choice))
            units[census.keywords] = np.where(deviations > 0, deviations, 1.0)
        if EMBEDDING in census.groups:
            scale = choice.encoder_weight * math.sqrt(self.spread(choice))
            units[census.groups[EMBEDDING]] = 1 / scale
        return Penalty.of(choice.l1, choice.l2, units)

    def spread(self, choice: Hyperparameters) -> float:
        """A message's mean squared distance from the mean: the scale for penalties."""
        variances = self._keyword_variances(choice)
        return (
            float(np.count_nonzero(variances) if choice.standardization else variances.sum()) or 1.0
        )

    def evenly_scaled(self, choice: Hyperparameters) -> bool:
        """Whether the variance is spread over many columns, and not held by a few."""
        variances = self._keyword_variances(choice)
        return bool(4 * variances.sum() ** 2 > np.count_nonzero(variances) * variances @ variances)

    def _keyword_variances(self, choice: Hyperparameters) -> Floats:
        assert self._form is not None
        if (key := (self._form[0], self._form[-1])) not in self._variances:
            width = len(self.census.nonzeros) + choice.size_term + 1
            first, second = total(self.workers.ask(_Moments(width)))
            rows = first[-1]
            deviations = second - first**2 / rows
            deviations = np.where(deviations > 1e-12 * second, deviations, 0)
            self._variances[key] = deviations[self.census.keywords] / max(rows - 1, 1)
        return self._variances[key]


@dataclass(frozen=True)
class _Weigh(Request[Shard, None]):
    """From now on, work on this sample of the users, in this form."""

    weighting: str
    size_term: bool
    sample: Sample
    idf: Floats
    offsets: Floats

    def answer(self, shard: Shard) -> None:
        shard.work_on(map(self._weighed, coalesced(self._sampled(shard))))

    def _weighed(self, bags: Bags) -> Bags:
        features = bags.features.weighted(self.weighting, self.idf).shifted(self.offsets)
        if self.size_term:
            sizes = bags.users.spread(np.log(bags.users.sizes))[:, None]
            features = Features(features.groups | {SIZE_TERM: sizes})
        return replace(bags, features=features)

    def _sampled(self, shard: Shard) -> Iterator[Bags]:
        for bags in shard.given:
            share = self.sample.labelled if bags.labelled else self.sample.unlabelled
            if (sampled := (mix(~bags.keys) >> np.uint64(11)) < share * 2.0**53).any():
                yield bags.select(sampled)


@dataclass(frozen=True)
class _Moments(Request[Shard, Floats]):
    """Σ x and Σ x² per column."""

    width: int

    def answer(self, shard: Shard) -> Floats:
        sums = np.zeros((2, self.width))
        for block in shard.blocks:
            block.bags.features.add_moments(sums, np.ones(block.bags.users.total))
        return sums
