"""Distances, codebooks and the kernel SVM of the baselines."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.svm import SVC

from ssmil_spark.core.arrays import Floats, Ints


def distinct_rows(rows: Floats) -> tuple[Floats, Ints]:
    """The distinct rows in order of first appearance, and each row's place among them."""
    places: dict[bytes, int] = {}
    place = np.array([places.setdefault(row.tobytes(), len(places)) for row in rows])
    return rows[np.unique(place, return_index=True)[1]], place


def squared_distances(rows: Floats) -> Floats:
    norms = np.einsum("ij,ij->i", rows, rows)
    distances: Floats = rows @ rows.T
    distances *= -2
    distances += norms
    distances += norms[:, None]
    np.maximum(distances, 0, out=distances)
    return distances


def gaussian_kernel(rows: Floats, gamma: float) -> Floats:
    kernel = squared_distances(rows)
    kernel *= -gamma
    return np.exp(kernel, out=kernel)


def mean_squared_distance(rows: Floats) -> float:
    """Over all pairs of rows; 1 where they are all equal, since it serves as a scale."""
    return float(2 * rows.var(axis=0).sum()) or 1.0


class Codebooks:
    """k-means on the first `n_training` rows, for any k. Equal rows are handled once."""

    def __init__(self, rows: Floats, n_training: int, seed: int) -> None:
        distinct, self._place = distinct_rows(rows)
        self._rows = distinct.astype(np.float32)
        self._counts = np.bincount(self._place[:n_training])
        self._seed = seed

    def assign(self, groups: int) -> tuple[Floats, Ints]:
        """The centres, and each row's nearest one."""
        training = self._rows[: len(self._counts)]
        means = KMeans(min(groups, len(training)), random_state=self._seed)
        means.fit(training, sample_weight=self._counts)
        return means.cluster_centers_, means.predict(self._rows)[self._place]


def kernel_svm(kernel: Floats, labels: Floats, train: Ints, test: Ints, cost: float) -> Floats:
    """The decision values of `test`, from an SVM fitted to `train`."""
    svm = SVC(C=cost, kernel="precomputed").fit(kernel[np.ix_(train, train)], labels[train])
    return np.asarray(svm.decision_function(kernel[np.ix_(test, train)]))
