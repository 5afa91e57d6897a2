"""A whole fit: choose the open values, solve, and describe the result."""

import math
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ssmil_spark.core.arrays import Floats
from ssmil_spark.core.linear import LinearModel, Pooling
from ssmil_spark.core.losses import Penalty
from ssmil_spark.selection.design import Design
from ssmil_spark.selection.held_out import HeldOutScores, score_above
from ssmil_spark.selection.pseudo_labels import UnlabelledScores, pseudo_label
from ssmil_spark.selection.search import Outcome, choose
from ssmil_spark.selection.settings import Settings
from ssmil_spark.selection.warm_start import warm_start
from ssmil_spark.solver import nssm, sssm
from ssmil_spark.solver.shard import Shard, SparseTheta
from ssmil_spark.solver.trace import Trace
from ssmil_spark.solver.workers import Workers, total

# A fit that only gives the next one its start may stop this much earlier.
_ROUGH = 10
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


def fit(workers: Workers[Shard], settings: Settings) -> Fit:
    # The driver's vectors are short, and its BLAS threads would only spin against the workers.
    with _thread_pools().limit(limits=1, user_api="blas"):
        design = Design(workers)
        census = design.census
        census.require_both_classes()
        outcome = choose(design, settings)
        choice, trace = outcome.choice, Trace()
        design.apply(choice, outcome.sample)
        penalty = design.penalty(choice)
        theta, objective, converged = _solve(design, outcome, penalty, settings, trace)

    exact = settings.solver == "nssm"
    scores, offsets = outcome.scores, census.offsets(choice.weighting)
    if scores and census.often_blank:
        scores = replace(scores, scores=scores.scores + theta[-1])
    pooling = Pooling(
        None if exact else choice.a,
        float(theta[-2]) if choice.size_term else 0.0,
        *(scores.calibration if scores else ()),
    )
    intercept = float(theta[-1] - offsets @ theta[: len(offsets)])
    weights = {name: theta[columns] for name, columns in census.groups.items()}
    report = FitReport(
        solver=settings.solver,
        objective=objective,
        converged=bool(converged),
        iterations=trace.iterations,
        iteration_limit=settings.iteration_limit,
        passes=trace.passes,
        history=trace.history,
        users=dict(zip(("negative", "positive", "unlabelled"), census.users.tolist(), strict=True)),
        messages=int(census.messages.sum()),
        settings=asdict(choice),
        search={"reason": outcome.reason, "passes": outcome.passes, "trials": outcome.trials},
    )
    model = LinearModel(choice.weighting, census.idf, weights, intercept, pooling)
    if scores:
        return Fit(model, float(scores.thresholds[scores.default_cut]), scores, report)
    threshold = 0.5 if settings.l1 is not None else _untested_threshold(design, theta, pooling)
    return Fit(model, threshold, None, report)


def _untested_threshold(design: Design, theta: Floats, pooling: Pooling) -> float:
    """A few labels give timid probabilities, and at 0.5 nobody would be flagged.

    So flag the share of users that is positive among the labelled ones. Without enough others to
    find that cut, flag whoever is likelier than that share.
    """
    share = design.census.positive_share
    counts = total(
        design.workers.ask(UnlabelledScores(SparseTheta.of(theta), pooling.a or math.inf))
    )
    if share * counts.sum() < 10:
        return share
    return float(pooling.calibration.probabilities(np.array(score_above(counts, share))))


def _solve(
    design: Design, outcome: Outcome, penalty: Penalty, settings: Settings, trace: Trace
) -> tuple[Floats, float, bool]:
    """θ, its objective, and whether it converged."""
    workers, choice, limit = design.workers, outcome.choice, settings.iteration_limit
    loss = design.loss(choice)
    nonzeros = np.append(design.census.nonzeros, design.census.messages.sum())
    exact = nssm.ExactMaxSolver(workers, choice.nu, penalty, nonzeros, trace)
    if settings.as_printed:
        printed = settings.rho_schedule, settings.tol, limit
        if settings.solver == "nssm":
            theta, converged = exact.solve_as_printed(*printed)
            loss = replace(loss, a=math.inf, b=math.inf)
        else:
            theta, converged = sssm.solve_as_printed(workers, loss, penalty, *printed, trace)
        trace.passes += 1
        return theta, nssm.objective(workers, loss, penalty, theta), converged

    theta = np.zeros(len(penalty.l1)) if outcome.start is None else outcome.start
    # From zero, unlabelled users all go to one side, so the labelled ones are fitted first.
    stages = [replace(loss, nu=0.0), loss] if loss.nu and design.census.default_nu else [loss]
    if loss.pseudo_labels:
        pseudo_label(design, loss, penalty, np.zeros(len(theta)), Trace(quiet=True))
        stages = [loss]
    for stage in stages:
        last = stage is loss and settings.solver == "sssm"
        solver = sssm.SmoothSolver(workers, stage, theta, trace)
        if stage is stages[0]:
            warm_start(solver, design, choice, settings.tol, limit // 2)
        tolerance = settings.tol * (1 if last else _ROUGH)
        left = limit - trace.iterations
        converged = solver.solve(penalty, tolerance, left if last else (left + 1) // 2)
        theta = solver.theta
    if settings.solver == "nssm":
        return exact.solve(theta, settings.tol, limit - trace.iterations)
    return theta, solver.loss + penalty.value(theta), converged
