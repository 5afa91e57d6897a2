"""One worker's blocks on their way to being a `Shard`, and the requests that get them there."""

import resource
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow as pa

from ssmil_spark.core.arrays import Hashes, Ints
from ssmil_spark.core.bags import NEGATIVE, Bags
from ssmil_spark.core.features import EMBEDDING, KEYWORDS, Features
from ssmil_spark.solver.shard import Shard
from ssmil_spark.solver.workers import Request, Workers, total
from ssmil_spark.text import learning
from ssmil_spark.text.learning import BlockTerms, Spellings
from ssmil_spark.text.negation import Negation
from ssmil_spark.text.vocabulary import Vocabulary
from ssmil_spark.text.words import tokenize
from ssmil_spark.users import blocks
from ssmil_spark.users.checksum import checksum_of
from ssmil_spark.users.spill import Store
from ssmil_spark.users.vectors import features_of

# The driver merges about this many (term, count) pairs at a time, whatever the size of the data.
_TERMS_AT_ONCE = 4_000_000
TERM_NAMES = pa.schema([("columns", pa.list_(pa.int64())), ("terms", pa.list_(pa.string()))])


@dataclass(frozen=True)
class Loading:
    step: blocks.Step
    negation: Negation
    vocabulary: Vocabulary | None = None  # without one, texts wait for the driver's choice
    word_pairs: bool = True


def narrowed(content: str, block: pa.Table, counts: Counter[str]) -> pa.Table:
    """The last step of a loading, for the column text or features."""
    needed = blocks.KEY, "label", content, blocks.EMBEDDING
    return block.select([name for name in needed if name in block.column_names])


class Partition(Shard):
    """A shard that starts empty."""

    shares_store = False  # with the other partitions, so that only one reports its spill

    def __init__(
        self, index: int, tables: Iterable[pa.Table], loading: Loading, store: Store
    ) -> None:
        super().__init__([], {}, store.keep)
        self.index, self.tables, self.loading, self.store = index, tables, loading, store
        # Bags as they were loaded, each with its terms if their columns are yet to be chosen.
        self.waiting: deque[tuple[Bags, BlockTerms | None]] = deque()
        self.spellings: list[tuple[Spellings, Ints, Ints]] = []
        self.term_names: list[pa.Table] = []

    @cached_property
    def sorted_keys(self) -> Hashes:
        return np.sort(np.concatenate([np.empty(0, np.uint64), *(b.keys for b, _ in self.waiting)]))

    @property
    def terms(self) -> list[BlockTerms]:
        return [terms for _, terms in self.waiting if terms is not None]


class Ask(Protocol):
    def __call__[Reply](self, request: Request[Partition, Reply]) -> list[Reply]: ...


class LoadingRequest[Reply](Request[Partition, Reply]):
    """One whose time counts as loading."""


@dataclass
class Loaded:
    counts: dict[str, int]  # of the loading's step
    widths: dict[str, int]
    checksum: int = 0
    rows: int = 0
    users: int = 0
    zeros: int = 0  # rows with this label, and likewise the next
    minus_ones: int = 0


@dataclass(frozen=True)
class Load(LoadingRequest[Loaded]):
    def answer(self, partition: Partition) -> Loaded:
        counts = Counter[str]()
        loaded = Loaded(counts, {})
        for table in filter(len, (partition.loading.step(t, counts) for t in partition.tables)):
            bags, terms = _bags_of(table, partition, loaded.widths.get(KEYWORDS))
            partition.waiting.append((bags, terms))
            labels = blocks.label_values(table)
            loaded.widths = bags.features.widths
            loaded.checksum = (loaded.checksum + checksum_of(table)) % 2**63
            loaded.rows += table.num_rows
            loaded.users += len(bags.users)
            loaded.zeros += int(np.count_nonzero(labels == NEGATIVE))
            loaded.minus_ones += int(np.count_nonzero(labels == blocks.MINUS_ONE))
        return loaded


@dataclass(frozen=True)
class Build(LoadingRequest[None]):
    """Become a shard, counting the terms of `vocabulary` where one was learned."""

    widths: dict[str, int]
    vocabulary: Hashes | None

    def answer(self, partition: Partition) -> None:
        partition.hold(self._bags(partition), self.widths)

    def _bags(self, partition: Partition) -> Iterator[Bags]:
        while partition.waiting:
            bags, terms = partition.waiting.popleft()
            if terms is not None and self.vocabulary is not None:
                counts, columns, own = terms.count(self.vocabulary)
                partition.spellings.append((terms.spellings, columns, own))
                bags = replace(bags, features=Features({KEYWORDS: counts} | bags.features.groups))
            yield bags


@dataclass(frozen=True)
class Usage:
    peak_bytes: int  # of the worker's process, since it started
    spilled_bytes: int


@dataclass(frozen=True)
class MeasureUsage(Request[Partition, Usage]):
    def answer(self, partition: Partition) -> Usage:
        counted = partition.index == 0 or not partition.shares_store
        return Usage(peak_memory(), partition.store.spilled_bytes * counted)


def peak_memory() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def learn_vocabulary(workers: Workers[Partition], size: int, min_users: int) -> Hashes:
    parts = 1 + total(workers.ask(_CountTerms())) // _TERMS_AT_ONCE
    counts = (workers.ask(_TermUsers(part, parts)) for part in range(parts))
    return learning.choose_terms(counts, size, min_users)


def name_terms(ask: Ask, width: int, finish: Callable[[], pa.Table]) -> list[str]:
    """The name of each learned term. Names come as the workers' output when they `finish`, so
    that no text crosses Spark's channel."""
    owners = np.zeros(width, dtype=np.int32)
    for worker, columns in enumerate(ask(_KnownTerms())):
        owners[columns] = worker
    ask(_Spell(owners))
    output = finish()
    columns, names = (blocks.column(output, name).flatten() for name in TERM_NAMES.names)
    return list(names.take(np.argsort(columns.to_numpy())).to_pylist())


def _bags_of(
    table: pa.Table, partition: Partition, width: int | None
) -> tuple[Bags, BlockTerms | None]:
    users, loading, keep = blocks.users_of(table), partition.loading, partition.keep
    labels, groups, terms = blocks.labels_of(table, users), {}, None
    if "text" not in table.column_names:
        groups[KEYWORDS] = features_of(table, width)
    elif loading.vocabulary is not None:
        groups[KEYWORDS] = loading.vocabulary.count(tokenize(blocks.texts_of(table)))
    else:
        tokens = tokenize(blocks.texts_of(table))
        terms = BlockTerms.of(
            tokens, loading.negation.denied(tokens), users, loading.word_pairs, keep
        )
    if blocks.EMBEDDING in table.column_names:
        groups[EMBEDDING] = blocks.embeddings_of(table)
    keys = blocks.keys_of(table)[users.starts]
    return Bags(Features(groups).kept(keep), users, labels, keys), terms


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
        wanted = self.owners == partition.index
        for spellings, columns, own in partition.spellings:
            chosen = wanted[columns]
            wanted[columns] = False
            arrays = pa.array(columns[chosen], pa.int64()), spellings.only(own[chosen])
            lists = [pa.ListArray.from_arrays([0, len(array)], array) for array in arrays]
            partition.term_names.append(pa.table(lists, schema=TERM_NAMES))
