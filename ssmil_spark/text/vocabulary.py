"""A fixed list of terms, and counting them in messages."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.solver.arrays import Ints
from ssmil_spark.solver.features import Matrix
from ssmil_spark.text.keywords import spelled
from ssmil_spark.text.terms import NEGATED, Occurrences, count_matrix, hash_names, positions_in
from ssmil_spark.text.words import Tokens, tokenize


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

    def mentions(self, texts: pa.Array, tokens: Tokens) -> tuple[Ints, Ints]:
        """The message and the term of every match. Quick where few messages have one."""
        phrases = pc.replace_substring(self.terms, NEGATED, "").to_pylist()
        telling = pa.array([max(phrase.split(), key=len) for phrase in phrases])
        hits = np.flatnonzero(tokens.among(telling))
        rows = np.unique(np.searchsorted(tokens.offsets, hits, side="right") - 1)
        found = self.count(tokenize(texts.take(rows))).tocoo()
        return rows[found.row], found.col
