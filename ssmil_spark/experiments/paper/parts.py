"""The measurements behind Table II and Figures 1 to 3."""

import logging
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ssmil_spark.datasets import synthetic
from ssmil_spark.datasets.dataset import Dataset
from ssmil_spark.evaluation.baselines import PAPER_BASELINES, RIVAL
from ssmil_spark.evaluation.baselines.methods import method_named
from ssmil_spark.evaluation.comparison import Method, Prediction, hold_out
from ssmil_spark.evaluation.summary import summarize
from ssmil_spark.experiments.paper.solvers import (
    SOLVER_NAMES,
    PrintedSignShard,
    fit_locally,
    paper_settings,
    printed_settings,
    solver_method,
)
from ssmil_spark.experiments.sweeps import Row, sweep
from ssmil_spark.selection.folds import stratified_folds, stratified_sample
from ssmil_spark.selection.settings import Settings

log = logging.getLogger(__name__)

_TIMED_USERS, _TIMED_KEYWORDS = (100, 400, 800, 1500), (20, 80, 220)


@dataclass(frozen=True)
class Effort:
    seed: int = 0
    folds: int = 5
    bags: int = synthetic.PAPER_BAGS
    flu_share: float = 1.0
    max_iter: int | None = None
    tune: bool = True

    def quick(self) -> Effort:
        return Effort(self.seed, folds=2, bags=100, flu_share=0.04, max_iter=10, tune=False)

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def sample(self, flu: Dataset) -> Dataset:
        return flu.take(np.flatnonzero(self.rng().random(flu.n_users) < self.flu_share))


def synthetic_methods(effort: Effort) -> dict[str, Method]:
    def bayes_rule(_: Dataset, test: Dataset) -> Prediction:
        probabilities = synthetic.bayes_probability(test)
        return Prediction(probabilities, probabilities > 0.5, probabilities)

    return _common_methods(effort) | {"Bayes rule": bayes_rule}


def flu_methods(effort: Effort) -> dict[str, Method]:
    smooth = replace(paper_settings("sssm"), max_iter=effort.max_iter)
    return _common_methods(effort) | {
        "nSSM, default form": solver_method(replace(smooth, solver="nssm")),
        "sSSM, default form": solver_method(smooth),
        "sSSM, default form, Eq. 3's own sign": solver_method(smooth, PrintedSignShard),
        RIVAL: method_named(RIVAL),
    }


def _common_methods(effort: Effort) -> dict[str, Method]:
    methods = {name: method_named(name, effort.seed, effort.tune) for name in PAPER_BASELINES}
    settings: dict[str, Settings] = {}
    for solver in SOLVER_NAMES:
        settings |= printed_settings(solver, effort.max_iter)
    for solver, name in SOLVER_NAMES.items():
        settings[f"{name}, our defaults"] = Settings(
            solver, seed=effort.seed, max_iter=effort.max_iter
        )
    return methods | {name: solver_method(values) for name, values in settings.items()}


def compare(data: Dataset, methods: Mapping[str, Method], effort: Effort) -> dict[str, Any]:
    """Each method on the same folds. The labelled users must come first."""
    labelled = data.labelled
    folds = stratified_folds(data.labels, effort.folds, data.keys, effort.seed)[labelled]
    results = {}
    for name, method in methods.items():
        held_out = []
        for fold in range(effort.folds):
            log.info("%s: fold %d of %d", name, fold + 1, effort.folds)
            held_out.append(hold_out(method, data, labelled[folds == fold]))
        results[name] = summarize(data.labels[labelled], data.sizes[labelled], held_out)
    return results


def residuals(flu: Dataset, effort: Effort) -> dict[str, dict[str, Any]]:
    """Each run's r and s by iteration, on all users, with the objective that it reached."""
    runs = printed_settings("nssm", effort.max_iter) | printed_settings("sssm", effort.max_iter)
    runs["nSSM, default form"] = replace(paper_settings("nssm"), max_iter=effort.max_iter)
    results = {}
    for name, settings in runs.items():
        log.info("residuals of %s", name)
        report = fit_locally(flu, settings).report
        # The default form opens with sSSM steps, which have no s.
        steps = [(n, step) for n, step in enumerate(report.history, 1) if step["s"] is not None]
        results[name] = {
            "objective": report.objective,
            "converged": report.converged,
            "iteration": [number for number, _ in steps],
            **{residual: [step[residual] for _, step in steps] for residual in "rs"},
        }
    return results


def timings(flu: Dataset, effort: Effort) -> list[Row]:
    """One fit at fixed settings, on some labelled users or on the most frequent keywords."""
    methods = {name: method_named(name, effort.seed, tune=False) for name in PAPER_BASELINES}
    for solver, name in SOLVER_NAMES.items():
        printed = next(iter(printed_settings(solver, effort.max_iter).values()))
        methods[f"{name} as printed"] = solver_method(printed)
        methods[f"{name}, default form"] = solver_method(replace(printed, as_printed=False))
    by_frequency = np.argsort(-flu.features.sum(axis=0), kind="stable")

    def data_at(dimension: str, value: int) -> nullcontext[Dataset]:
        users = value if dimension == "users" else sizes[-1]
        labelled = stratified_sample(flu.labels, users, effort.rng())
        # As many unlabelled users as labelled ones, as in the whole data.
        unlabelled = effort.rng().permutation(flu.unlabelled)[:users]
        data = flu.take(np.concatenate([labelled, unlabelled]))
        if dimension == "keywords":
            data = replace(data, features=data.features[:, np.sort(by_frequency[:value])])
        return nullcontext(data)

    sizes = [round(users * effort.flu_share) for users in _TIMED_USERS]
    points = [("users", users) for users in sizes] + [("keywords", n) for n in _TIMED_KEYWORDS]
    fits: dict[str, Callable[[Dataset], Row]] = {
        name: partial(_train, method) for name, method in methods.items()
    }
    return sweep(points, data_at, fits, repeats=1)


def _train(method: Method, data: Dataset) -> Row:
    method(data, data.take(np.arange(1)))
    return {"messages": int(data.offsets[-1])}
