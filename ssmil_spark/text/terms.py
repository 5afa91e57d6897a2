"""Terms: words and runs of words within a clause, known by a 64-bit hash.

A term is named by its words. If its first word is negated, the name starts with `not_`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ssmil_spark.core.arrays import Hashes, Ints, Mask, mix, offsets_of, ranges
from ssmil_spark.core.features import Matrix
from ssmil_spark.core.hashing import bytes_of
from ssmil_spark.text.words import Tokens

NEGATED = "not_"
_NEGATION_SALT = np.uint64(0x9E3779B97F4A7C15)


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
        hashes[longer] = _extended(hashes[longer], words[bounds[:-1][longer] + place])
    return hashes, sizes


@dataclass(frozen=True)
class Occurrences:
    """Every term of some messages, in order of its first token."""

    hashes: Hashes
    offsets: Ints  # per message
    found: Mask  # by first token and length: whether a term is there

    @classmethod
    def of(cls, tokens: Tokens, lengths: Sequence[int]) -> "Occurrences":
        words = hash_words(tokens.words)[tokens.ids]
        table = np.zeros((len(words), len(lengths)), dtype=np.uint64)
        found = np.zeros(table.shape, dtype=bool)
        hashes, whole = _first(words, tokens.negated), np.ones(len(words), dtype=bool)
        for length in range(1, max(lengths) + 1):
            if length > 1:
                hashes = _extended(hashes[:-1], words[length - 1 :])
                whole = whole[:-1] & ~tokens.opens_clause[length - 1 :]
            if length in lengths:
                table[: len(hashes), lengths.index(length)] = hashes
                found[: len(hashes), lengths.index(length)] = whole
        flat = found.ravel()
        missing = np.flatnonzero(~flat)
        cells = tokens.offsets * len(lengths)
        return cls(table.ravel()[flat], cells - np.searchsorted(missing, cells), found)


def terms_from(tokens: Tokens, starts: Ints, longest: int) -> Iterator[tuple[Ints, Hashes]]:
    """For each length in turn: those of these tokens that begin a term so long, and its hash."""
    words, opens_clause = hash_words(tokens.words), np.append(tokens.opens_clause, True)
    hashes = _first(words[tokens.ids[starts]], tokens.negated[starts])
    yield starts, hashes
    for place in range(1, longest):
        goes_on = ~opens_clause[starts + place]
        starts = starts[goes_on]
        hashes = _extended(hashes[goes_on], words[tokens.ids[starts + place]])
        yield starts, hashes


def count_matrix(columns: Ints, offsets: Ints, width: int) -> Matrix:
    """A row per message that counts its occurrences by column. Column -1 is left out."""
    unknown = columns < 0
    offsets = offsets - np.searchsorted(np.flatnonzero(unknown), offsets)
    columns = columns[~unknown].astype(np.int32, copy=False)
    arrays = np.ones(len(columns)), columns, offsets.astype(np.int32)
    counts = sparse.csr_array(arrays, shape=(len(offsets) - 1, width))
    counts.sum_duplicates()
    return counts


def positions_in(known: Hashes, hashes: Hashes) -> Ints:
    """Where each hash stands in `known`, or -1."""
    return np.asarray(pc.index_in(pa.array(hashes), pa.array(known)).fill_null(-1))


def _first(words: Hashes, negated: Mask) -> Hashes:
    return words ^ (negated * _NEGATION_SALT)


def _extended(hashes: Hashes, words: Hashes) -> Hashes:
    return mix(hashes) + words
