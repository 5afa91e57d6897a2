"""A whole fit: choose the open values, solve, and describe the result."""

import math
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.core.features import EMBEDDING
from ssmil_spark.core.linear import LinearModel
from ssmil_spark.core.losses import Penalty
from ssmil_spark.core.pooling import Pooling
from ssmil_spark.selection.checks import Checks, count_auc
from ssmil_spark.selection.design import Design
from ssmil_spark.selection.distillation import distil
from ssmil_spark.selection.held_out import HeldOutScores, score_above
from ssmil_spark.selection.pseudo_labels import UnlabelledScores, pseudo_label
from ssmil_spark.selection.search import Outcome, choose
from ssmil_spark.selection.settings import Settings
from ssmil_spark.selection.sharing import NO_HINTS, SPELLING, Hints
from ssmil_spark.selection.timelines import blank_score, with_lengths
from ssmil_spark.selection.warm_start import warm_start
from ssmil_spark.solver import nssm, sssm
from ssmil_spark.solver.shard import Shard, SparseTheta
from ssmil_spark.solver.trace import Trace
from ssmil_spark.solver.workers import Workers, total

# A fit that only gives the next one its start may stop this much earlier.
_ROUGH = 10
# Of the users, with examples and no labels.
_FIRST_QUEUE_SHARE = 0.1
_thread_pools = cache(ThreadpoolController)  # finding the libraries is slow


@dataclass(frozen=True)
class FitReport:
    solver: str
    objective: float
    converged: bool
    iterations: int
    iteration_limit: int
    passes: int  # over the data, by the final fit; the search counts its own
    history: list[dict[str, float | None]]  # objective, r, s and rho at each iteration
    users: dict[str, int]  # negative, positive and unlabelled
    messages: int
    settings: dict[str, Any]  # the values that were used, given or chosen
    search: dict[str, Any]  # reason, passes and trials


@dataclass(frozen=True)
class Fit:
    model: LinearModel
    threshold: float
    held_out: HeldOutScores | None
    report: FitReport
    spelling: Floats  # for each run of letters, its γ in the model and in any screen
    checks: Checks


def fit(workers: Workers[Shard], settings: Settings, hints: Hints = NO_HINTS) -> Fit:
    # The driver's vectors are short, and its BLAS threads would only spin against the workers.
    with _thread_pools().limit(limits=1, user_api="blas"):
        design = Design(workers, settings, hints)
        outcome, trace = choose(design, settings), Trace()
        design.apply(outcome.choice, outcome.sample)
        penalty = design.penalty(outcome.choice)
        theta, objective, converged = _solve(design, outcome, penalty, settings, trace)
        weights, screening = design.basis.weights(theta), np.zeros(len(theta))
        model, threshold, scores = _model(design, outcome, settings, weights)
        if design.shares_strength and EMBEDDING in model.weights:
            offsets = design.census.offsets(model.weighting)
            cut = model.pooling.calibration.score_at(threshold)
            screen, screening = distil(design, weights, offsets, cut)
            model = replace(model, screen=screen)

    users = dict(
        zip(("negative", "positive", "unlabelled"), design.given.users.tolist(), strict=True)
    )
    users["unlabelled"] += design.given.bystanders
    report = FitReport(
        solver=settings.solver,
        objective=objective,
        converged=bool(converged),
        iterations=trace.iterations,
        iteration_limit=settings.iteration_limit,
        passes=trace.passes,
        history=trace.history,
        users=users,
        messages=int(design.given.messages.sum()),
        settings=asdict(outcome.choice),
        search={"reason": outcome.reason, "passes": outcome.passes, "trials": outcome.trials},
    )
    spelling = design.basis.stretches.get(SPELLING, slice(0))
    checks = Checks(design.given.mean_length, count_auc(design.given), outcome.picked)
    return Fit(
        model, threshold, scores, report, np.column_stack([theta, screening])[spelling], checks
    )


