"""A fixed list of terms, and counting them in messages."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ssmil_spark.core.features import Matrix
from ssmil_spark.text.lists import entries, keywords_of
from ssmil_spark.text.negation import Negation
from ssmil_spark.text.terms import NEGATED, count_matrix, hash_names, positions_in, term_hashes
from ssmil_spark.text.words import Tokens


class Vocabulary:
    def __init__(self, terms: Sequence[str] | pa.Array, negation: Negation) -> None:
        self.terms, self.negation = pa.array(terms, pa.string()), negation
        self._hashes, sizes = hash_names(self.terms)
        self._longest = int(sizes.max(initial=1))

    @classmethod
    def of_keywords(cls, phrases: Sequence[str], negation: Negation) -> Vocabulary:
        """The phrases, then the negated form of each."""
        terms = keywords_of(entries((phrase, "") for phrase in phrases))
        return cls(terms + [NEGATED + term for term in terms], negation)

    def __len__(self) -> int:
        return len(self.terms)

    def count(self, tokens: Tokens) -> Matrix:
        terms = term_hashes(tokens, self.negation.denied(tokens), self._longest)
        columns = np.column_stack([positions_in(self._hashes, own)[at] for own, at in terms])
        return count_matrix(columns.ravel(), tokens.offsets * self._longest, len(self))
