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
from ssmil_spark.text.terms import NEGATED, Occurrences, count_matrix, positions_in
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
    def of(cls, tokens: Tokens, users: Runs, pairs: bool, keep: Keep) -> "BlockTerms":
        lengths = [1, 2] if pairs else [1]
        found = Occurrences.of(tokens, lengths)
        encoded = pa.array(found.hashes).dictionary_encode()
        hashes, ids = encoded.dictionary.to_numpy(), encoded.indices.to_numpy()

        example = np.empty(len(hashes), dtype=int)
        example[ids] = np.flatnonzero(found.found.ravel())
        token, is_pair = np.divmod(example, len(lengths))
        second = np.where(is_pair, tokens.ids[token + is_pair], -1)
        arrays = tokens.ids[token], second, tokens.negated[token]
        spellings = Spellings(keep(hashes), tokens.words, *map(keep, arrays))

        by_user = np.append(found.offsets[users.starts], len(ids)).astype(np.int32)
        shape = len(users), len(hashes)
        # Transposing lines up each term's users, which makes repeats cheap to merge.
        used = sparse.csr_array((np.ones(len(ids), dtype=bool), ids, by_user), shape).tocsc()
        used.sum_duplicates()
        return cls(spellings, keep(np.diff(used.indptr)), keep(ids), keep(found.offsets))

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


def _merged(pieces: Sequence[tuple[Hashes, Ints]]) -> tuple[Hashes, Ints]:
    hashes = np.concatenate([np.empty(0, dtype=np.uint64), *(piece[0] for piece in pieces)])
    counts = np.concatenate([np.empty(0, dtype=np.int32), *(piece[1] for piece in pieces)])
    order = np.argsort(hashes)
    starts = run_starts(hashes[order])
    return hashes[order[starts]], np.add.reduceat(counts[order], starts, dtype=np.int32)
