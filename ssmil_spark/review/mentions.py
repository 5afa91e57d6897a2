"""The symptom list and the watch list, and their terms in posts."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.core.features import Matrix
from ssmil_spark.text.terms import NEGATED
from ssmil_spark.text.vocabulary import Vocabulary
from ssmil_spark.text.words import Tokens

# Without a model, a symptom group counts 1, and a negated one this much.
_NEGATED_SYMPTOM = 0.01


class TermList:
    def __init__(self, phrases: dict[str, str]) -> None:
        """`phrases` maps each to its group. One under no heading is a group of its own."""
        self.vocabulary = Vocabulary.of_keywords(list(phrases))
        self.terms: list[str] = self.vocabulary.terms.to_pylist()
        plain = [term.removeprefix(NEGATED) for term in self.terms]
        groups, self.group_of = np.unique([phrases[p] or p for p in plain], return_inverse=True)
        self.groups: list[str] = groups.tolist()
        self.negated = np.array([term.startswith(NEGATED) for term in self.terms])

    def find(self, tokens: Tokens) -> "Mentions":
        return Mentions(self, self.vocabulary.mentions(tokens))


@dataclass(frozen=True)
class Mentions:
    of: TermList
    found: Matrix  # posts by terms

    def __getitem__(self, rows: Ints) -> "Mentions":
        return Mentions(self.of, self.found[rows])

    @property
    def counts(self) -> Ints:
        return np.asarray(np.diff(self.found.indptr))

    def groups(self, negated_too: bool = False) -> Matrix:
        """Posts by groups."""
        terms = np.flatnonzero(negated_too | ~self.of.negated)
        shape = len(self.of.terms), len(self.of.groups)
        members = sparse.csr_array(
            (np.ones(len(terms), bool), (terms, self.of.group_of[terms])), shape
        )
        return self.found @ members

    def symptom_scores(self) -> Floats:
        affirmed, mentioned = (np.diff(self.groups(too).indptr) for too in (False, True))
        return np.asarray(affirmed + _NEGATED_SYMPTOM * (mentioned - affirmed))

    def in_post(self, row: int) -> list[tuple[str, str, bool]]:
        """Each term with its group, and whether it is negated."""
        listed = self.of
        terms = columns_of(self.found, row)
        return [
            (listed.terms[t], listed.groups[listed.group_of[t]], bool(listed.negated[t]))
            for t in terms
        ]


def columns_of(matrix: Matrix, row: int) -> list[int]:
    return sorted(matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]].tolist())
