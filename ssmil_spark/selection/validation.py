"""Cross-validating one candidate after another, each starting from where the last ones ended."""

import math
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.core.losses import Penalty
from ssmil_spark.progress import advance
from ssmil_spark.selection.design import Design, Sample
from ssmil_spark.selection.folds import deal_folds
from ssmil_spark.selection.held_out import BINS, HeldOutScores, count_scores
from ssmil_spark.selection.pseudo_labels import pseudo_label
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
_ITERATIONS = 60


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

    def trial(self, choice: Hyperparameters, imposed: bool = False) -> Trial:
        """Cross-validate `choice`, once. It leads if it is better, or `imposed`."""
        if choice not in self.trials:
            leader = self.leader if self.trials else None
            self.trials[choice] = loser = trial = self._run(choice, leader, imposed)
            if leader is None or imposed or self._beats(trial, leader):
                self.leader, self._lowest_leader = trial, min(self._lowest_leader, trial.loss)
                loser = leader or replace(trial)
            loser.thetas = []
        return self.trials[choice]

    def _beats(self, trial: Trial, leader: Trial) -> bool:
        sparser = trial.choice.l1 > leader.choice.l1 and trial.nonzeros < leader.nonzeros
        tied = trial.loss + 1 / self._users <= (1 + _TIE) * self._lowest_leader
        # A model without keywords could show no evidence, however well it ranks.
        usable = trial.complete and trial.nonzeros > 0
        return usable and (self.clearly_below(trial.loss, leader.loss) or (sparser and tied))

    def one_fold_of(self, sample: Sample) -> HeldOutScores:
        """The leader's scores when it is fitted to a larger sample, which makes them surer."""
        self._solvers, choice = {}, self.leader.choice
        self._design.apply(choice, sample)
        return HeldOutScores.of(self._fold(choice, 0, self.leader)[1])

    def _run(self, choice: Hyperparameters, leader: Trial | None, to_the_end: bool) -> Trial:
        advance("searching", f"candidate {len(self.trials) + 1}, pass {self.trace.passes}")
        self._design.apply(choice, self._sample)
        counts, losses, thetas = np.zeros(2 * BINS, dtype=int), [], []
        for fold in range(FOLDS):
            theta, held_out = self._fold(choice, fold, leader)
            thetas.append(theta)
            counts += held_out
            scores = HeldOutScores.of(counts)
            losses.append(scores.log_loss)
            seen = int((scores.positives + scores.negatives).sum())
            ratio = losses[-1] / leader.losses[fold] if leader else 1.0
            if not to_the_end and ratio > 1 + _TIE + _noise(seen, fold + 1):
                break
        loss = leader.loss * ratio if leader else losses[-1]
        nonzeros = round(
            np.mean([np.count_nonzero(theta[self._design.census.keywords]) for theta in thetas])
        )
        return Trial(choice, losses, loss, scores, thetas, nonzeros)

    def _solver(
        self, choice: Hyperparameters, fold: int, leader: Trial | None, penalty: Penalty
    ) -> SmoothSolver:
        """Along a path of penalties the loss stays the same, so a fold keeps its solver."""
        unpenalised = replace(choice, l1=0.0, l2=0.0, encoder_weight=0.0)
        if choice.guessed or fold not in self._solvers or self._solvers[fold][0] != unpenalised:
            warm = leader is not None and _same_form(leader.choice, choice)
            start = leader.thetas[fold] if leader and warm else np.zeros(len(penalty.l1))
            loss = self._design.loss(choice, fold)
            if choice.guessed:
                start = pseudo_label(self._design, loss, penalty, start, self.trace)
            solver = SmoothSolver(self._design.workers, loss, start, self.trace)
            self._solvers[fold] = unpenalised, solver
        return self._solvers[fold][1]

    def _fold(
        self, choice: Hyperparameters, fold: int, leader: Trial | None
    ) -> tuple[Floats, Ints]:
        """θ without this fold, and the histogram of the fold's scores."""
        design, penalty = self._design, self._design.penalty(choice)
        solver = self._solver(choice, fold, leader, penalty)
        warm_start(solver, design, choice, self._opening_tolerance, _ITERATIONS)
        solver.solve(penalty, self._tolerance, _ITERATIONS)
        # Blank users tie under one model. Five intercepts would part them, and invite a
        # threshold between them; so their scores leave it out, and the final fit adds its own.
        scoring = np.append(solver.theta[:-1], 0.0) if design.census.often_blank else solver.theta
        a = math.inf if self._exact_max else choice.a
        self.trace.passes += 1
        request = FoldScores(SparseTheta.of(scoring), a, fold)
        return solver.theta, total(design.workers.ask(request))


@dataclass(frozen=True)
class FoldScores(Request[Shard, Ints]):
    """The histograms of `count_scores`, of one fold's users."""

    theta: SparseTheta
    a: float
    fold: int

    def answer(self, shard: Shard) -> Ints:
        theta, counts = self.theta.dense(), np.zeros(2 * BINS, dtype=np.int64)
        for block, _ in shard.weighted_blocks(nu=0.0):
            inside = shard.folds_of(block) == self.fold
            scores = block.user_scores(theta, self.a)
            counts += count_scores(scores[inside], block.bags.labels[inside])
        return counts


def _noise(users: int, folds: int) -> float:
    """The share by which the other folds could still move a candidate against the leader.

    The root is about two standard errors of a paired difference. The other term keeps a few
    users' scores from dropping anything.
    """
    return 1.5 * math.sqrt((1 - folds / FOLDS) / users) + 20 / users


def _same_form(one: Hyperparameters, other: Hyperparameters) -> bool:
    form = attrgetter("weighting", "standardization", "size_term")
    return bool(form(one) == form(other))
