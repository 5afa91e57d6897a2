"""Cross-validating one candidate after another, each starting from where the last ones ended."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from operator import attrgetter
from typing import ClassVar

import numpy as np

from ssmil_spark.core.arrays import Floats
from ssmil_spark.core.bags import Bags
from ssmil_spark.core.losses import Penalty
from ssmil_spark.progress import advance
from ssmil_spark.selection.design import Design, Sample
from ssmil_spark.selection.folds import deal_folds
from ssmil_spark.selection.held_out import BINS, HeldOutScores, count_scores, mean_score
from ssmil_spark.selection.pseudo_labels import UnlabelledScores, pseudo_label
from ssmil_spark.selection.settings import Hyperparameters, Settings
from ssmil_spark.selection.warm_start import warm_start
from ssmil_spark.solver.shard import Shard, SparseTheta
from ssmil_spark.solver.sssm import SmoothSolver
from ssmil_spark.solver.trace import Trace
from ssmil_spark.solver.workers import Request, total

FOLDS = 5
# The leader gives way only to a log loss that is lower by this much, summed over the users, and
# by this share. With few labels, that keeps the first and safest candidates from losing to noise.
_CLEAR_GAIN = 2.0
_CLEAR_SHARE = 0.001
# A sparser candidate takes the lead if its loss is within this share of the lowest, and
# there are enough users to tell.
_TIE = 0.003
# A candidate that is not ahead on this many users is unlikely to end clearly ahead.
_USERS_TO_TELL = 300
_ITERATIONS = 60


class Needs(Enum):
    """What a candidate must show against the leader, to take its place."""

    CLEAR_GAIN = auto()
    ANY_GAIN = auto()
    NO_CLEAR_LOSS = auto()
    NOTHING = auto()


@dataclass
class Trial:
    choice: Hyperparameters
    losses: list[float]  # calibrated log loss over the first 1, 2, ... folds
    loss: float  # over all folds; for a dropped candidate, an estimate
    scores: HeldOutScores
    thetas: list[Floats]  # one per fold, kept for the leader only
    nonzeros: int

    @property
    def complete(self) -> bool:
        return len(self.losses) == FOLDS


class Validation:
    leader: Trial

    def __init__(self, design: Design, settings: Settings, sample: Sample) -> None:
        self._design, self._sample = design, sample
        self._exact_max = settings.solver == "nssm"
        self._users = sample.labelled * design.census.labelled
        self._by_loss_alone = bool(settings.l1_grid)
        # Held-out scores need far less precision than a final fit.
        self._tolerance = max(settings.tol, min(2e-2, 2 * self._users**-0.5))
        # But the slope at zero is so slight that it would pass for a minimum.
        self._opening_tolerance = settings.tol
        self._solvers: dict[int, tuple[Hyperparameters, SmoothSolver]] = {}
        self._lowest_leader = math.inf
        self.trace = Trace(quiet=True)
        self.trials: dict[Hyperparameters, Trial] = {}
        deal_folds(design.workers, FOLDS, settings.seed)

    def clearly_below(self, loss: float, other: float) -> bool:
        share = 0.0 if self._by_loss_alone else _CLEAR_SHARE
        return loss < other - max(_CLEAR_GAIN / self._users, share * other)

    def trial(self, choice: Hyperparameters, needs: Needs = Needs.CLEAR_GAIN) -> Trial:
        """Cross-validate `choice`, once."""
        if choice not in self.trials:
            leader = self.leader if self.trials else None
            self.trials[choice] = loser = trial = self._run(choice, leader, needs is Needs.NOTHING)
            if leader is None or needs is Needs.NOTHING or self._beats(trial, leader, needs):
                self.leader, self._lowest_leader = trial, min(self._lowest_leader, trial.loss)
                loser = leader or replace(trial)
            loser.thetas = []
        return self.trials[choice]

    def _beats(self, trial: Trial, leader: Trial, needs: Needs) -> bool:
        sparser = trial.choice.l1 > leader.choice.l1 and trial.nonzeros < leader.nonzeros
        tied = trial.loss + 1 / self._users <= (1 + _TIE) * self._lowest_leader
        better = {
            Needs.CLEAR_GAIN: self.clearly_below(trial.loss, leader.loss) or (sparser and tied),
            Needs.ANY_GAIN: trial.loss < leader.loss,
            Needs.NO_CLEAR_LOSS: not self.clearly_below(leader.loss, trial.loss),
        }[needs]
        # A model without keywords could show no evidence, however well it ranks.
        return better and trial.complete and trial.nonzeros > 0

    def unlabelled_gap(self) -> float:
        """How far the leader's mean score of unlabelled users lies from that of held-out labelled
        ones, in standard errors. It is large if those were picked for looking positive."""
        choice, held_out = self.leader.choice, self.leader.scores
        self._design.apply(choice, self._sample)
        self.trace.passes += FOLDS
        requests = (
            UnlabelledScores(self._scoring(theta), choice.a, choice.mean_weight)
            for theta in self.leader.thetas
        )
        others = total([total(self._design.workers.ask(request)) for request in requests])
        if not others.any():
            return 0.0
        users = held_out.negatives + held_out.positives
        gaps = held_out.scores - mean_score(others)
        # Each unlabelled user is in every fold's histogram.
        variance = users @ gaps**2 * (1 + FOLDS * users.sum() / others.sum())
        return float(abs(users @ gaps) / math.sqrt(variance)) if variance else 0.0

    def surveyed_scores(self) -> HeldOutScores:
        """The leader's, with each labelled user weighted by the users that they stand for."""
        choice = self.leader.choice
        self._design.apply(choice, self._sample)
        self.trace.passes += FOLDS
        a = math.inf if self._exact_max else choice.a
        requests = (
            _SurveyScores(self._scoring(theta), a, fold, choice.mean_weight)
            for fold, theta in enumerate(self.leader.thetas)
        )
        sums = total([total(self._design.workers.ask(request)) for request in requests])
        return HeldOutScores.of(sums[0] * self._users / sums[0].sum(), sums[1:])

    def one_fold_of(self, sample: Sample) -> HeldOutScores:
        """The leader's scores when it is fitted to a larger sample, which makes them surer."""
        self._solvers, choice = {}, self.leader.choice
        self._design.apply(choice, sample)
        return HeldOutScores.of(self._fold(choice, 0, self.leader)[1])

    def _run(self, choice: Hyperparameters, leader: Trial | None, to_the_end: bool) -> Trial:
        advance("searching", f"candidate {len(self.trials) + 1}, pass {self.trace.passes}")
        self._design.apply(choice, self._sample)
        counts, losses, thetas = np.zeros(2 * BINS), [], []
        for fold in range(FOLDS):
            theta, held_out = self._fold(choice, fold, leader)
            thetas.append(theta)
            counts += held_out
            scores = HeldOutScores.of(counts)
            losses.append(scores.log_loss)
            seen = math.ceil((scores.positives + scores.negatives).sum())
            ratio = losses[-1] / leader.losses[fold] if leader else 1.0
            if leader and not to_the_end and ratio > self._hopeless(choice, leader, seen, fold + 1):
                break
        loss = leader.loss * ratio if leader else losses[-1]
        nonzeros = round(
            np.mean([np.count_nonzero(theta[self._design.census.keywords]) for theta in thetas])
        )
        return Trial(choice, losses, loss, scores, thetas, nonzeros)

    def _hopeless(self, choice: Hyperparameters, leader: Trial, users: int, folds: int) -> float:
        """The ratio of losses, over the folds so far, at which a candidate is dropped."""
        if self._by_loss_alone or users < _USERS_TO_TELL:
            return 1 + _TIE + _noise(users, folds)
        return 1 + _TIE * (replace(choice, l1=leader.choice.l1) == leader.choice)

    def _solver(
        self, choice: Hyperparameters, fold: int, leader: Trial | None, penalty: Penalty
    ) -> SmoothSolver:
        """Along a path of penalties the loss stays the same, so a fold keeps its solver."""
        unpenalised = replace(choice, l1=0.0, l2=0.0, encoder_weight=0.0)
        unpenalised = replace(unpenalised, symptom_list=False, examples=False)
        if choice.guessed or fold not in self._solvers or self._solvers[fold][0] != unpenalised:
            warm = leader is not None and _same_form(leader.choice, choice)
            start = leader.thetas[fold] if leader and warm else np.zeros(len(penalty.l1))
            loss = self._design.loss(choice, fold)
            if choice.guessed:
                pseudo_label(self._design, loss, start)  # `start` never saw this fold
            solver = SmoothSolver(self._design.workers, loss, start, self.trace, self._design.basis)
            self._solvers[fold] = unpenalised, solver
        return self._solvers[fold][1]

    def _fold(
        self, choice: Hyperparameters, fold: int, leader: Trial | None
    ) -> tuple[Floats, Floats]:
        """θ without this fold, and the histogram of the fold's scores."""
        design, penalty = self._design, self._design.penalty(choice)
        solver = self._solver(choice, fold, leader, penalty)
        warm_start(solver, design, choice, self._opening_tolerance, _ITERATIONS)
        solver.solve(penalty, self._tolerance, _ITERATIONS)
        a = math.inf if self._exact_max else choice.a
        self.trace.passes += 1
        request = FoldScores(self._scoring(solver.theta), a, fold, choice.mean_weight)
        return solver.theta, total(design.workers.ask(request))

    def _scoring(self, theta: Floats) -> SparseTheta:
        # Blank users tie under one model. Five intercepts would part them, and invite a
        # threshold between them; so their scores leave it out, and the final fit adds its own.
        weights = self._design.basis.weights(theta)
        often_blank = self._design.census.often_blank
        return SparseTheta.of(np.append(weights[:-1], 0.0) if often_blank else weights)


