"""Seeded, stratified draws of labelled users."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.core.bags import DRAW_BITS
from ssmil_spark.core.hashing import xxhash64
from ssmil_spark.solver.shard import Shard
from ssmil_spark.solver.workers import Request, Workers, total


def stratified_folds(labels: Floats, folds: int, keys: NDArray[np.int64], seed: int) -> Ints:
    """Each user's fold, by their key and so in any order of the users. Labelled users are dealt
    out class by class, and unlabelled ones, whose label is NaN, at random."""
    draws = fold_draws(keys, seed)
    assigned = draws % folds
    for label in (0, 1):
        users = np.flatnonzero(labels == label)
        assigned[users[np.argsort(draws[users])]] = np.arange(len(users)) % folds
    return assigned


def fold_draws(keys: NDArray[np.int64], seed: int) -> NDArray[np.int64]:
    return xxhash64(pa.array(keys), pa.array(np.full(len(keys), seed).astype(np.int32)))


def stratified_sample(labels: Floats, size: int, rng: np.random.Generator) -> Ints:
    """At most `size` labelled users, in order, with both classes in their proportion."""
    negatives, positives = (rng.permutation(np.flatnonzero(labels == label)) for label in (0, 1))
    share = len(positives) / (len(positives) + len(negatives))
    n_positive = min(max(1, round(share * size)), size - 1)
    return np.sort(np.concatenate([negatives[: size - n_positive], positives[:n_positive]]))


def deal_folds(workers: Workers[Shard], folds: int, seed: int) -> None:
    """The search's folds. The driver never sees a user, so it deals out a histogram's bins."""
    counts = total(workers.ask(_CountDraws(seed))).reshape(2, 1 << DRAW_BITS)
    ranks = np.cumsum(counts, axis=1) - counts
    fold_of_draw = folds * ranks // counts.sum(axis=1, keepdims=True)
    workers.prepare(_SetFolds(seed, fold_of_draw.astype(np.int8)))


@dataclass(frozen=True)
class _CountDraws(Request[Shard, Ints]):
    """A histogram, by class, of the labelled users' random draws."""

    seed: int

    def answer(self, shard: Shard) -> Ints:
        counts = np.zeros(2 << DRAW_BITS, dtype=np.int64)
        for bags in shard.given:
            if bags.labelled:
                cells = bags.draws(self.seed) + (bags.labels.astype(int) << DRAW_BITS)
                counts += np.bincount(cells, minlength=len(counts))
        return counts


@dataclass(frozen=True)
class _SetFolds(Request[Shard, None]):
    seed: int
    fold_of_draw: NDArray[Any]

    def answer(self, shard: Shard) -> None:
        shard.fold_rule = self.seed, self.fold_of_draw
        for block in shard.blocks:
            block.folds, block.without_fold = None, {}
