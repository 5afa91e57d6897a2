"""Learning a vocabulary from texts that stay on their workers.

Workers report hashes and counts only. The names of the chosen terms are looked up last.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ssmil_spark.core.arrays import Hashes, Ints, Mask, Runs, run_starts
from ssmil_spark.core.features import Keep, Matrix
from ssmil_spark.errors import InputError
from ssmil_spark.text.masks import LONG_NUMBER, NUMBER
from ssmil_spark.text.terms import NEGATED, count_matrix, positions_in, term_hashes
from ssmil_spark.text.words import Tokens


@dataclass(frozen=True)
class Spellings:
    """What it takes to name a block's terms."""

    hashes: Hashes
    words: pa.Array
    first: Ints
    second: Ints  # -1 for a single word
    negated: Mask

    def only(self, chosen: Ints) -> pa.Array:
        second = self.second[chosen]
        words = self.words.cast(pa.string())
        names = pc.binary_join_element_wise(
            words.take(self.first[chosen]),
            words.take(pa.array(second, mask=second < 0)),
            " ",
            null_handling="skip",
        )
        return pc.binary_join_element_wise(pc.if_else(self.negated[chosen], NEGATED, ""), names, "")


@dataclass(frozen=True)
class BlockTerms:
    """All terms of a block of users, before a vocabulary is chosen."""

    spellings: Spellings
    users_by_term: Ints
    ids: Ints  # each occurrence's place in `spellings`
    offsets: Ints

    @classmethod
    def of(
        cls,
        tokens: Tokens,
        negated: Mask,
        users: Runs,
        pairs: bool,
        keep: Keep,
        counted: Mask | None = None,
    ) -> BlockTerms:
        """Only the `counted` messages, by default all, make their user one of a term's."""
        longest, is_word = 2 if pairs else 1, ~tokens.is_punctuation.take(tokens.ids)
        terms = np.column_stack([own[at] for own, at in term_hashes(tokens, negated, longest)])
        whole = np.column_stack([is_word, is_word & np.roll(is_word, -1)][:longest])
        cells = np.flatnonzero(whole)
        encoded = pa.array(terms.take(cells)).dictionary_encode()
        hashes, ids = encoded.dictionary.to_numpy(), encoded.indices.to_numpy()
        offsets = np.searchsorted(cells, tokens.offsets * longest)

        example = np.empty(len(hashes), dtype=int)
        example[ids] = cells
        token, is_pair = np.divmod(example, longest)
        first, second = tokens.ids[[token, token + is_pair]].astype(np.int32)
        second[is_pair == 0] = -1
        arrays = first, second, negated[token]
        spellings = Spellings(keep(hashes), tokens.words, *map(keep, arrays))

        by_user = np.append(offsets[users.starts], len(ids)).astype(np.int32)
        shape = len(users), len(hashes)
        # Transposing lines up each term's users, which makes repeats cheap to merge.
        wrote = np.ones(len(ids), bool) if counted is None else counted.repeat(np.diff(offsets))
        used = sparse.csr_array((wrote, ids, by_user), shape).tocsc()
        used.sum_duplicates()
        used.eliminate_zeros()
        # With no users, a term is never chosen.
        counts = np.diff(used.indptr) * ~_may_be_a_phone_number(tokens, first, second)
        return cls(spellings, keep(counts), keep(ids), keep(offsets))

    def count(self, vocabulary: Hashes) -> tuple[Matrix, Ints, Ints]:
        """The counts over the vocabulary; and its terms here, by column and by own place."""
        columns = positions_in(vocabulary, self.spellings.hashes)
        own = np.flatnonzero(columns >= 0)
        return count_matrix(columns[self.ids], self.offsets, len(vocabulary)), columns[own], own


def users_by_term(blocks: Sequence[BlockTerms], part: int, parts: int) -> tuple[Hashes, Ints]:
    """One worker's counts, for the terms whose hash falls into this part."""
    pieces = []
    for block in blocks:
        hashes = block.spellings.hashes
        inside = slice(None) if parts == 1 else hashes % np.uint64(parts) == part
        pieces.append((hashes[inside], block.users_by_term[inside]))
    return _merged(pieces)


def choose_terms(
    parts: Iterable[Sequence[tuple[Hashes, Ints]]], size: int, min_users: int
) -> Hashes:
    """The terms with the most users, most first, from all workers' counts of each part in turn.

    The choice is exact at any partitioning.
    """
    best, counts = np.empty(0, dtype=np.uint64), np.empty(0, dtype=int)
    for hashes, users in map(_merged, parts):
        common = users >= min_users
        best, counts = np.append(best, hashes[common]), np.append(counts, users[common])
        ranked = np.lexsort((best, -counts))[:size]
        best, counts = best[ranked], counts[ranked]
    if not len(best):
        raise InputError(
            f"no word is used by {min_users} or more users: check the text column, "
            "or give a keyword list"
        )
    return best


def _may_be_a_phone_number(tokens: Tokens, first: Ints, second: Ints) -> Mask:
    long, number = (np.append(tokens.matching(own), False) for own in (LONG_NUMBER, NUMBER))
    return np.asarray(long[first] | long[second] | number[first] & number[second])


def _merged(pieces: Sequence[tuple[Hashes, Ints]]) -> tuple[Hashes, Ints]:
    hashes = np.concatenate([np.empty(0, dtype=np.uint64), *(piece[0] for piece in pieces)])
    counts = np.concatenate([np.empty(0, dtype=np.int32), *(piece[1] for piece in pieces)])
    order = np.argsort(hashes)
    starts = run_starts(hashes[order])
    return hashes[order[starts]], np.add.reduceat(counts[order], starts, dtype=np.int32)
