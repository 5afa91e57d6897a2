"""WELLSVM (Li, Tsang, Kwok and Zhou, 2013), semi-supervised, on one vector per user.

It looks for the labelling y ∈ {−1, +1}ᴺ of all users with the widest margin. The relaxation is a
mixture Y = Σ μ_t y_t y_tᵀ of labellings, which label generation extends one at a time.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dsymv
from scipy.optimize import Bounds, minimize

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.datasets.dataset import Dataset
from ssmil_spark.evaluation.baselines.geometry import (
    gaussian_kernel,
    kernel_svm,
    mean_squared_distance,
)
from ssmil_spark.evaluation.baselines.tuning import Baseline, Problem, Scorer

_UNLABELLED_COST = 0.1
_RANDOM_STARTS, _ROUNDS, _ALTERNATIONS, _POLISHES = 20, 20, 10, 10
_GAIN = 1.001  # a smaller factor of improvement ends a loop
_LEAST_WEIGHT = 0.01


@dataclass(frozen=True)
class Margin:
    """The minimum J of aᵀ (K ∘ Y + diag(1 / C)) a / 2 on the simplex. Larger J is better."""

    alpha: Floats
    objective: float


class WellSVM:
    """The first `len(known)` examples of `kernel` have the labels `known`, as −1 or +1."""

    def __init__(self, kernel: Floats, known: Floats, cost: float) -> None:
        self._kernel, self._known, self._cost = kernel, known, cost
        self._ridge = np.full(len(kernel), 1 / _UNLABELLED_COST)
        self._ridge[: len(known)] = 1 / cost

    def fit(self, rng: np.random.Generator) -> Floats:
        """The coefficients c of the decision function Σ c_i k(x_i, x)."""
        examples, labelled = np.arange(len(self._kernel)), np.arange(len(self._known))
        if len(labelled) == len(examples):
            return self._solve_one(self._known).alpha * self._known
        starts = (
            self._balance(kernel_svm(self._kernel, self._known, labelled, examples, self._cost)),
            self._balance(self._kernel @ self._generate_labels(rng)),
        )
        solved = [(labels, self._solve_one(labels)) for labels in starts]
        labels, margin = max(solved, key=lambda pair: pair[1].objective)
        for _ in range(_POLISHES):
            polished = self._balance(self._kernel @ (margin.alpha * labels))
            if np.array_equal(polished, labels):
                break
            labels, margin = polished, self._solve_one(polished, margin)
        return margin.alpha * labels

    def _generate_labels(self, rng: np.random.Generator) -> Floats:
        ones = np.ones(len(self._kernel))
        starts = [self._balance(rng.random(len(ones))) for _ in range(_RANDOM_STARTS)]
        climbed = [self._climb(start, ones) for start in starts]
        members = [max(climbed, key=lambda labels: self._alignment(labels, ones))]
        weights, mixed = np.ones(1), self._signed(members[0])
        margin = self._solve(mixed)
        for _ in range(_ROUNDS):
            best = max(members, key=lambda labels: self._alignment(labels, margin.alpha))
            newest = self._climb(best, margin.alpha)
            if self._alignment(newest, margin.alpha) <= _GAIN * self._alignment(best, margin.alpha):
                break
            before = margin.objective
            share, mixed, margin = self._mix_in(newest, mixed, margin)
            members.append(newest)
            weights = np.append(weights * (1 - share), share)
            if margin.objective < _GAIN * before:
                break
        weights[weights <= _LEAST_WEIGHT] = 0
        return np.asarray(margin.alpha * (weights @ np.array(members)))

    def _mix_in(self, labels: Floats, old: Floats, margin: Margin) -> tuple[float, Floats, Margin]:
        """Alternate between the SVM and the new labelling's share of the mixture."""
        step, share, before = self._signed(labels) - old, 0.1, 0.0
        for _ in range(_ALTERNATIONS):
            solved_share, mixed = share, old + share * step
            margin = self._solve(mixed, margin)
            if margin.objective < _GAIN * before:
                break
            before = margin.objective
            new_pull = share * np.sqrt(self._alignment(labels, margin.alpha))
            old_pull = (1 - share) * np.sqrt(margin.alpha @ old @ margin.alpha)
            share = new_pull / (new_pull + old_pull)
        return solved_share, mixed, margin

    def _balance(self, scores: Floats) -> Floats:
        """Known labels stay. The top-scoring others are positive, in the same proportion."""
        guessed = -np.ones(len(scores) - len(self._known))
        positives = int(np.ceil(np.mean(self._known > 0) * len(guessed)))
        guessed[np.argsort(-scores[len(self._known) :], kind="stable")[:positives]] = 1
        return np.concatenate([self._known, guessed])

    def _alignment(self, labels: Floats, alpha: Floats) -> float:
        return float((labels * alpha) @ _times(self._kernel, labels * alpha))

    def _climb(self, labels: Floats, alpha: Floats) -> Floats:
        height = self._alignment(labels, alpha)
        while True:
            candidate = self._balance(alpha * _times(self._kernel, labels * alpha))
            if (higher := self._alignment(candidate, alpha)) <= height:
                return labels
            labels, height = candidate, higher

    def _signed(self, labels: Floats) -> Floats:
        signed = self._kernel * labels
        signed *= labels[:, None]
        return signed

    def _solve_one(self, labels: Floats, start: Margin | None = None) -> Margin:
        return self._solve(self._signed(labels), start)

    def _solve(self, signed: Floats, start: Margin | None = None) -> Margin:
        """Minimise bᵀ M b / 2 − Σ b over b ≥ 0, whose solution is a multiple of the simplex's."""

        def value_and_gradient(b: Floats) -> tuple[float, Floats]:
            product = _times(signed, b) + self._ridge * b
            return b @ product / 2 - b.sum(), product - 1

        first = np.zeros(len(signed)) if start is None else start.alpha / (2 * start.objective)
        b = minimize(
            value_and_gradient,
            first,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(0, np.inf),
            options={"ftol": 1e-7},
        ).x
        return Margin(b / b.sum(), 1 / (2 * b.sum()))


def _times(symmetric: Floats, vector: Floats) -> Floats:
    """Reads half of the matrix, and memory traffic is this method's whole cost."""
    return np.asarray(dsymv(1.0, symmetric.T, vector))


def _pool(data: Dataset, pooling: str) -> Floats:
    if pooling == "max":
        return data.maxima(data.features)
    sums = np.asarray(data.summing() @ data.features)
    return sums if pooling == "sum" else sums / data.sizes[:, None]


def _represent(problem: Problem, pooling: str, sharpness: float) -> Scorer:
    vectors = _pool(problem.data, pooling)
    kernel = gaussian_kernel(vectors, sharpness / mean_squared_distance(vectors[: problem.n_train]))
    labels = problem.data.labels
    unlabelled = np.flatnonzero(np.isnan(labels[: problem.n_train]))

    def score(train: Ints, test: Ints, cost: float) -> Floats:
        examples = np.concatenate([train, unlabelled])
        svm = WellSVM(kernel[np.ix_(examples, examples)], 2 * labels[train] - 1, cost)
        coefficients = svm.fit(np.random.default_rng(problem.seed))
        return np.asarray(kernel[np.ix_(test, examples)] @ coefficients)

    return score


WELLSVM = Baseline(
    _represent,
    {"pooling": ("sum", "mean", "max"), "sharpness": (1, 1 / 4, 4)},
    {"cost": (1, 0.1, 10)},
    standardizes=True,
    uses_unlabelled=True,
)