def _model(
    design: Design, outcome: Outcome, settings: Settings, weights: Floats
) -> tuple[LinearModel, float, HeldOutScores | None]:
    """With its threshold, and the held-out scores on its own scale."""
    census, choice, scores = design.census, outcome.choice, outcome.scores
    if scores and census.often_blank:
        scores = replace(scores, scores=scores.scores + weights[-1])
    pooling = Pooling(
        None if settings.solver == "nssm" else choice.a,
        float(weights[-2]) if choice.size_term else 0.0,
        *(scores.calibration if scores else (1.0, 0.0)),
        choice.mean_weight,
        repeats_count=settings.plain,
    )
    pooling, threshold = with_lengths(pooling, design, weights, scores), 0.5
    if scores:
        threshold = float(scores.thresholds[scores.default_cut])
    elif not census.has_both_classes:
        cut = score_above(_unlabelled_scores(design, weights, pooling), _FIRST_QUEUE_SHARE)
        pooling = replace(pooling, offset=-cut)
    elif settings.l1 is None:
        threshold = _untested_threshold(design, weights, pooling)

    offsets = census.offsets(choice.weighting)
    intercept = float(weights[-1] - offsets @ weights[: len(offsets)])
    by_group = {name: weights[columns] for name, columns in census.groups.items()}
    model = LinearModel(choice.weighting, census.idf, by_group, intercept, pooling)
    if design.shares_strength:
        model = replace(model, blank_score=blank_score(pooling, intercept, threshold))
    return model, threshold, scores


def _unlabelled_scores(design: Design, weights: Floats, pooling: Pooling) -> Ints:
    request = UnlabelledScores(SparseTheta.of(weights), pooling.a or math.inf, pooling.mean_weight)
    return total(design.workers.ask(request))


def _untested_threshold(design: Design, weights: Floats, pooling: Pooling) -> float:
    """A few labels give timid probabilities, and at 0.5 nobody would be flagged.

    So flag the share of users that is positive among the labelled ones. Without enough others to
    find that cut, flag whoever is likelier than that share.
    """
    share, counts = design.census.positive_share, _unlabelled_scores(design, weights, pooling)
    if share * counts.sum() < 10:
        return share
    return float(pooling.calibration.probabilities(np.array(score_above(counts, share))))


def _solve(
    design: Design, outcome: Outcome, penalty: Penalty, settings: Settings, trace: Trace
) -> tuple[Floats, float, bool]:
    """θ, its objective, and whether it converged."""
    workers, choice, limit = design.workers, outcome.choice, settings.iteration_limit
    if not design.census.has_both_classes:
        assert penalty.anchor is not None  # the examples, which only labels could move
        return penalty.anchor, 0.0, True
    loss, basis = design.loss(choice), design.basis
    full_columns = [design.census.messages.sum()] * (1 + choice.size_term)
    nonzeros = np.append(design.census.nonzeros, full_columns)
    exact = nssm.ExactMaxSolver(workers, choice.nu, penalty, nonzeros, trace)
    if settings.as_printed:
        printed = settings.rho_schedule, settings.tol, limit
        if settings.solver == "nssm":
            theta, converged = exact.solve_as_printed(*printed)
            loss = replace(loss, a=math.inf, b=math.inf)
        else:
            theta, converged = sssm.solve_as_printed(workers, loss, penalty, *printed, trace)
        trace.passes += 1
        return theta, nssm.loss_at(workers, loss, theta) + penalty.value(theta), converged

    theta = np.zeros(len(penalty.l1)) if outcome.start is None else outcome.start
    # From zero, unlabelled users all go to one side, so the labelled ones are fitted first.
    stages = [replace(loss, nu=0.0), loss] if loss.nu and design.census.default_nu else [loss]
    if loss.pseudo_labels:
        pseudo_label(design, loss, theta)
        stages = [loss]
    for stage in stages:
        last = stage is loss and settings.solver == "sssm"
        solver = sssm.SmoothSolver(workers, stage, theta, trace, basis)
        if stage is stages[0]:
            warm_start(solver, design, choice, settings.tol, limit // 2)
        tolerance = settings.tol * (1 if last else _ROUGH)
        left = limit - trace.iterations
        converged = solver.solve(penalty, tolerance, left if last else (left + 1) // 2)
        theta = solver.theta
    if settings.solver == "nssm":
        return exact.solve(theta, basis, settings.tol, limit - trace.iterations)
    return theta, solver.loss + penalty.value(theta), converged
