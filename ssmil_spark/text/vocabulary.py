"""A fixed list of terms, and counting them in messages."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ssmil_spark.core.features import Matrix
from ssmil_spark.text.lists import spelled
from ssmil_spark.text.terms import (
    NEGATED,
    Occurrences,
    count_matrix,
    hash_names,
    positions_in,
    terms_from,
)
from ssmil_spark.text.words import Tokens


class Vocabulary:
    def __init__(self, terms: Sequence[str] | pa.Array) -> None:
        self.terms = pa.array(terms, pa.string())
        self._hashes, sizes = hash_names(self.terms)
        self._lengths = np.unique(sizes).tolist()

    @classmethod
    def of_keywords(cls, phrases: Sequence[str]) -> "Vocabulary":
        """The phrases, then the negated form of each."""
        terms = list(dict.fromkeys(spelled(phrases)))
        return cls(terms + [NEGATED + term for term in terms])

    def __len__(self) -> int:
        return len(self.terms)

    def count(self, tokens: Tokens) -> Matrix:
        found = Occurrences.of(tokens, self._lengths)
        return count_matrix(positions_in(self._hashes, found.hashes), found.offsets, len(self))

    def mentions(self, tokens: Tokens) -> Matrix:
        """Whether each message has each term. Far quicker than `count` for a short list."""
        phrases = pc.split_pattern(pc.replace_substring(self.terms, NEGATED, ""), " ")
        starts = np.flatnonzero(tokens.among(pc.list_element(phrases, 0)))
        firsts, hashes = zip(*terms_from(tokens, starts, max(self._lengths)), strict=True)
        columns = positions_in(self._hashes, np.concatenate(hashes))
        rows = np.searchsorted(tokens.offsets, np.concatenate(firsts)[columns >= 0], "right") - 1
        shape = len(tokens.offsets) - 1, len(self)
        return sparse.csr_array((np.ones(len(rows), bool), (rows, columns[columns >= 0])), shape)
