"""Methods that run on one machine, and testing them on a fold of users."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ssmil_spark.core.arrays import Floats, Ints, Mask
from ssmil_spark.datasets.dataset import Dataset
from ssmil_spark.errors import SSMError
from ssmil_spark.evaluation.summary import HeldOut, best_f1_threshold


@dataclass(frozen=True)
class Prediction:
    scores: Floats
    flagged: Mask
    probabilities: Floats | None = None
    message_scores: Floats | None = None
    settings: dict[str, Any] = field(default_factory=dict)


Method = Callable[[Dataset, Dataset], Prediction]  # (training users, test users)


def require_extra(*modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise SSMError(f"this needs {missing[0]}: pip install 'ssmil-spark[experiments]'")


def hold_out(
    method: Method, data: Dataset, test: Ints, message_labels: Floats | None = None
) -> HeldOut:
    """Fit to everybody else, and score the users `test`. The method never sees their labels."""
    others = np.setdiff1d(np.arange(data.n_users), test)
    hidden = data.keeping_labels(others)
    said = method(hidden.take(others), hidden.take(test))
    evidence = None
    if message_labels is not None and said.message_scores is not None:
        top_rows = hidden.take(test).argmaxima(said.message_scores)
        evidence = message_labels[data.rows_of(test)[top_rows]]
    return HeldOut(test, said.scores, said.flagged, said.probabilities, evidence, said.settings)


def count_alone(sizes: Ints, labels: Floats, train: Ints, test: Ints) -> HeldOut:
    """Logistic regression on the log of the number of messages, flagging at the best F1."""
    design = np.column_stack([np.log(sizes), np.ones(len(sizes))])
    rows, truth = design[train], labels[train]

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        scores = rows @ weights
        loss = np.mean(np.logaddexp(0, scores) - truth * scores)
        return loss, (expit(scores) - truth) @ rows / len(truth)

    scores = design @ minimize(loss_and_gradient, np.zeros(2), jac=True).x
    flagged = scores[test] >= best_f1_threshold(truth, scores[train])
    return HeldOut(test, scores[test], flagged, expit(scores[test]))
