"""Which words keep the same company: a low-rank form of their pointwise mutual information."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from ssmil_spark.core.arrays import Floats, Hashes, Ints, Runs, mix
from ssmil_spark.core.features import KEYWORDS, Matrix, with_values
from ssmil_spark.selection.census import Census
from ssmil_spark.solver.shard import Shard
from ssmil_spark.solver.workers import Request, Workers, total

_LEAST_POSTS, _MOST_WORDS = 3, 20_000
# The work grows as the square of a post's words, so both it and the sample are bounded.
_MOST_WORDS_OF_A_POST, _MOST_PAIRS = 64, 40_000_000
_MOST_RANK, _WORDS_PER_RANK, _SPARE_RANK, _POWER_STEPS = 128, 8, 10, 3
# Flattens the counts of the contexts, or the rarest would look the most telling.
_CONTEXT_POWER = 0.75
_SAMPLE_SALT = 1


def company_vectors(
    workers: Workers[Shard], census: Census, words: Ints, keys: Hashes
) -> tuple[Ints, Floats]:
    """Those of the columns `words` that are common enough, and a unit vector for each."""
    common = words[census.frequencies[words] >= _LEAST_POSTS]
    ranked = np.lexsort((keys[common], -census.frequencies[common]))
    common = np.sort(common[ranked[:_MOST_WORDS]])
    if not (rank := min(_MOST_RANK, len(common) // _WORDS_PER_RANK)):
        return common[:0], np.empty((0, 0))
    pairs = total(workers.ask(_CountPairs(common)))
    replies = workers.ask(_Cooccurrences(common, min(1.0, _MOST_PAIRS / max(pairs, 1))))
    upper = total([sparse.csr_array(own, shape=(len(common),) * 2) for own in replies])
    information = _positive_information(upper + upper.T)
    accompanied = np.diff(information.indptr) > 0
    if accompanied.sum() < _WORDS_PER_RANK * rank / 2:
        return common[:0], np.empty((0, 0))
    vectors = _unit_rows(_leading_vectors(information, keys[common], rank)[accompanied])
    return common[accompanied], _unit_rows(vectors - vectors.mean(axis=0))


def _positive_information(counts: Matrix) -> Matrix:
    totals = counts.sum(axis=1, dtype=float)
    contexts = totals**_CONTEXT_POWER
    expected = np.repeat(totals, np.diff(counts.indptr)) * contexts[counts.indices]
    values = np.maximum(np.log(counts.data * contexts.sum() / expected), 0).astype(np.float32)
    information = with_values(counts, values)
    information.eliminate_zeros()
    return information


def _leading_vectors(matrix: Matrix, keys: Hashes, rank: int) -> Floats:
    """U √Σ, by a randomized SVD (Halko, Martinsson and Tropp 2011).

    Each word's random numbers come from its key, so one more word leaves the others as they were.
    """
    draws = mix(keys[:, None] + mix(np.arange(1, rank + _SPARE_RANK + 1, dtype=np.uint64)))
    span = matrix @ (draws.view(np.int64) / 2.0**63).astype(np.float32)
    for _ in range(_POWER_STEPS - 1):
        span = matrix @ (matrix.T @ _orthonormal(span))
    span = _orthonormal(span)
    projected = (matrix.T @ span).astype(float)
    squares, rotation = linalg.eigh(projected.T @ projected)
    return np.asarray(span @ (rotation[:, -rank:] * np.maximum(squares[-rank:], 0) ** 0.25))


def _orthonormal(columns: Matrix) -> Matrix:
    return np.ascontiguousarray(linalg.qr(columns, mode="economic", check_finite=False)[0])


def _unit_rows(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))


@dataclass(frozen=True)
class _CountPairs(Request[Shard, int]):
    words: Ints

    def answer(self, shard: Shard) -> int:
        is_word, pairs = np.bincount(self.words, minlength=shard.widths[KEYWORDS]).astype(float), 0
        for bags in shard.everyone:
            lengths = np.minimum(bags.features.groups[KEYWORDS] @ is_word, _MOST_WORDS_OF_A_POST)
            pairs += int(lengths**2 @ bags.counted)
        return pairs


@dataclass(frozen=True)
class _Cooccurrences(Request[Shard, tuple[Ints, Ints, Ints]]):
    """How many posts of a sample of users hold each two words: a CSR matrix's upper triangle."""

    words: Ints
    share: float

    def answer(self, shard: Shard) -> tuple[Ints, Ints, Ints]:
        blocks = [sparse.csr_array((0, len(self.words)), dtype=np.int32)]
        for bags in shard.everyone:
            rows = bags.counted & bags.users.spread(bags.sampled(self.share, _SAMPLE_SALT))
            counts = sparse.csr_array(bags.features.groups[KEYWORDS][np.flatnonzero(rows)])
            blocks.append(_presence(counts[:, self.words]))
        present = sparse.vstack(blocks, format="csr")
        upper = sparse.triu(present.T.tocsr() @ present, 1, format="csr")
        return upper.data, upper.indices, upper.indptr


def _presence(counts: Matrix) -> Matrix:
    """A long post keeps evenly spaced ones of its words."""
    counts.sort_indices()
    words = Runs(np.diff(counts.indptr))
    steps = -(-words.sizes // _MOST_WORDS_OF_A_POST)
    kept = (words.places % steps.repeat(words.sizes) == 0).astype(np.int32)
    present = with_values(counts, kept)
    present.eliminate_zeros()
    return present
