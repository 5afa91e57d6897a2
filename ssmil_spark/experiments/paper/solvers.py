"""This package's solvers in one process, as the baselines are, for the tables' many fits."""

import tomllib
from dataclasses import replace
from functools import partial

import numpy as np

from ssmil_spark.core.arrays import Floats, Runs
from ssmil_spark.core.losses import Terms
from ssmil_spark.datasets.dataset import Dataset
from ssmil_spark.evaluation.comparison import Method, Prediction
from ssmil_spark.presets import read_preset
from ssmil_spark.selection.fit import Fit, fit
from ssmil_spark.selection.settings import Settings
from ssmil_spark.solver.admm import SCHEDULES
from ssmil_spark.solver.shard import Shard
from ssmil_spark.solver.workers import LocalWorkers

SOLVER_NAMES = {"nssm": "nSSM", "sssm": "sSSM"}


class PrintedSignShard(Shard):
    """The sSSM with the sign that Eq. 3 prints: −min(log p, log(1 − p)) for an unlabelled user.

    That is the corrected loss plus |ε|, which B smooths into log(2 cosh(B ε / 2)) · 2 / B.
    """

    def unlabelled_terms(self, pooled: Floats, b: float) -> Terms:
        value, slope, error_rate = super().unlabelled_terms(pooled, b)
        half = b * pooled / 2
        return Terms(value + np.logaddexp(half, -half) * 2 / b, slope + np.tanh(half), error_rate)


def paper_settings(solver: str) -> Settings:
    return Settings(solver, **tomllib.loads(read_preset("paper.toml")))


def printed_settings(solver: str, max_iter: int | None = None) -> dict[str, Settings]:
    """The paper's own loop under each of its three schedules, by the name of its row."""
    printed = replace(paper_settings(solver), as_printed=True, max_iter=max_iter)
    return {
        f"{SOLVER_NAMES[solver]} as printed, ρ({number})": replace(printed, rho_schedule=schedule)
        for number, schedule in enumerate(SCHEDULES, 1)
    }


def fit_locally(data: Dataset, settings: Settings, shard: type[Shard] = Shard) -> Fit:
    bags = data.as_bags()
    return fit(LocalWorkers([shard([bags], bags.features.widths)]), settings)


def solver_method(settings: Settings, shard: type[Shard] = Shard) -> Method:
    return partial(_predict, settings, shard)


def _predict(settings: Settings, shard: type[Shard], train: Dataset, test: Dataset) -> Prediction:
    fitted = fit_locally(train, settings, shard)
    model = fitted.model
    message_scores = model.score(test.features).totals
    scores = model.pooling.user_scores(message_scores, Runs(test.sizes))
    probabilities = model.pooling.calibration.probabilities(scores)
    flagged = probabilities >= fitted.threshold
    used = fitted.report.settings | {"converged": fitted.report.converged}
    return Prediction(probabilities, flagged, probabilities, message_scores, used)
