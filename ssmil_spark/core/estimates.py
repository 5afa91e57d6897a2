"""Precision, recall and missed cases with intervals, from users who each stand for several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv, gammaincinv

from ssmil_spark.core.arrays import Floats, Mask
from ssmil_spark.core.metrics import ratio

type Interval = tuple[float, float]
_TAILS = np.array([0.025, 0.975])


@dataclass(frozen=True)
class Estimate:
    """A figure is None where no user bears on it. The intervals are of 95%."""

    precision: float | None
    precision_interval: Interval | None
    recall: float | None
    recall_interval: Interval | None
    missed: float  # positive users who are not flagged
    missed_interval: Interval
    verdicts: int  # the labelled users that the figures rest on
    flagged_verdicts: int

    def widened_to(self, others: Sequence[Estimate]) -> Estimate:
        """With intervals of precision and recall that hold those of the others."""

        def around_all(intervals: list[Interval | None]) -> Interval | None:
            ends = [end for interval in intervals if interval for end in interval]
            return intervals[0] and (min(ends), max(ends))

        return replace(
            self,
            precision_interval=around_all([own.precision_interval for own in (self, *others)]),
            recall_interval=around_all([own.recall_interval for own in (self, *others)]),
        )

    def __str__(self) -> str:
        figures = (
            ("precision", self.precision, self.precision_interval),
            ("recall", self.recall, self.recall_interval),
        )
        return " and ".join(
            f"{name} {value:.2f} ({interval[0]:.2f} to {interval[1]:.2f})"
            if interval
            else f"{name} unknown"
            for name, value, interval in figures
        )


@dataclass(frozen=True)
class Outcomes:
    """Sums over labelled users. Each array is indexed by [flagged, positive].

    Each of the four totals is given a gamma distribution with its own variance, as Fay and Feuer
    (1997) do for weighted counts. With equal weights the intervals are Jeffreys's.
    """

    weights: Floats
    squares: Floats  # of the weights
    users: Floats

    @classmethod
    def of(cls, flagged: Mask, labels: Floats, weights: Floats) -> Outcomes:
        cells = 2 * flagged + labels.astype(int)
        terms = weights, weights**2, weights > 0
        return cls(*(np.bincount(cells, own, 4).reshape(2, 2) for own in terms))

    @property
    def positive_share(self) -> float:
        return float(self.weights[:, 1].sum() / self.weights.sum())

    def at_prevalence(self, share: float) -> Outcomes:
        factors = ratio(
            np.array([1 - share, share]) * self.weights.sum(), self.weights.sum(axis=0), 1
        )
        return replace(self, weights=self.weights * factors, squares=self.squares * factors**2)

    def estimate(self, flagged_users: float = np.inf) -> Estimate:
        """For a finite number of new `flagged_users`, chance among those widens the intervals."""
        shapes, scales = self._gammas()
        (_, missed), (false, true) = self.weights
        positives = flagged_users * (true + missed) / (true + false) if true else np.inf

        def share(rest: tuple[int, int], among: float) -> tuple[float | None, Interval | None]:
            if not true + self.weights[rest]:
                return None, None
            value = float(true / (true + self.weights[rest]))
            pair = shapes[1, 1], shapes[rest]
            drawn = betaincinv(*np.divide(pair, 1 + sum(pair) / among), _TAILS)
            ends = drawn * scales[1, 1] / (drawn * scales[1, 1] + (1 - drawn) * scales[rest])
            return value, _around(value, ends)

        ends = gammaincinv(shapes[0, 1], _TAILS) * scales[0, 1] * self.users[0].any()
        return Estimate(
            *share((1, 0), flagged_users),
            *share((0, 1), positives),
            float(missed),
            _around(float(missed), ends),
            int(self.users.sum()),
            int(self.users[1].sum()),
        )

    def flagged_share_interval(self) -> Interval:
        """From the two sides' totals, as the precision is from its two."""
        sums = (
            np.array([[0, 0], own.sum(axis=1)]) for own in (self.weights, self.squares, self.users)
        )
        return Outcomes(*sums).estimate().precision_interval or (0.0, 1.0)

    def _gammas(self) -> tuple[Floats, Floats]:
        """Shapes and scales. Half a user of its side's typical weight joins each total, since
        finding nobody among a few does not show that there is nobody."""
        typical = ratio(self.squares.sum(axis=1), self.weights.sum(axis=1), 1)[:, None]
        means, variances = self.weights + typical / 2, self.squares + typical**2 / 2
        return means**2 / variances, variances / means


def _around(value: float, ends: Floats) -> Interval:
    return min(float(ends[0]), value), max(float(ends[1]), value)
