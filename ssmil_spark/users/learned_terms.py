"""The requests by which the driver learns a vocabulary, its spelling and its names."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from ssmil_spark.core.arrays import Hashes, Ints
from ssmil_spark.solver.workers import Request, Workers, total
from ssmil_spark.text import learning
from ssmil_spark.text.learning import Spellings
from ssmil_spark.text.letters import letter_runs
from ssmil_spark.users import blocks
from ssmil_spark.users.partition import LoadingRequest, Partition

# The driver merges about this many (term, count) pairs at a time, whatever the size of the data.
_TERMS_AT_ONCE = 4_000_000
TERM_NAMES = pa.schema([("columns", pa.list_(pa.int64())), ("terms", pa.list_(pa.string()))])


class Ask(Protocol):
    def __call__[Reply](self, request: Request[Partition, Reply]) -> list[Reply]: ...


def learn_vocabulary(workers: Workers[Partition], size: int, min_users: int) -> Hashes:
    parts = 1 + total(workers.ask(_CountTerms())) // _TERMS_AT_ONCE
    counts = (workers.ask(_TermUsers(part, parts)) for part in range(parts))
    return learning.choose_terms(counts, size, min_users)


def name_terms(ask: Ask, width: int, finish: Callable[[], pa.Table]) -> list[str]:
    """The name of each learned term. Names come as the workers' output when they `finish`, so
    that no text crosses Spark's channel."""
    ask(_Spell(_spellers(ask, width)))
    output = finish()
    columns, names = (blocks.column(output, name).flatten() for name in TERM_NAMES.names)
    return list(names.take(np.argsort(columns.to_numpy())).to_pylist())


def spell_words(ask: Ask, width: int) -> tuple[Ints, Ints, Hashes]:
    """The learned terms that are single words; and for their runs of letters, each one's column
    and hash."""
    before, owners = np.empty(0, dtype=int), _spellers(ask, width)
    while not np.array_equal(before, owners):  # a relaunch may deal the users out anew
        replies = ask(_LetterRuns(owners))
        before, owners = owners, _spellers(ask, width)
    words, columns, hashes = (np.concatenate(parts) for parts in zip(*replies, strict=True))
    return np.sort(words), columns, hashes


def _spellers(ask: Ask, width: int) -> Ints:
    """For each term, one worker that knows it."""
    owners = np.zeros(width, dtype=np.int32)
    for worker, columns in enumerate(ask(_KnownTerms())):
        owners[columns] = worker
    return owners


def _own_terms(partition: Partition, owners: Ints) -> Iterator[tuple[Spellings, Ints, Ints]]:
    """As `partition.spellings`, with each of this worker's terms once."""
    wanted = owners == partition.index
    for spellings, columns, own in partition.spellings:
        chosen = wanted[columns]
        wanted[columns] = False
        yield spellings, columns[chosen], own[chosen]


@dataclass(frozen=True)
class _CountTerms(LoadingRequest[int]):
    def answer(self, partition: Partition) -> int:
        return sum(len(terms.users_by_term) for terms in partition.terms)


@dataclass(frozen=True)
class _TermUsers(LoadingRequest[tuple[Hashes, Ints]]):
    part: int
    parts: int

    def answer(self, partition: Partition) -> tuple[Hashes, Ints]:
        return learning.users_by_term(partition.terms, self.part, self.parts)


@dataclass(frozen=True)
class _KnownTerms(LoadingRequest[Ints]):
    """The columns whose terms this worker can spell."""

    def answer(self, partition: Partition) -> Ints:
        columns = [columns for _, columns, _ in partition.spellings]
        return np.unique(np.concatenate([np.empty(0, dtype=int), *columns]))


@dataclass(frozen=True)
class _Spell(LoadingRequest[None]):
    """Put the names of this worker's share of the terms into its output."""

    owners: Ints

    def answer(self, partition: Partition) -> None:
        for spellings, columns, own in _own_terms(partition, self.owners):
            arrays = pa.array(columns, pa.int64()), spellings.only(own)
            lists = [pa.ListArray.from_arrays([0, len(array)], array) for array in arrays]
            partition.term_names.append(pa.table(lists, schema=TERM_NAMES))


@dataclass(frozen=True)
class _LetterRuns(LoadingRequest[tuple[Ints, Ints, Hashes]]):
    owners: Ints

    def answer(self, partition: Partition) -> tuple[Ints, Ints, Hashes]:
        found = [(np.empty(0, int), np.empty(0, int), np.empty(0, np.uint64))]
        for spellings, columns, own in _own_terms(partition, self.owners):
            words, own = (array[spellings.second[own] < 0] for array in (columns, own))
            places, hashes = letter_runs(
                spellings.words.take(spellings.first[own]), spellings.negated[own]
            )
            found.append((words, words[places], hashes))
        words, columns, hashes = map(np.concatenate, zip(*found, strict=True))
        return words, columns, hashes
