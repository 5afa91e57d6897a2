"""Where to draw the line, and what to expect there, from a model's out-of-fold scores."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ssmil_spark.core.arrays import Floats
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
    def of(
        cls,
        scores: HeldOutScores,
        threshold: float,
        prevalence: float | None = None,
        flagged: float = math.inf,
    ) -> OperatingPoint:
        """The final model cuts new users only near where the folds were cut, and the threshold
        was chosen to suit the folds. So the intervals take in the cuts on either side."""
        cuts = [outcomes_at(scores, cut) for cut in (threshold, *_neighbours(scores, threshold))]
        if prevalence is not None:
            cuts = [outcomes.at_prevalence(prevalence) for outcomes in cuts]
        estimate, *others = (outcomes.estimate(flagged) for outcomes in cuts)
        return cls(threshold, estimate.widened_to(others), cuts[0].positive_share)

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


def _neighbours(scores: HeldOutScores, threshold: float) -> Floats:
    """The thresholds that flag one standard deviation fewer held-out users, and one more."""
    users = scores.sums[2].sum(axis=0)
    flagged = users @ (scores.probabilities >= threshold)
    bins = np.searchsorted(np.cumsum(users), flagged + np.sqrt(flagged) * np.array([-1, 1]))
    return np.asarray(scores.thresholds[np.minimum(bins, len(users) - 1)])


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
