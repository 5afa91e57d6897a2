"""Seeded, stratified draws of labelled users."""

import numpy as np

from ssmil_spark.solver.arrays import Floats, Ints


def stratified_folds(labels: Floats, folds: int, rng: np.random.Generator) -> Ints:
    """Each user's fold, or −1 for an unlabelled user."""
    dealt = np.concatenate(_shuffled_classes(labels, rng))
    assigned = np.full(len(labels), -1)
    assigned[dealt] = np.arange(len(dealt)) % folds
    return assigned


def stratified_sample(labels: Floats, size: int, rng: np.random.Generator) -> Ints:
    """At most `size` labelled users, in order, with both classes in their proportion."""
    negatives, positives = _shuffled_classes(labels, rng)
    share = len(positives) / (len(positives) + len(negatives))
    n_positive = min(max(1, round(share * size)), size - 1)
    return np.sort(np.concatenate([negatives[: size - n_positive], positives[:n_positive]]))


def _shuffled_classes(labels: Floats, rng: np.random.Generator) -> list[Ints]:
    return [rng.permutation(np.flatnonzero(labels == label)) for label in (0, 1)]
