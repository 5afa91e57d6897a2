"""The design matrix that the workers hold for a candidate, and the objective posed on it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ssmil_spark.core.arrays import Floats
from ssmil_spark.core.bags import UNLABELLED, Bags, coalesced
from ssmil_spark.core.features import EMBEDDING, SIZE_TERM, Features
from ssmil_spark.core.losses import Loss, Penalty
from ssmil_spark.selection.census import Census
from ssmil_spark.selection.repeats import DropRepeats
from ssmil_spark.selection.settings import Hyperparameters, Settings
from ssmil_spark.selection.sharing import EXAMPLES, EXAMPLES_PRIOR, SYMPTOMS, Hints, factors_of
from ssmil_spark.solver.basis import Basis
from ssmil_spark.solver.shard import Shard
from ssmil_spark.solver.workers import Request, Workers, total


@dataclass(frozen=True)
class Sample:
    """The shares of the users that the workers work on."""

    labelled: float
    unlabelled: float


EVERYONE = Sample(1.0, 1.0)
# An L2 weight that holds a variable at zero.
_SWITCHED_OFF = 1e12


class Design:
    """θ is laid out as the census's groups, any size term, the factors' γ, and the intercept."""

    def __init__(self, workers: Workers[Shard], settings: Settings, hints: Hints) -> None:
        self.workers, self.hints, self.shares_strength = workers, hints, not settings.plain
        self.given = self.census = Census(workers, text=hints.keys is not None)
        if hints.examples is None or not self.given.users[UNLABELLED]:
            self.given.require_both_classes()
        if self.shares_strength and self.given.value_kind != "numbers":
            workers.prepare(DropRepeats(hints.keys_of(self.given.keywords.stop)))
            self.census = Census(workers, capped=True, text=hints.keys is not None)
        factors = factors_of(workers, self.census, hints) if self.shares_strength else {}
        self.basis = Basis(len(self.census.nonzeros) + bool(settings.size_term), factors)
        self._form: tuple[str, bool, Sample] | None = None
        self._variances: dict[tuple[str, Sample], Floats] = {}

    def apply(self, choice: Hyperparameters, sample: Sample) -> None:
        """Have the workers put these users into the choice's form."""
        form = choice.weighting, choice.size_term, sample
        if form != self._form:
            self._form = form
            offsets = self.census.offsets(choice.weighting)
            self.workers.prepare(_Weigh(*form, self.census.idf, offsets, self.census.weight_scale))

    def loss(self, choice: Hyperparameters, held_out: int = -1) -> Loss:
        """ν is raised to make up for the unlabelled users that the sample lacks."""
        assert self._form is not None
        sample = self._form[-1]
        nu = choice.nu * sample.labelled / sample.unlabelled
        return Loss(choice.a, choice.b, nu, held_out, choice.guessed, choice.mean_weight)

    def penalty(self, choice: Hyperparameters) -> Penalty:
        """Scaling a column is the same as scaling its penalty, so the data stays as it is."""
        census = self.census
        units = np.ones(self.basis.size - 1)
        if choice.standardization:
            deviations = np.sqrt(self._keyword_variances(choice))
            units[census.keywords] = np.where(deviations > 0, deviations, 1.0)
        if EMBEDDING in census.groups:
            scale = choice.encoder_weight * math.sqrt(self.spread(choice))
            units[census.groups[EMBEDDING]] = 1 / scale
        penalty = Penalty.of(choice.l1, choice.l2, units)
        return self._with_factors(penalty, units, choice) if self.shares_strength else penalty

    def _with_factors(self, penalty: Penalty, units: Floats, choice: Hyperparameters) -> Penalty:
        """Only the keywords' own weights are sparse, so the others need an L2 term."""
        others = slice(self.census.keywords.stop, len(units))
        penalty.l1[others], penalty.l2[others] = 0.0, (choice.l2 or 1.0) * units[others] ** 2
        for name, used in ((SYMPTOMS, choice.symptom_list), (EXAMPLES, choice.examples)):
            if name in self.basis.factors and not used:
                penalty.l2[self.basis.stretches[name]] = _SWITCHED_OFF
        if not choice.examples:
            return penalty
        anchor = np.zeros(self.basis.size)
        anchor[self.basis.stretches[EXAMPLES]] = EXAMPLES_PRIOR
        return replace(penalty, anchor=anchor)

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
            request = _Moments(self.basis.width + 1, self.census.capped)
            first, second = total(self.workers.ask(request))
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
    weight_scale: float

    def answer(self, shard: Shard) -> None:
        shard.weight_scale = self.weight_scale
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
            if (sampled := bags.sampled(share)).any():
                yield bags.select(sampled)


@dataclass(frozen=True)
class _Moments(Request[Shard, Floats]):
    """Σ x and Σ x² per column."""

    width: int
    capped: bool

    def answer(self, shard: Shard) -> Floats:
        sums = np.zeros((2, self.width))
        for bags in (block.bags for block in shard.blocks):
            bags.features.add_moments(sums, (bags.counted | (not self.capped)).astype(float))
        return sums
