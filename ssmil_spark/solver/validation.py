"""Cross-validating one candidate after another, each starting from where the last ones ended."""

import logging
import math
from dataclasses import dataclass, replace

import numpy as np

from ssmil_spark.solver.arrays import Floats
from ssmil_spark.solver.design import Design
from ssmil_spark.solver.losses import Loss
from ssmil_spark.solver.scores import HeldOutScores
from ssmil_spark.solver.settings import Choice, Settings
from ssmil_spark.solver.sssm import SmoothSolver
from ssmil_spark.solver.trace import Trace
from ssmil_spark.solver.workers import total

log = logging.getLogger(__name__)

FOLDS = 5
# Losses within this share of the lowest count as equal.
TIE = 0.003
# After each fold, a candidate is dropped if its loss is this much above the best one's.
_DROP_ABOVE = (0.25, 0.08, 0.04, 0.02, math.inf)
_ITERATIONS = 60


@dataclass
class Trial:
    choice: Choice
    losses: list[float]  # calibrated log loss over the first 1, 2, ... folds
    loss: float  # over all folds; for a dropped candidate, an estimate
    scores: HeldOutScores
    thetas: list[Floats]  # one per fold; given up once the trial cannot win
    nonzeros: int

    @property
    def complete(self) -> bool:
        return len(self.losses) == FOLDS


class Validation:
    def __init__(self, design: Design, settings: Settings, share: float) -> None:
        self._design, self._share = design, share
        self._exact_max = settings.solver == "nssm"
        # Held-out scores need far less precision than a final fit.
        self._tolerance = max(settings.tol, min(5e-3, (share * design.labelled) ** -0.5))
        self._solvers: dict[int, tuple[Choice, SmoothSolver]] = {}
        self.trace = Trace(quiet=True)
        self.trials: dict[Choice, Trial] = {}
        design.deal_folds(FOLDS, settings.seed)

    @property
    def best(self) -> Trial:
        return min((t for t in self.trials.values() if t.complete), key=lambda trial: trial.loss)

    @property
    def sparsest_of_the_best(self) -> Trial:
        tied = (t for t in self.trials.values() if t.complete and t.thetas)
        return min(tied, key=lambda trial: (trial.nonzeros, trial.loss))

    def loss(self, choice: Choice) -> float:
        if choice not in self.trials:
            self.trials[choice] = self.run(choice, self.best if self.trials else None)
            for trial in self.trials.values():
                if not trial.complete or trial.loss > (1 + TIE) * self.best.loss:
                    trial.thetas = []
        return self.trials[choice].loss

    def run(self, choice: Choice, leader: Trial | None, to_the_end: bool = False) -> Trial:
        log.info("searching: candidate %d, pass %d", len(self.trials) + 1, self.trace.passes)
        self._design.apply(choice, self._share)
        penalty = self._design.penalty(choice)
        counts, losses, thetas = 0, [], []
        for fold in range(FOLDS):
            solver = self._solver(choice, fold, leader, len(penalty.l1))
            solver.solve(penalty, self._tolerance, _ITERATIONS)
            thetas.append(solver.theta)
            counts = counts + self._held_out(solver.theta, choice, fold)
            scores = HeldOutScores.of(np.asarray(counts))
            losses.append(scores.log_loss)
            loss = losses[-1] if leader is None else leader.loss * losses[-1] / leader.losses[fold]
            if leader and not to_the_end and loss > (1 + _DROP_ABOVE[fold]) * leader.loss:
                break
        nonzeros = round(np.mean([np.count_nonzero(theta[:-1]) for theta in thetas]))
        return Trial(choice, losses, loss, scores, thetas, nonzeros)

    def _solver(self, choice: Choice, fold: int, leader: Trial | None, width: int) -> SmoothSolver:
        """Along a path of penalties the loss stays the same, so a fold keeps its solver."""
        unpenalised = replace(choice, l1=0.0, l2=0.0, encoder_weight=0.0)
        if fold not in self._solvers or self._solvers[fold][0] != unpenalised:
            start = np.zeros(width)
            if leader and _same_form(leader.choice, choice):
                start = leader.thetas[fold]
            loss = Loss(choice.a, choice.b, choice.nu, fold)
            solver = SmoothSolver(self._design.workers, loss, start, self.trace)
            self._solvers[fold] = unpenalised, solver
        return self._solvers[fold][1]

    def _held_out(self, theta: Floats, choice: Choice, fold: int) -> Floats:
        used, a = np.flatnonzero(theta), math.inf if self._exact_max else choice.a
        self.trace.passes += 1
        replies = self._design.workers.ask(
            "held_out_scores", values=theta[used], columns=used, a=a, fold=fold
        )
        return np.asarray(total(replies)["counts"])


def _same_form(one: Choice, other: Choice) -> bool:
    return (one.weighting, one.standardization) == (other.weighting, other.standardization)
