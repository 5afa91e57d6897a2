"""Guessing labels for unlabelled users, which helps where labels are few.

The paper's term pulls each unlabelled user to the side that the model already puts them on, so it
teaches the model little. Here a teacher holds the sides, for its surest users only, in the
proportion of the labelled classes. With an encoder, it and the keywords teach each other first.
"""

from dataclasses import replace

import numpy as np

from ssmil_spark.solver.arrays import Floats
from ssmil_spark.solver.bags import POSITIVE
from ssmil_spark.solver.design import Design
from ssmil_spark.solver.losses import Loss, Penalty
from ssmil_spark.solver.sssm import SmoothSolver
from ssmil_spark.solver.trace import Trace
from ssmil_spark.solver.workers import sparse_form, total

_GUESSED_SHARE = 0.5
_TEACHER_TOLERANCE = 1e-2
_TEACHER_ITERATIONS = 40
# An L2 weight that holds a coefficient at zero.
_SWITCHED_OFF = 1e9


def teach(design: Design, loss: Loss, penalty: Penalty, start: Floats, trace: Trace) -> Floats:
    """Leave guesses with the workers, and give the teacher's θ.

    No label of the fold that `loss` holds out is used.
    """

    def fitted(view: Penalty, start: Floats, guessed: bool) -> Floats:
        own = loss if guessed else replace(loss, nu=0.0, guessed=False)
        solver = SmoothSolver(design.workers, own, start, trace)
        solver.solve(view, _TEACHER_TOLERANCE, _TEACHER_ITERATIONS)
        return solver.theta

    views = [penalty]
    if design.has_embedding:
        start = np.zeros(len(start))  # a fit to both views suits neither
        views = [_without(penalty, part) for part in (design.embedding, design.keywords)]
    first = [fitted(view, start, guessed=False) for view in views]
    second = []
    for view, own, teacher in zip(views, first, reversed(first), strict=True):
        _guess(design, teacher, loss.a)
        second.append(fitted(view, own, guessed=True))
    teacher = np.mean(second, axis=0)
    _guess(design, teacher, loss.a)
    return np.asarray(teacher)


def _without(penalty: Penalty, columns: slice) -> Penalty:
    l2 = penalty.l2.copy()
    l2[columns] = _SWITCHED_OFF
    return replace(penalty, l2=l2)


def _guess(design: Design, teacher: Floats, a: float) -> None:
    request = {**sparse_form(teacher), "a": a}
    counts = total(design.workers.ask("unlabelled_scores", **request))["counts"]
    guessed, positive = _GUESSED_SHARE * counts.sum(), design.users[POSITIVE] / design.labelled
    # Whole bins only: users with equal scores get the same guess, or none.
    negative_bins = np.count_nonzero(np.cumsum(counts) <= guessed * (1 - positive))
    positive_bins = np.count_nonzero(np.cumsum(counts[::-1]) <= guessed * positive)
    design.workers.prepare("guess", low=negative_bins, high=len(counts) - positive_bins, **request)
