"""Where to draw the line, and what to expect there, from a model's out-of-fold scores."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ssmil_spark.core.estimates import Estimate, Outcomes
from ssmil_spark.errors import InputError
from ssmil_spark.selection.held_out import HeldOutScores


@dataclass(frozen=True)
class OperatingPoint:
    """Precision holds only where `positive_share` of the users are positive."""

    threshold: float
    estimate: Estimate
    positive_share: float

    @classmethod
    def of(cls, outcomes: Outcomes, threshold: float, flagged: float = math.inf) -> OperatingPoint:
        return cls(threshold, outcomes.estimate(flagged), outcomes.positive_share)

    def summary(self) -> dict[str, Any]:
        figures = {k: v for k, v in asdict(self.estimate).items() if not k.startswith("missed")}
        return {"threshold": self.threshold, **figures, "positive_share": self.positive_share}

    def __str__(self) -> str:
        return (
            f"{self.estimate}, from {self.estimate.verdicts:,} held-out labelled users, "
            f"where {self.positive_share:.1%} of users are positive"
        )


def outcomes_at(scores: HeldOutScores, threshold: float) -> Outcomes:
    flagged = scores.probabilities >= threshold
    return Outcomes(*(np.array([~flagged, flagged]) @ sums.T for sums in scores.sums))


def threshold_for_precision(
    scores: HeldOutScores, precision: float, prevalence: float | None = None
) -> float:
    """The threshold with the most recall among those that reach this precision."""
    curve = scores.surveyed(prevalence).curve
    enough = np.flatnonzero(curve.precision >= precision)
    if not len(enough):
        raise InputError(
            f"no threshold reached a precision of {precision:g} in cross-validation; "
            f"the best was {curve.precision.max():.2f}"
        )
    return float(scores.thresholds[enough[curve.recall[enough].argmax()]])


def threshold_for_recall(scores: HeldOutScores, recall: float) -> float:
    return float(scores.thresholds[np.argmax(scores.surveyed().recall >= recall)])
