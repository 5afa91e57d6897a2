"""Words as runs of four letters, through which those that are spelled alike share a weight."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from ssmil_spark.core.arrays import Floats, Hashes, Ints, Mask, mix, offsets_of, ranges
from ssmil_spark.core.features import Matrix
from ssmil_spark.text.terms import positions_in

_RUN, _LONGEST_WORD = 4, 40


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


def shared_runs(owners: Ints, hashes: Hashes, words: int) -> tuple[Hashes, Matrix]:
    """The runs that occur more than once, and the words by those."""
    distinct, counts = np.unique(hashes, return_counts=True)
    shared = distinct[counts > 1]
    return shared, _by_runs(owners, hashes, words, shared)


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
