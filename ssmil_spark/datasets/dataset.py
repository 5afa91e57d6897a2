"""A data set that fits one machine: its messages as rows, grouped by user."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ssmil_spark.core.arrays import Floats, Ints, Runs, mix, offsets_of, ranges
from ssmil_spark.core.bags import UNLABELLED, Bags
from ssmil_spark.core.features import KEYWORDS, Features, Matrix, compact


@dataclass(frozen=True)
class Dataset:
    """User `u` owns the rows `offsets[u]:offsets[u + 1]`, and has at least one."""

    features: Matrix  # (messages, width)
    offsets: Ints  # (users + 1,)
    labels: Floats  # (users,): 0, 1, or NaN for an unlabelled user
    texts: NDArray[np.object_] | None = None  # (messages,)
    embeddings: Matrix | None = None  # (messages, dimensions)

    @classmethod
    def from_sizes(cls, features: Matrix, sizes: Ints, labels: Floats) -> Self:
        return cls(features, offsets_of(sizes), labels)

    @property
    def n_users(self) -> int:
        return len(self.labels)

    @property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def owners(self) -> Ints:
        """The user of each row."""
        return np.repeat(np.arange(self.n_users), self.sizes)

    @property
    def keys(self) -> NDArray[np.int64]:
        """Users have no ids here, so their places stand in for folds and samples."""
        return mix(np.arange(1, self.n_users + 1, dtype=np.uint64)).view(np.int64)

    @property
    def labelled(self) -> Ints:
        return np.flatnonzero(~np.isnan(self.labels))

    @property
    def unlabelled(self) -> Ints:
        return np.flatnonzero(np.isnan(self.labels))

    @property
    def holds_keywords(self) -> bool:
        """Whether the features look like keyword counts or weights, not like measurements."""
        return bool(sparse.issparse(self.features) and self.features.data.min(initial=0) >= 0)

    def as_bags(self) -> Bags:
        labels = np.nan_to_num(self.labels, nan=UNLABELLED).astype(np.int8)
        features = Features({KEYWORDS: compact(self.features)})
        return Bags(features, Runs(self.sizes), labels, self.keys.view(np.uint64))

    def rows_of(self, users: Ints) -> Ints:
        return ranges(self.offsets[users], self.sizes[users])

    def take(self, users: Ints) -> Self:
        rows, offsets = self.rows_of(users), offsets_of(self.sizes[users])
        extras = (None if own is None else own[rows] for own in (self.texts, self.embeddings))
        return type(self)(self.features[rows], offsets, self.labels[users], *extras)

    def keeping_labels(self, users: Ints) -> Self:
        """The same messages, with every other user unlabelled."""
        labels = np.full(self.n_users, np.nan)
        labels[users] = self.labels[users]
        return replace(self, labels=labels)

    def summing(self, weights: Floats | None = None) -> Matrix:
        """The (users, messages) matrix that adds up each user's rows, with these weights."""
        rows = self.offsets[-1]
        entries = np.ones(rows) if weights is None else weights
        return sparse.csr_array((entries, np.arange(rows), self.offsets), (self.n_users, rows))

    def maxima(self, values: Floats) -> Floats:
        """The largest of each user's values."""
        return Runs(self.sizes).max(values)

    def argmaxima(self, values: Floats) -> Ints:
        """The first row that has each user's largest value."""
        return Runs(self.sizes).argmax(values)


def dense(matrix: Matrix) -> Floats:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)
