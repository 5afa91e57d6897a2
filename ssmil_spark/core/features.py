"""The message-by-column matrix X, and the weightings of keyword counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ssmil_spark.core.arrays import Floats, Ints

# A SciPy CSR array (or, once narrowed, CSC) or a two-dimensional NumPy array.
type Matrix = Any
# Gives an array to hold on to: the same one, or a copy on disk.
Keep = Callable[[NDArray[Any]], NDArray[Any]]

# The groups of features. Features that a user gives stand where the keywords do.
KEYWORDS, EMBEDDING, SIZE_TERM = "keywords", "embedding", "size term"
WEIGHTINGS = ("counts", "presence", "tfidf", "pivoted")
_BISECTIONS = 20


def in_memory(array: NDArray[Any]) -> NDArray[Any]:
    return array


def kept(matrix: Matrix, keep: Keep) -> Matrix:
    if not sparse.issparse(matrix):
        return keep(matrix)
    arrays = keep(matrix.data), keep(matrix.indices), keep(matrix.indptr)
    return type(matrix)(arrays, shape=matrix.shape)


def compact(matrix: Matrix) -> Matrix:
    """The faster form of a matrix: dense where more than half of it is non-zero."""
    is_sparse = sparse.issparse(matrix)
    filled = matrix.nnz if is_sparse else np.count_nonzero(matrix)
    if 2 * filled > matrix.shape[0] * matrix.shape[1]:
        return matrix.toarray() if is_sparse else matrix
    return sparse.csr_array(matrix)


def with_values(pattern: Matrix, values: NDArray[Any]) -> Matrix:
    return type(pattern)((values, pattern.indices, pattern.indptr), shape=pattern.shape)


def entries(matrix: Matrix) -> Floats:
    values: Floats = matrix.data if sparse.issparse(matrix) else matrix
    return values


def squared(matrix: Matrix) -> Matrix:
    return with_values(matrix, matrix.data**2) if sparse.issparse(matrix) else matrix**2


def nonzeros_by_column(matrix: Matrix) -> Ints:
    if sparse.issparse(matrix):
        return np.bincount(matrix.indices, minlength=matrix.shape[1])
    return np.asarray(np.count_nonzero(matrix, axis=0))


def inverse_frequencies(nonzeros: Ints, messages: int) -> Floats:
    """Smoothed idf, scaled so that a typical message has length 1 before it is normalised."""
    idf = np.log((1 + messages) / (1 + nonzeros)) + 1
    return np.asarray(idf / (np.log(2) * np.sqrt(max(nonzeros @ idf**2, 1) / messages)))


def message_shares(idf: Floats, messages: int) -> Floats:
    """The share of messages that held each column: the inverse of `inverse_frequencies`."""
    # Its scale is the one at which a typical message has length 1, and length rises with it.
    low, high = 0.0, float(idf.min())
    for _ in range(_BISECTIONS):
        scale = (low + high) / 2
        shares = np.maximum((1 + messages) * np.exp(1 - idf / scale) - 1, 0) / messages
        low, high = (low, scale) if shares @ (np.log(2) * idf) ** 2 > 1 else (scale, high)
    return np.asarray(shares)


def weighted(counts: Matrix, weighting: str, idf: Floats) -> Matrix:
    """Counts as they are, as 0/1, or as log(1 + count) × idf.

    "tfidf" scales each message to length 1. "pivoted" goes part of the way, so that the one word
    of a short message does not outweigh everything else.
    """
    if weighting == "counts":
        return counts
    counts = sparse.csr_array(counts)
    if weighting == "presence":
        return with_values(counts, np.ones(counts.nnz))
    # Logarithms are slow, and most counts are 1.
    values, others = np.full(counts.nnz, np.log1p(1)), np.flatnonzero(counts.data != 1)
    values[others] = np.copysign(np.log1p(np.abs(counts.data[others])), counts.data[others])
    values *= idf.take(counts.indices)
    squares = with_values(counts, values**2) @ np.ones(counts.shape[1])
    lengths = np.sqrt(squares if weighting == "tfidf" else (squares + 1) / 2)
    return with_values(counts, values / np.repeat(lengths, np.diff(counts.indptr)))


def _shifted(matrix: Matrix, offsets: Floats) -> Matrix:
    """Subtract `offsets`, which may be non-zero only in columns that hold no zero."""
    if not offsets.any():
        return matrix
    if sparse.issparse(matrix):
        return with_values(matrix, matrix.data - offsets[matrix.indices])
    return matrix - offsets


def stretches(widths: dict[str, int]) -> dict[str, slice]:
    """Where each group's columns lie when the groups stand side by side."""
    bounds = pairwise(accumulate(widths.values(), initial=0))
    return {name: slice(*ends) for name, ends in zip(widths, bounds, strict=True)}


