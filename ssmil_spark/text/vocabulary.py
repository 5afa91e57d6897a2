"""A fixed list of terms, and counting them in messages."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from ssmil_spark.core.arrays import Floats, Ints, Mask, Runs
from ssmil_spark.core.features import Matrix
from ssmil_spark.text.letters import RunWeights
from ssmil_spark.text.lists import entries, keywords_of
from ssmil_spark.text.negation import Negation
from ssmil_spark.text.terms import NEGATED, count_matrix, hash_names, positions_in, term_hashes
from ssmil_spark.text.words import Tokens


@dataclass(frozen=True)
class Occurrences:
    tokens: Tokens
    denied: Mask
    columns: Ints  # for each token, of the term of one word that starts there, of two, ...; or -1
    counts: Matrix
    rare_weights: Floats  # of the words that only their spelling knows; their columns come last

    @cached_property
    def words(self) -> Floats:
        """Per message."""
        return self._per_message(~self.tokens.is_punctuation[self.tokens.ids])

    @property
    def known_words(self) -> Floats:
        """Per message: those of the vocabulary itself."""
        singles = self.columns[:, 0]
        return self._per_message(
            (singles >= 0) & (singles < self.counts.shape[1] - len(self.rare_weights))
        )

    def _per_message(self, chosen: Mask) -> Floats:
        return Runs(np.diff(self.tokens.offsets)).sum(chosen.astype(float))


class Vocabulary:
    def __init__(
        self,
        terms: Sequence[str] | pa.Array,
        negation: Negation,
        spelling: RunWeights | None = None,
    ) -> None:
        self.terms, self.negation, self._spelling = pa.array(terms, pa.string()), negation, spelling
        self.hashes, sizes = hash_names(self.terms)
        self._longest = int(sizes.max(initial=1))

    @classmethod
    def of_keywords(cls, phrases: Sequence[str], negation: Negation) -> Vocabulary:
        """The phrases, then the negated form of each."""
        terms = keywords_of(entries((phrase, "") for phrase in phrases))
        return cls(terms + [NEGATED + term for term in terms], negation)

    def __len__(self) -> int:
        return len(self.terms)

    def count(self, tokens: Tokens) -> Matrix:
        return self.find(tokens).counts

    def find(self, tokens: Tokens) -> Occurrences:
        denied = self.negation.denied(tokens)
        (singles, places), *longer = term_hashes(tokens, denied, self._longest)
        words, rare_weights = positions_in(self.hashes, singles), np.empty(0)
        if self._spelling is not None:
            used = np.zeros(len(words), dtype=bool)
            used[places] = True
            unknown = np.flatnonzero(used & (words < 0))
            negated, entries = np.divmod(unknown, len(tokens.words))
            weights = self._spelling.of(tokens.words.take(entries), negated > 0)
            rare_weights = weights[known := weights.any(axis=1)]
            words[unknown[known]] = len(self) + np.arange(len(rare_weights))
        columns = np.column_stack(
            [words[places], *(positions_in(self.hashes, own) for own, _ in longer)]
        )
        width = len(self) + len(rare_weights)
        counts = count_matrix(columns.ravel(), tokens.offsets * self._longest, width)
        return Occurrences(tokens, denied, columns, counts, rare_weights)
