"""The users that a worker holds: as they were given, and in the form that a fit works on."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ssmil_spark.solver import features as matrices
from ssmil_spark.solver.arrays import Floats, Ints, mix
from ssmil_spark.solver.bags import Bags
from ssmil_spark.solver.features import Features, Keep, in_memory
from ssmil_spark.solver.splitting import Splitting
from ssmil_spark.solver.workers import Message


class Block:
    """Users in their working form, with what one request leaves for the next."""

    def __init__(self, bags: Bags, keep: Keep) -> None:
        self.bags, self._keep = replace(bags, features=bags.features.kept(keep)), keep
        self.folds: Ints | None = None
        self.guessed: Block | None = None
        self.splitting: Splitting | None = None
        self._narrowed: tuple[Ints, Features] | None = None

    def over(self, columns: Ints | None) -> Features:
        """The features of a working set, which ends with the intercept. Passes repeat a set, so
        the latest is kept, and they cost in proportion to its non-zeros."""
        features = self.bags.features
        if columns is None or len(columns) > features.width:
            return features
        if self._narrowed is None or not np.array_equal(columns, self._narrowed[0]):
            self._narrowed = None  # to free its memory first
            self._narrowed = columns, features.narrowed(columns[:-1]).kept(self._keep)
        return self._narrowed[1]


class Holding:
    def __init__(self, blocks: Iterable[Bags], width: int, keep: Keep = in_memory) -> None:
        self._width = self._given_width = width
        self._keep = keep
        self._blocks = [Block(bags, keep) for block in blocks for bags in block.by_labelling()]
        self._given = [block.bags for block in self._blocks]

    def census(self) -> Message:
        """Users and messages by label, and each column's non-zeros."""
        users, messages = np.zeros(3), np.zeros(3)
        nonzeros = np.zeros(self._given_width, dtype=np.int64)
        for bags in self._given:
            users += np.bincount(bags.labels, minlength=3)
            messages += np.bincount(bags.labels, bags.users.sizes, minlength=3)
            nonzeros += np.concatenate(
                [matrices.nonzeros_by_column(part) for part in bags.features.parts]
            )
        return {"users": users, "messages": messages, "nonzeros": nonzeros}

    def value_kinds(self) -> Message:
        """How many blocks hold something other than counts, and other than 0 and 1."""
        values = [matrices.entries(bags.features.parts[0]) for bags in self._given]
        return {
            "not_counts": sum(bool((v != np.abs(np.rint(v))).any()) for v in values),
            "not_binary": sum(bool((v != v * v).any()) for v in values),
        }

    def extremes(self, columns: Ints) -> Message:
        """The least and the greatest value of each of these columns, which hold no zero."""
        lowest, highest = np.full(len(columns), np.inf), np.full(len(columns), -np.inf)
        for bags in self._given:
            values = bags.features.columns(columns)
            lowest = np.minimum(lowest, values.min(axis=0))
            highest = np.maximum(highest, values.max(axis=0))
        return {"lowest": lowest, "highest": highest}

    def weigh(
        self, weighting: str, idf: Floats, offsets: Floats, size_term: bool, shares: Floats
    ) -> Message:
        """From now on, work on these shares of labelled and unlabelled users, in this form."""
        self._width = self._given_width + size_term
        self._blocks = []
        for bags in self._given:
            share = shares[0 if bags.labelled else 1]
            sampled = (mix(~bags.keys) >> np.uint64(11)) < share * 2.0**53
            if not sampled.any():
                continue
            sample = bags.select(sampled)
            counts, *others = sample.features.parts
            parts = matrices.weighted(counts, weighting, idf), *others
            shifted = list(map(matrices.shifted, parts, bags.features.split(offsets)))
            if size_term:
                shifted.append(sample.users.spread(np.log(sample.users.sizes))[:, None])
            self._blocks.append(
                Block(replace(sample, features=Features(tuple(shifted))), self._keep)
            )
        return {}

    def moments(self) -> Message:
        """Σ x and Σ x² per column."""
        sums = np.zeros((2, self._width + 1))
        for block in self._blocks:
            block.bags.features.add_moments(sums, np.ones(block.bags.users.total))
        return {"first": sums[0], "second": sums[1]}

    def _expand(self, values: Floats, columns: Ints | None) -> Floats:
        if columns is None:
            return values
        theta = np.zeros(self._width + 1)
        theta[columns] = values
        return theta

    def _weighted_blocks(self, nu: float) -> Iterator[tuple[Block, float]]:
        for block in self._blocks:
            if block.bags.labelled or nu > 0:
                yield block, 1.0 if block.bags.labelled else nu
