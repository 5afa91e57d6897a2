"""miGraph (Zhou, Sun and Li, 2009): an SVM on a kernel between users' graphs of messages."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.core.features import Matrix
from ssmil_spark.datasets.dataset import Dataset
from ssmil_spark.evaluation.baselines.geometry import (
    distinct_rows,
    kernel_svm,
    mean_squared_distance,
    squared_distances,
)
from ssmil_spark.evaluation.baselines.tuning import Baseline, Problem, Scorer

_BLOCK_ROWS = 256


def graph_kernel(data: Dataset, gamma: float) -> Floats:
    """K = P k Pᵀ, where k = exp(−γ ‖x − x′‖²) and row u of P holds user u's message weights."""
    rows, place = distinct_rows(data.features)
    weights = sparse.csr_array((np.ones(len(place)), (data.owners, place)))
    for start, end in pairwise(weights.indptr):
        own = slice(start, end)
        weights.data[own] = _clique_weights(rows[weights.indices[own]], weights.data[own], gamma)
    return _pooled_gaussian(rows, weights.tocsc().astype(np.float32), gamma)


def _clique_weights(rows: Floats, counts: Floats, gamma: float) -> Floats:
    """A message weighs 1 / its links, so a clump of near-duplicates counts about once."""
    distances = -np.expm1(-gamma * squared_distances(rows))
    linked = distances < counts @ distances @ counts / counts.sum() ** 2
    np.fill_diagonal(linked, True)
    weights = counts / (linked @ counts)
    return np.asarray(weights / weights.sum())


def _pooled_gaussian(rows: Floats, weights: Matrix, gamma: float) -> Floats:
    """Adds up the blocks of k on and below its diagonal, so k is never held whole."""
    # Two more columns let one product give the whole exponent.
    norms, ones = -gamma * np.einsum("ij,ij->i", rows, rows), np.ones(len(rows))
    left = np.column_stack([2 * gamma * rows, norms, ones]).astype(np.float32)
    right = np.column_stack([rows, ones, norms]).astype(np.float32)
    half = np.zeros((weights.shape[0],) * 2, np.float32)
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        similarity = left[start:] @ right[block].T
        np.exp(similarity, out=similarity)
        similarity[:_BLOCK_ROWS] /= 2
        owners = np.unique(weights[:, block].indices)
        half[owners] += weights[:, block].tocsr()[owners] @ (weights[:, start:] @ similarity).T
    return np.asarray(half + half.T)


def _represent(problem: Problem, sharpness: float) -> Scorer:
    # On standardized columns this γ is the customary `sharpness / width`.
    gamma = 2 * sharpness / mean_squared_distance(problem.training_rows)
    kernel = graph_kernel(problem.data, gamma)
    lengths = np.sqrt(kernel.diagonal())
    kernels = {False: kernel, True: kernel / lengths / lengths[:, None]}

    def score(train: Ints, test: Ints, cost: float, normalized: bool) -> Floats:
        return kernel_svm(kernels[normalized], problem.data.labels, train, test, cost)

    return score


MIGRAPH = Baseline(
    _represent,
    {"sharpness": (1, 1 / 16, 1 / 4, 4)},
    {"cost": (10, 1, 100), "normalized": (False, True)},
    standardizes=True,
)
