"""How well scores and verdicts match labels, with a weight on each user."""

from dataclasses import dataclass

import numpy as np

from ssmil_spark.core.arrays import Floats, Mask, even_sample


@dataclass(frozen=True)
class Curve:
    """True and false positives at each distinct score, from the top: the ROC and PR curves.

    The counts may have a row for each of several weightings of the users.
    """

    scores: Floats
    true: Floats
    false: Floats

    @classmethod
    def of(cls, labels: Floats, scores: Floats, weights: Floats | None = None) -> Curve:
        order = np.argsort(-scores, kind="stable")
        ends = np.flatnonzero(np.append(scores[order][1:] != scores[order][:-1], True))
        weights = np.ones(len(order)) if weights is None else weights[..., order]
        true = np.cumsum(weights * labels[order], axis=-1)[..., ends]
        return cls(scores[order][ends], true, np.cumsum(weights, axis=-1)[..., ends] - true)

    @property
    def recall(self) -> Floats:
        return ratio(self.true, self.true[..., -1:])

    @property
    def false_positive_rate(self) -> Floats:
        return ratio(self.false, self.false[..., -1:])

    @property
    def precision(self) -> Floats:
        return ratio(self.true, self.true + self.false, 0)

    @property
    def f1(self) -> Floats:
        return ratio(2 * self.true, self.true + self.false + self.true[..., -1:])

    @property
    def auc(self) -> Floats:
        """By trapezoids."""
        heights = self.true - np.diff(self.true, prepend=0) / 2
        area = np.sum(np.diff(self.false, prepend=0) * heights, axis=-1)
        return ratio(area, self.true[..., -1] * self.false[..., -1])

    @property
    def aupr(self) -> Floats:
        """As average precision, which interpolation cannot flatter."""
        area = np.sum(np.diff(self.true, prepend=0) * self.precision, axis=-1)
        return ratio(area, self.true[..., -1])

    def thinned(self, points: int) -> Curve:
        shown = even_sample(len(self.scores), points)
        return Curve(self.scores[shown], self.true[..., shown], self.false[..., shown])


def weighted_metrics(
    labels: Floats, scores: Floats, flagged: Mask, weights: Floats
) -> dict[str, Floats]:
    """The paper's six metrics under each row of `weights`, which is (draws, users)."""
    hits, raised, positives = (weights @ x for x in (labels * flagged, flagged, labels))
    curve = Curve.of(labels, scores, weights)
    return {
        "accuracy": ratio(weights @ (labels == flagged), weights.sum(axis=1)),
        "precision": ratio(hits, raised, 0),
        "recall": ratio(hits, positives),
        "f1": ratio(2 * hits, raised + positives),
        "auc": curve.auc,
        "aupr": curve.aupr,
    }


def ratio(above: Floats, below: Floats, undefined: float = np.nan) -> Floats:
    quotient = np.full(np.shape(above), float(undefined))
    np.divide(above, below, out=quotient, where=below > 0)
    return quotient
