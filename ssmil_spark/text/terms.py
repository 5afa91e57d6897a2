"""Terms: words and runs of words within a clause, known by a 64-bit hash.

A term is named by its words. If its first word is negated, the name starts with `not_`.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ssmil_spark.core.arrays import Hashes, Ints, Mask, mix, offsets_of, ranges
from ssmil_spark.core.features import Matrix
from ssmil_spark.core.hashing import bytes_of
from ssmil_spark.text.words import Tokens, places_in

NEGATED = "not_"
_NEGATION_SALT = np.uint64(0x9E3779B97F4A7C15)
_BITS_OF_SORTED_ROWS = 8


def hash_words(words: pa.Array) -> Hashes:
    data, bounds = bytes_of(words)
    sizes, letters = np.diff(bounds), data[bounds[0] : bounds[-1]]
    places = ranges(np.ones(len(words), dtype=int), sizes)
    sums = np.cumsum(mix((places * 256 + letters).astype(np.uint64)))
    return mix(np.diff(np.concatenate([np.zeros(1, np.uint64), sums])[offsets_of(sizes)]))


def hash_names(names: pa.Array) -> tuple[Hashes, Ints]:
    """The hash of each named term, and its number of words."""
    negated = pc.starts_with(names, NEGATED).to_numpy(zero_copy_only=False)
    lists = pc.split_pattern(pc.replace_substring(names, NEGATED, ""), " ")
    words, bounds = hash_words(lists.flatten()), lists.offsets.to_numpy()
    sizes = np.diff(bounds)
    hashes = _first(words[bounds[:-1]], negated)
    for place in range(1, sizes.max(initial=1)):
        longer = sizes > place
        hashes[longer] = mix(hashes[longer]) + words[bounds[:-1][longer] + place]
    return hashes, sizes


def term_hashes(
    tokens: Tokens, negated: Mask, longest: int
) -> Iterator[tuple[Hashes, Ints | slice]]:
    """For terms of one word, of two, and so on: hashes, and which of them starts at each token.

    Where a term would run over punctuation, or past the last token, its hash is that of no name.
    """
    words = hash_words(tokens.words)
    singles = np.append(_first(words, np.False_), _first(words, np.True_))
    places = tokens.ids.copy()
    places[np.flatnonzero(negated)] += len(words)
    yield singles, places
    hashes = singles
    for further in range(1, longest):
        hashes = mix(hashes).take(places) if further == 1 else mix(hashes)
        hashes[:-further] += words.take(tokens.ids[further:])
        yield hashes, slice(None)


def count_matrix(columns: Ints, offsets: Ints, width: int) -> Matrix:
    """A row per message that counts its occurrences by column. Column -1 is left out."""
    known = np.flatnonzero(columns >= 0)
    offsets = np.searchsorted(known, offsets)
    # A few rows at a time sort as one array of 32 bits, several times as fast as SciPy sorts each.
    shift = width.bit_length()
    step = 1 << min(32 - shift, _BITS_OF_SORTED_ROWS)
    rows = np.arange(len(offsets) - 1, dtype=np.uint32) % step << shift
    cells = rows.repeat(np.diff(offsets)) | columns.take(known).astype(np.uint32)
    for start, end in pairwise([*offsets[::step].tolist(), len(cells)]):
        cells[start:end].sort()
    cells &= (1 << shift) - 1
    arrays = np.ones(len(cells)), cells.view(np.int32), offsets.astype(np.int32)
    counts = sparse.csr_array(arrays, shape=(len(offsets) - 1, width))
    counts.sum_duplicates()
    return counts


def positions_in(known: Hashes, hashes: Hashes) -> Ints:
    """Where each hash stands in `known`, or -1."""
    # A table by the leading bits settles nearly all, in half the time of Arrow's lookup.
    bits, numbers = len(known).bit_length() + 3, np.arange(len(known))
    table, shift = np.full(1 << bits, -1, dtype=np.int32), np.uint64(64 - bits)
    table[slots := (known >> shift).view(int)] = numbers
    displaced = np.flatnonzero(table[slots] != numbers)
    places: Ints = table.take((hashes >> shift).view(int))
    unsettled = np.flatnonzero((places >= 0) & (known.take(places) != hashes))
    among_displaced = places_in(pa.array(hashes[unsettled]), pa.array(known[displaced]))
    places[unsettled] = np.append(displaced, -1)[among_displaced]
    return places


def _first(words: Hashes, negated: Mask | np.bool_) -> Hashes:
    return words ^ (negated * _NEGATION_SALT)
