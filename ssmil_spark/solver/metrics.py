"""How well scores and verdicts match labels, with a weight on each user."""

import numpy as np

from ssmil_spark.solver.arrays import Floats, Mask


def counts_above(labels: Floats, scores: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """True and false positives, (draws, thresholds), at each distinct score from the top."""
    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(np.append(scores[order][1:] != scores[order][:-1], True))
    weights = weights[:, order]
    true = np.cumsum(weights * labels[order], axis=1)[:, ends]
    return true, np.cumsum(weights, axis=1)[:, ends] - true, scores[order][ends]


def areas(labels: Floats, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """AUC by trapezoids, and AUPR as average precision, which interpolation cannot flatter."""
    true, false, _ = counts_above(labels, scores, weights)
    new_true, new_false = np.diff(true, prepend=0), np.diff(false, prepend=0)
    auc = ratio(np.sum(new_false * (true - new_true / 2), axis=1), true[:, -1] * false[:, -1])
    aupr = ratio(np.sum(new_true * ratio(true, true + false, 0), axis=1), true[:, -1])
    return auc, aupr


def weighted_metrics(
    labels: Floats, scores: Floats, flagged: Mask, weights: Floats
) -> dict[str, Floats]:
    """The paper's six metrics under each row of `weights`, which is (draws, users)."""
    hits, raised, positives = (weights @ x for x in (labels * flagged, flagged, labels))
    auc, aupr = areas(labels, scores, weights)
    return {
        "accuracy": ratio(weights @ (labels == flagged), weights.sum(axis=1)),
        "precision": ratio(hits, raised, 0),
        "recall": ratio(hits, positives),
        "f1": ratio(2 * hits, raised + positives),
        "auc": auc,
        "aupr": aupr,
    }


def ratio(above: Floats, below: Floats, undefined: float = np.nan) -> Floats:
    quotient = np.full(above.shape, float(undefined))
    np.divide(above, below, out=quotient, where=below > 0)
    return quotient
