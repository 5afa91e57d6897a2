"""Words that are one slip of the finger from a known one."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Ints, Mask, Runs, ranges
from ssmil_spark.text.words import places_in

_LONGEST_WORD = 30
_ENDS = 3  # in a word of six letters or more, one slip leaves so many intact at its start or end


class NearWords:
    """A slip is a letter changed, added or lost, or two swapped. The first letter must be right."""

    def __init__(self, known: pa.Array) -> None:
        self._known = _Letters(known)

    def find(self, words: pa.Array) -> tuple[Ints, Ints]:
        """The places of the misspelt words, and of the first known word that each is near."""
        given, known = _Letters(words), self._known
        pairs = [_equal_pairs(*own) for own in zip(given.ends, known.ends, strict=True)]
        slips, meant = np.hstack(pairs)
        # A quick sieve: a slip adds at most one letter to the word's set of them, and takes one.
        odd = given.sets[slips] ^ known.sets[meant]
        odd &= odd - 1
        alike = (odd & (odd - 1) == 0) & (np.abs(given.lengths[slips] - known.lengths[meant]) <= 1)
        slips, meant = slips[alike], meant[alike]
        near = _one_slip_apart(given, slips, known, meant)
        order = np.lexsort((meant[near], slips[near]))
        slips, first = np.unique(slips[near][order], return_index=True)
        return slips, meant[near][order][first]


class _Letters:
    """Code points, a row for each word, padded with zeros."""

    def __init__(self, words: pa.Array) -> None:
        self.lengths = pc.utf8_length(words).to_numpy()
        # Arrow pads in UTF-8, and one decoding then gives rows of equal length.
        padded = pc.utf8_rpad(
            pc.utf8_slice_codeunits(words, 0, _LONGEST_WORD), _LONGEST_WORD + 1, "\0"
        )
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(words)], padded), "")[0].as_py()
        self.rows = np.frombuffer(text.encode("utf-32-le"), np.int32).reshape(-1, _LONGEST_WORD + 1)
        self.sets = np.bitwise_or.reduce(1 << (self.rows & 31), axis=1)
        places = np.minimum(self.lengths, _LONGEST_WORD)[:, None] - np.arange(_ENDS + 1)
        places[:, 0] = 0
        last = np.take_along_axis(self.rows, places, axis=1)
        self.ends = [
            own @ 65_537 ** np.arange(own.shape[1]) for own in (self.rows[:, :_ENDS], last)
        ]


def _equal_pairs(left: Ints, right: Ints) -> Ints:
    order = np.argsort(right)
    runs = Runs.of(right[order])
    found = places_in(pa.array(left), pa.array(right[order][runs.starts]))
    lefts = np.flatnonzero(found >= 0)
    starts, sizes = runs.starts[found[lefts]], runs.sizes[found[lefts]]
    return np.array([lefts.repeat(sizes), order[ranges(starts, sizes)]])


def _one_slip_apart(given: _Letters, slips: Ints, known: _Letters, meant: Ints) -> Mask:
    a, b = given.rows[slips], known.rows[meant]
    at = (a != b).argmax(axis=1)[:, None]
    places = np.arange(_LONGEST_WORD)

    def same(left: Ints, right: Ints, start: Ints) -> Mask:
        return np.asarray(((left == right) | (places < start)).all(axis=1))

    changed = same(a[:, :-1], b[:, :-1], at + 1)
    added, lost = same(a[:, 1:], b[:, :-1], at), same(a[:, :-1], b[:, 1:], at)
    crossed = (a[:, 1:] == b[:, :-1]) & (a[:, :-1] == b[:, 1:]) & (places == at)
    swapped = crossed.any(axis=1) & same(a[:, :-1], b[:, :-1], at + 2)
    return np.asarray((changed | added | lost | swapped) & (given.lengths[slips] <= _LONGEST_WORD))
