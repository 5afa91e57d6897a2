"""Posts as sets of word hashes, small enough to be compared on the driver."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ssmil_spark.core.arrays import Ints, offsets_of, ranges, run_starts
from ssmil_spark.core.features import Matrix
from ssmil_spark.review.ranking import Ranked
from ssmil_spark.text.terms import hash_words

_MOST_WORDS = 40  # of a long post, those with the least hashes: a MinHash
_STEM = 5  # letters, so that "suffers" and "suffered" are one word


def content_words(ranked: Ranked, rows: Ints) -> pa.Array:
    """For each post, the hashes of its distinct words, without those that any sentence has."""
    tokens = ranked.tokens.only(rows)
    stems = hash_words(pc.utf8_slice_codeunits(tokens.words, 0, _STEM)) >> np.uint64(33)
    places = tokens.where(ranked.watch.of.content_words(tokens))
    pairs = np.sort(tokens.messages_of(places) << 31 | stems.astype(int)[tokens.ids[places]])
    pairs = pairs[run_starts(pairs)]
    bounds = np.searchsorted(pairs, np.arange(len(rows) + 1) << 31)
    sizes = np.minimum(np.diff(bounds), _MOST_WORDS)
    words = (pairs[ranges(bounds[:-1], sizes)] % 2**31).astype(np.int32)
    return pa.ListArray.from_arrays(offsets_of(sizes), words)


def as_lists(matrix: Matrix) -> pa.Array:
    return pa.ListArray.from_arrays(matrix.indptr, matrix.indices.astype(np.int32))


def as_matrix(lists: pa.Array) -> Matrix:
    values, columns = np.unique(lists.flatten().to_numpy(), return_inverse=True)
    bounds = offsets_of(pc.list_value_length(lists).to_numpy())
    return sparse.csr_array(
        (np.ones(len(columns), bool), columns, bounds), (len(lists), len(values))
    )
