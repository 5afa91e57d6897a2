"""The first steps of an L1 fit, which let each user's top message emerge.

At zero a user's messages all count alike. That thins the gradient so much that L1 would hold even
telling keywords there, and the empty model would be a local minimum.
"""

import math
from dataclasses import replace

import numpy as np

from ssmil_spark.selection.design import Design
from ssmil_spark.selection.settings import Hyperparameters
from ssmil_spark.selection.sharing import SPELLING
from ssmil_spark.solver.sssm import NARROW, SmoothSolver

_LEAST_STEPS = 5


def warm_start(
    solver: SmoothSolver, design: Design, choice: Hyperparameters, tolerance: float, most_steps: int
) -> None:
    """If the model is empty, step with an L2 term in place of the commonest columns' L1 term."""
    census = design.census
    if not choice.l1 or census.messages_per_user == 1 or solver.theta[: len(census.nonzeros)].any():
        return
    if SPELLING in design.basis.factors:  # it has no L1 term, and reaches nearly every word
        return
    penalty = design.penalty(choice)
    common = np.ones(len(penalty.l1), dtype=bool)
    common[np.argsort(-census.nonzeros, kind="stable")[NARROW:]] = False
    # A large λ comes with many users, and its square would outgrow their curvature.
    l2 = penalty.l2 + penalty.l1**2 / max(choice.l1, 1.0) * common
    # The longer the timelines, the further the scores must part before one message stands out.
    steps = max(_LEAST_STEPS, round(math.sqrt(census.messages_per_user)))
    solver.solve(
        replace(penalty, l1=penalty.l1 * ~common, l2=l2), tolerance, min(steps, most_steps)
    )
