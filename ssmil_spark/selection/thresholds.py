"""Where to draw the line, and what to expect there, from a model's out-of-fold scores."""

from dataclasses import dataclass

import numpy as np

from ssmil_spark.errors import InputError
from ssmil_spark.selection.held_out import HeldOutScores


@dataclass(frozen=True)
class OperatingPoint:
    """Precision holds only where `positive_share` of the users are positive."""

    threshold: float
    precision: float
    recall: float
    positive_share: float

    def __str__(self) -> str:
        return (
            f"precision {self.precision:.2f} and recall {self.recall:.2f} in cross-validation, "
            f"assuming that {self.positive_share:.1%} of users are positive, like the labelled"
        )


def point_at(scores: HeldOutScores, threshold: float) -> OperatingPoint:
    last = max(int((scores.probabilities >= threshold).sum()) - 1, 0)
    precision, recall = float(scores.precision[last]), float(scores.recall[last])
    return OperatingPoint(threshold, precision, recall, scores.positive_share)


def threshold_for_precision(scores: HeldOutScores, precision: float) -> float:
    """The threshold with the most recall among those that reach this precision."""
    enough = np.flatnonzero(scores.precision >= precision)
    if not len(enough):
        raise InputError(
            f"no threshold reached a precision of {precision:g} in cross-validation; "
            f"the best was {scores.precision.max():.2f}"
        )
    return float(scores.thresholds[enough[scores.recall[enough].argmax()]])


def threshold_for_recall(scores: HeldOutScores, recall: float) -> float:
    return float(scores.thresholds[np.argmax(scores.recall >= recall)])
