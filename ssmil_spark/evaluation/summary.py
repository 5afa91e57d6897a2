"""The paper's six metrics and the Brier score, as means over folds, with bootstrap intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ssmil_spark.core.arrays import Floats, Ints, Mask
from ssmil_spark.core.metrics import Curve, ratio, weighted_metrics

PAPER_METRICS = ("accuracy", "precision", "recall", "f1", "auc", "aupr")
_DRAWS, _BOOTSTRAP_USERS = 500, 10_000
_CURVE_POINTS = 200
_MESSAGE_BANDS = ((1, 1), (2, 4), (5, 9), (10, 29), (30, 99), (100, None))


@dataclass(frozen=True)
class HeldOut:
    """What one method said of the users of one fold."""

    users: Ints  # places in the evaluation's list of labelled users
    scores: Floats
    flagged: Mask
    probabilities: Floats | None = None  # an SVM has none
    evidence: Floats | None = None  # the label of each user's top message, NaN if it has none
    settings: dict[str, Any] = field(default_factory=dict)

    def where(self, kept: Mask) -> Self:
        probabilities = None if self.probabilities is None else self.probabilities[kept]
        return type(self)(self.users[kept], self.scores[kept], self.flagged[kept], probabilities)


def area_under_roc(labels: Floats, scores: Floats) -> float:
    return float(Curve.of(labels, scores).auc)


def fold_metrics(labels: Floats, fold: HeldOut) -> dict[str, float]:
    """`labels` covers all users. A metric that needs an absent class is NaN."""
    weighted = _weighted_metrics(labels, fold, np.ones((1, len(fold.users))))
    return {name: float(values[0]) for name, values in weighted.items()}


def summarize(labels: Floats, sizes: Ints, folds: Sequence[HeldOut]) -> dict[str, Any]:
    """Everything that metrics.json says of one method. `sizes` are the users' message counts."""
    by_fold = [fold_metrics(labels, fold) for fold in folds]
    means = {name: float(np.mean([fold[name] for fold in by_fold])) for name in by_fold[0]}
    pooled = _pooled(folds)
    return {
        **means,
        "intervals": _intervals(labels, folds, means),
        "by_fold": [
            {**metrics, "settings": fold.settings}
            for metrics, fold in zip(by_fold, folds, strict=True)
        ],
        "by_messages": _by_messages(labels, sizes, pooled),
        **_curves(labels[pooled.users], pooled.scores),
    }


def evidence_hit_rate(folds: Sequence[HeldOut], eligible: Mask) -> float | None:
    """The share of the `eligible` users whose top message is a positive one."""
    hits = [fold.evidence[eligible[fold.users]] == 1 for fold in folds if fold.evidence is not None]
    return float(np.concatenate(hits).mean()) if hits else None


def best_f1_threshold(labels: Floats, scores: Floats) -> float:
    """The lowest score to flag."""
    curve = Curve.of(labels, scores)
    return float(curve.scores[curve.f1.argmax()])


def _weighted_metrics(labels: Floats, fold: HeldOut, weights: Floats) -> dict[str, Floats]:
    """Each metric under each row of `weights`, (draws, the fold's users)."""
    truth = labels[fold.users]
    metrics = weighted_metrics(truth, fold.scores, fold.flagged, weights)
    if fold.probabilities is not None:
        metrics["brier"] = ratio(weights @ (fold.probabilities - truth) ** 2, weights.sum(axis=1))
    return metrics


def _intervals(
    labels: Floats, folds: Sequence[HeldOut], means: dict[str, float]
) -> dict[str, list[float]]:
    """95%, from redrawing the users. A user has one weight in all repeats: they add no data."""
    rng = np.random.default_rng(0)
    # On much data, redraw a sample, and shrink the spread by the root of its share.
    size = min(len(labels), max(_BOOTSTRAP_USERS, int(500 / min(labels.mean(), 1 - labels.mean()))))
    place = rng.permutation(len(labels))
    sampled = [fold.where(place[fold.users] < size) for fold in folds]
    draws: dict[str, list[Floats]] = {name: [] for name in means}
    batch = max(1, min(_DRAWS, _DRAWS * _BOOTSTRAP_USERS // size))
    for _ in range(_DRAWS // batch):
        # Exponential weights are the Bayesian bootstrap: no draw loses a small fold's positives.
        weights = rng.standard_exponential((batch, size))
        by_fold = [_weighted_metrics(labels, f, weights[:, place[f.users]]) for f in sampled]
        for name in means:
            draws[name].append(np.mean([fold[name] for fold in by_fold], axis=0))
    intervals = {}
    for name, mean in means.items():
        low, middle, high = np.quantile(np.concatenate(draws[name]), [0.025, 0.5, 0.975])
        spread = np.array([low - middle, high - middle]) * np.sqrt(size / len(labels))
        intervals[name] = np.clip(mean + spread, 0, 1).tolist()
    return intervals


def _pooled(folds: Sequence[HeldOut]) -> HeldOut:
    probabilities = [fold.probabilities for fold in folds if fold.probabilities is not None]
    return HeldOut(
        np.concatenate([fold.users for fold in folds]),
        np.concatenate([fold.scores for fold in folds]),
        np.concatenate([fold.flagged for fold in folds]),
        np.concatenate(probabilities) if probabilities else None,
    )


def _by_messages(labels: Floats, sizes: Ints, pooled: HeldOut) -> list[dict[str, Any]]:
    bands = []
    for fewest, most in _MESSAGE_BANDS:
        inside = (sizes >= fewest) & (sizes <= (most or np.inf))
        if inside.any():
            metrics = fold_metrics(labels, pooled.where(inside[pooled.users]))
            bands.append(
                {
                    "min_messages": fewest,
                    "max_messages": most,
                    "users": int(inside.sum()),
                    "positives": int(labels[inside].sum()),
                    **{name: None if np.isnan(value) else value for name, value in metrics.items()},
                }
            )
    return bands


def _curves(labels: Floats, scores: Floats) -> dict[str, dict[str, list[float]]]:
    curve = Curve.of(labels, scores).thinned(_CURVE_POINTS)
    recall = curve.recall.tolist()
    return {
        "roc": {
            "false_positive_rate": [0.0, *curve.false_positive_rate.tolist()],
            "true_positive_rate": [0.0, *recall],
        },
        "pr": {
            "recall": recall,
            "precision": curve.precision.tolist(),
            "threshold": curve.scores.tolist(),
        },
    }