@dataclass(frozen=True)
class Features:
    """X as named groups of columns, side by side.

    A vector θ over its columns is β followed by the intercept β0.
    """

    groups: dict[str, Matrix]

    @classmethod
    def stacked(cls, blocks: Sequence[Features]) -> Features:
        """One's rows after another's."""

        def rows(matrices: list[Matrix]) -> Matrix:
            if not any(map(sparse.issparse, matrices)):
                return np.vstack(matrices)
            return sparse.vstack(list(map(sparse.csr_array, matrices)), format="csr")

        return cls({name: rows([own.groups[name] for own in blocks]) for name in blocks[0].groups})

    @property
    def entries(self) -> int:
        return sum(entries(matrix).size for matrix in self.groups.values())

    @property
    def widths(self) -> dict[str, int]:
        return {name: matrix.shape[1] for name, matrix in self.groups.items()}

    @cached_property
    def width(self) -> int:
        return sum(self.widths.values())

    @cached_property
    def _transposed(self) -> list[Matrix]:
        return [matrix.T for matrix in self.groups.values()]

    @cached_property
    def _stretches(self) -> dict[str, slice]:
        return stretches(self.widths)

    def split(self, vector: NDArray[Any]) -> list[NDArray[Any]]:
        """The stretch of `vector` that belongs to each group."""
        return [vector[stretch] for stretch in self._stretches.values()]

    def weighted(self, weighting: str, idf: Floats) -> Features:
        return Features(self.groups | {KEYWORDS: weighted(self.groups[KEYWORDS], weighting, idf)})

    def shifted(self, offsets: Floats) -> Features:
        return Features(
            {name: _shifted(self.groups[name], offsets[at]) for name, at in self._stretches.items()}
        )

    def scores(self, theta: Floats) -> Floats:
        """Xβ + β0."""
        first, *others = (
            part.dot(beta)
            for part, beta in zip(self.groups.values(), self.split(theta), strict=True)
        )
        first += sum(others, theta[-1])
        return np.asarray(first)

    def add_totals(self, sums: Floats, weights: Floats) -> None:
        """Add Xᵀ weights to `sums`, and Σ weights to its last entry, the intercept's."""
        for part, own in zip(self._transposed, self.split(sums), strict=True):
            own += part.dot(weights)
        sums[-1] += weights.sum()

    def add_moments(self, sums: Floats, weights: Floats) -> None:
        """Likewise for x and x², to the two rows of `sums`."""
        self.add_totals(sums[0], weights)
        self.map(squared).add_totals(sums[1], weights)

    def map(self, change: Callable[[Matrix], Matrix]) -> Features:
        return Features({name: change(matrix) for name, matrix in self.groups.items()})

    def kept(self, keep: Keep) -> Features:
        return self.map(lambda part: kept(part, keep))

    def narrowed(self, chosen: Ints) -> Features:
        """Only the chosen columns, which are in ascending order."""
        groups = {}
        for name, stretch in self._stretches.items():
            part = self.groups[name]
            own = chosen[(chosen >= stretch.start) & (chosen < stretch.stop)] - stretch.start
            narrow = part if len(own) == part.shape[1] else part[:, own]
            # CSR pays for every row, even an empty one.
            by_column = sparse.issparse(narrow) and narrow.nnz < 2 * narrow.shape[0]
            groups[name] = narrow.tocsc() if by_column else narrow
        return Features(groups)

    def columns(self, chosen: Ints) -> Matrix:
        """The same, as one matrix."""
        parts = list(self.narrowed(chosen).groups.values())
        pieces = [part for part in parts if part.shape[1]] or [parts[0]]
        if len(pieces) == 1:
            return compact(pieces[0])
        return compact(sparse.hstack(list(map(sparse.csr_array, pieces)), format="csr"))
