"""What the page says about a model."""

import math
from typing import Any

import numpy as np

from ssmil_spark.core.arrays import even_sample
from ssmil_spark.model.expectation import Expectation
from ssmil_spark.model.trained import TrainedModel
from ssmil_spark.selection.held_out import HeldOutScores
from ssmil_spark.text.phones import mask_keyword

_KEYWORDS = 15
_CURVE_POINTS = 300
_CALIBRATION_BINS = 10


def model_card(model: TrainedModel, expected: Expectation, masked: bool) -> dict[str, Any]:
    summary, threshold = model.summary, model.threshold

    def keywords(raising: bool) -> list[tuple[str, float]]:
        strongest = model.strongest_keywords(_KEYWORDS, raising)
        return [(mask_keyword(word) if masked else word, weight) for word, weight in strongest]

    residuals = [max(step["r"] or 0.0, step["s"] or 0.0) for step in summary.history]
    convergence = [
        (i + 1, residuals[i]) for i in even_sample(len(residuals), _CURVE_POINTS).tolist()
    ]
    return {
        "name": model.uid,
        "solver": summary.solver,
        "users": summary.users,
        "posts": summary.messages,
        "terms": len(model.names),
        "terms_used": int(np.count_nonzero(model.linear.coefficients)),
        "encoder": model.encoder_pin is not None,
        "settings": summary.settings,
        "search": summary.search["reason"],
        "converged": summary.converged,
        "outcome": summary.outcome,
        "convergence": [point for point in convergence if 0 < point[1] < math.inf],
        "raising": keywords(True),
        "lowering": keywords(False),
        "threshold": threshold,
        "warnings": list(expected.warnings),
        "expected": expected.point and expected.point.summary(),
        "caveat": expected.caveat,
        "why_unknown": expected.reason,
        "validation": model.held_out and _validation(model.held_out, threshold),
    }


def _validation(held_out: HeldOutScores, threshold: float) -> dict[str, Any]:
    scores = held_out.surveyed()
    curve, flagged = scores.curve.thinned(_CURVE_POINTS), held_out.probabilities >= threshold
    negatives = scores.negatives
    return {
        "weighted": held_out.survey is not None,
        "positive_share": scores.positive_share,
        "false_positive_rate": float(negatives[flagged].sum() / (negatives.sum() or 1)),
        "auc": held_out.auc,
        "auc_interval": held_out.auc_interval,
        "roc": [[0, 0], *_points(curve.false_positive_rate, curve.recall)],
        "pr": _points(curve.recall, curve.precision),
        "calibration": _calibration(held_out),
    }


def _calibration(scores: HeldOutScores) -> list[list[float]]:
    """For each tenth of the probabilities in use: their mean, the share of positives, the users."""
    probabilities, users = scores.probabilities, scores.positives + scores.negatives
    bins = np.minimum(probabilities * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    sums = np.array(
        [np.bincount(bins, x) for x in (probabilities * users, scores.positives, users)]
    )
    expected, positives, counts = sums[:, sums[2] > 0]
    return _points(expected / counts, positives / counts, counts)


def _points(*columns: np.ndarray) -> list[list[float]]:
    points: list[list[float]] = np.column_stack(columns).round(4).tolist()
    return points