@dataclass(frozen=True)
class FoldScores(Request[Shard, Floats]):
    """The histograms of `count_scores`, of one fold's users."""

    theta: SparseTheta
    a: float
    fold: int
    mean_weight: float = 0.0
    _ROWS: ClassVar[int] = 1

    def answer(self, shard: Shard) -> Floats:
        theta, counts = self.theta.dense(), np.zeros((self._ROWS, 2 * BINS))
        for block, _ in shard.weighted_blocks(nu=0.0):
            inside = shard.folds_of(block) == self.fold
            scores = block.user_scores(theta, self.a, self.mean_weight)
            for row, weights in zip(counts, self._weights(shard, block.bags), strict=True):
                row += count_scores(scores, block.bags.labels, weights * inside)
        return counts.squeeze()

    def _weights(self, shard: Shard, bags: Bags) -> Sequence[Floats | float]:
        return [shard.weights_of(bags)]


@dataclass(frozen=True)
class _SurveyScores(FoldScores):
    """By the weights that choose the threshold, and then by those of a `HeldOutScores.survey`."""

    _ROWS: ClassVar[int] = 4

    def _weights(self, shard: Shard, bags: Bags) -> Sequence[Floats | float]:
        assert bags.stands_for is not None
        return (
            bags.population_weights,
            bags.stands_for,
            bags.stands_for**2,
            np.sign(bags.stands_for),
        )


def _noise(users: int, folds: int) -> float:
    """The share by which the other folds could still move a candidate against the leader.

    The root is about two standard errors of a paired difference. The other term keeps a few
    users' scores from dropping anything.
    """
    return 1.5 * math.sqrt((1 - folds / FOLDS) / users) + 20 / users


def _same_form(one: Hyperparameters, other: Hyperparameters) -> bool:
    form = attrgetter("weighting", "standardization")
    return bool(form(one) == form(other))
