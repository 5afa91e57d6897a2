"""Array types, and arithmetic on runs of neighbouring entries (a user's messages)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]


def mix(values: Hashes) -> Hashes:
    """Scramble 64-bit integers one to one, with the SplitMix64 finaliser."""
    values = values ^ (values >> np.uint64(30))
    values *= np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(27)
    values *= np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    return values


def even_bounds(ascending: Hashes, parts: int) -> list[int]:
    """Where equal stretches of the range of hashes begin and end. Each holds about as many."""
    cuts = np.arange(1, parts, dtype=np.uint64) * np.uint64((2**64 - 1) // parts)
    return [0, *np.searchsorted(ascending, cuts), len(ascending)]


def even_sample(length: int, most: int) -> Ints:
    """At most so many evenly spaced positions, the first and the last among them."""
    return np.unique(np.linspace(0, length - 1, min(length, most)).round().astype(int))


def repeated_values(values: Hashes) -> Hashes:
    """In ascending order, each once for every time that it comes again."""
    ordered = np.sort(values)
    repeats: Hashes = ordered[1:][ordered[1:] == ordered[:-1]]
    return repeats


def run_starts(values: NDArray[Any]) -> Ints:
    """Where each run of equal neighbours begins."""
    return np.flatnonzero(np.concatenate([[len(values) > 0], values[1:] != values[:-1]]))


def offsets_of(sizes: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """`arange(start, start + size)` for every pair, end to end."""
    offsets = offsets_of(sizes)
    places = np.repeat(starts - offsets[:-1], sizes)
    places += np.arange(offsets[-1])
    return places


class Runs:
    """A split of a vector into non-empty runs."""

    def __init__(self, sizes: Ints) -> None:
        self.sizes = sizes
        offsets = offsets_of(sizes)
        self.starts = offsets[:-1]
        self.total = int(offsets[-1])
        self.all_single = self.total == len(sizes)

    @classmethod
    def of(cls, values: NDArray[Any]) -> Runs:
        """The runs of equal neighbours."""
        return cls(np.diff(run_starts(values), append=len(values)))

    @classmethod
    def singles(cls, count: int) -> Runs:
        return cls(np.ones(count, dtype=int))

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def places(self) -> Ints:
        """Each entry's place in its run."""
        return ranges(np.zeros(len(self), dtype=int), self.sizes)

    def max(self, values: Floats) -> Floats:
        return values if self.all_single else np.maximum.reduceat(values, self.starts)

    def any(self, mask: Mask) -> Mask:
        return mask if self.all_single else np.logical_or.reduceat(mask, self.starts)

    def sum(self, values: Floats) -> Floats:
        return values if self.all_single else np.add.reduceat(values, self.starts)

    def spread(self, per_run: NDArray[Any]) -> NDArray[Any]:
        return per_run if self.all_single else np.repeat(per_run, self.sizes)

    def owners(self, positions: Ints) -> Ints:
        """The run that holds each of these entries."""
        return np.searchsorted(self.starts, positions, side="right") - 1

    def distinct(self, values: Hashes) -> tuple[Ints, Runs]:
        """One position for each value of each run, and the runs of those. Their order within a
        run is random, and depends on the values alone."""
        bits = np.uint64(len(self).bit_length())
        owners = self.spread(np.arange(len(self), dtype=np.uint64))
        marks = owners << (np.uint64(64) - bits) | mix(values) >> bits
        order = np.argsort(marks)
        firsts = run_starts(marks[order])
        return order[firsts], Runs.of(owners[firsts])

    def scaled(self, shares: Floats, per_run: Floats) -> Floats:
        """Each run's number times its entries' `shares`. A run of one has the share 1."""
        if self.all_single:
            return per_run
        spread = self.spread(per_run)
        spread *= shares
        return spread

    def argmax(self, values: Floats) -> Ints:
        """The position in `values` of each run's first largest entry."""
        tops = np.flatnonzero(values == self.spread(self.max(values)))
        return tops[np.searchsorted(tops, self.starts)]
