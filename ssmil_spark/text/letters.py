"""Words as runs of four letters, through which those that are spelled alike share a weight."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from ssmil_spark.core.arrays import Floats, Hashes, Ints, Mask, mix, offsets_of, ranges
from ssmil_spark.core.features import Matrix
from ssmil_spark.text.terms import positions_in

_RUN, _LONGEST_WORD = 4, 40
_PASSED_ON = 0.5


def letter_runs(words: pa.Array, negated: Mask) -> tuple[Ints, Hashes]:
    """For each run, its word's place and its hash. A space marks each end of a word, and a
    negated word shares no run with an affirmed one."""
    marked = [f" {word[:_LONGEST_WORD]} " for word in words.to_pylist()]
    letters = np.frombuffer("".join(marked).encode("utf-32-le"), np.uint32)
    lengths = np.fromiter(map(len, marked), int, len(marked))
    runs = np.maximum(lengths - _RUN + 1, 0)
    owners, starts = np.arange(len(marked)).repeat(runs), ranges(offsets_of(lengths)[:-1], runs)
    hashes = mix(negated[owners].astype(np.uint64))
    for further in range(_RUN):
        hashes = mix(hashes + letters[starts + further])
    return owners, hashes


class VocabularyRuns:
    def __init__(self, owners: Ints, hashes: Hashes, terms: int) -> None:
        self._hashes, counts = np.unique(hashes, return_counts=True)
        by_run, self._is_shared = _by_runs(owners, hashes, terms, self._hashes), counts > 1
        self.shared, self._own = by_run[:, self._is_shared], by_run[:, ~self._is_shared]

    def weighed(self, of_shared: Floats, of_terms: Floats) -> RunWeights:
        """A run that only one word has needs no weight in training. Afterwards it takes a part of
        what the shared runs leave of that word's, for the word's misspellings."""
        weights = np.empty((len(self._hashes), of_terms.shape[1]))
        weights[self._is_shared] = of_shared
        left = of_terms - self.shared @ of_shared
        weights[~self._is_shared] = _PASSED_ON * (self._own.T @ left)
        return RunWeights(self._hashes, weights)


@dataclass(frozen=True)
class RunWeights:
    """What a model keeps of spelling, for the words that its vocabulary lacks."""

    hashes: Hashes
    weights: Floats  # for each run, its part in a word's coefficient, and in any screen's

    def of(self, words: pa.Array, negated: Mask) -> Floats:
        """Zero for a word that has none of the runs."""
        runs = _by_runs(*letter_runs(words, negated), len(words), self.hashes)
        return np.asarray(runs @ self.weights)


def _by_runs(owners: Ints, hashes: Hashes, words: int, known: Hashes) -> Matrix:
    """A row has length 1 if all of its word's runs are known."""
    columns = positions_in(known, hashes) if len(known) else np.full(len(hashes), -1)
    values, found = np.bincount(owners)[owners] ** -0.5, columns >= 0
    cells = owners[found].astype(np.int32), columns[found].astype(np.int32)
    return sparse.csr_array((values[found], cells), shape=(words, len(known)))
