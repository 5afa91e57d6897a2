"""One worker's blocks on their way to being a `Shard`, and the requests that get them there."""

import resource
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from ssmil_spark.core.arrays import Hashes, Ints
from ssmil_spark.core.bags import MOST_COUNTED, NEGATIVE, UNLABELLED, Bags
from ssmil_spark.core.features import KEYWORDS, Features
from ssmil_spark.progress import advance
from ssmil_spark.solver.shard import Shard
from ssmil_spark.solver.workers import Request, Workers, total
from ssmil_spark.text import learning
from ssmil_spark.text.learning import BlockTerms, Spellings
from ssmil_spark.text.letters import letter_runs
from ssmil_spark.text.negation import Negation
from ssmil_spark.text.vocabulary import Vocabulary
from ssmil_spark.text.words import tokenize
from ssmil_spark.users import blocks
from ssmil_spark.users.checksum import checksum_of
from ssmil_spark.users.embedding import Embedder, with_embeddings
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
    embedder: Embedder | None = None
    capped: bool = False  # whether an unlabelled user's say in the vocabulary is bounded


def narrowed(content: Sequence[str], block: pa.Table, counts: Counter[str]) -> pa.Table:
    """The last step of a loading, for the columns text or features."""
    needed = blocks.KEY, "label", *content, blocks.EMBEDDING
    return block.select([name for name in needed if name in block.column_names])


class _Waiting(NamedTuple):
    """Bags as they were loaded."""

    bags: Bags
    terms: BlockTerms | None  # if their columns are yet to be chosen
    texts: pa.Table | None  # if some are to be encoded


class Partition(Shard):
    """A shard that starts empty."""

    shares_store = False  # with the other partitions, so that only one reports its spill

    def __init__(
        self, index: int, tables: Iterable[pa.Table], loading: Loading, store: Store
    ) -> None:
        super().__init__([], {}, store.keep)
        self.index, self.tables, self.loading, self.store = index, tables, loading, store
        self.waiting = deque[_Waiting]()
        self.spellings: list[tuple[Spellings, Ints, Ints]] = []
        self.term_names: list[pa.Table] = []

    def encoding(self, done: int, messages: int) -> None:
        if not self.index:
            advance("encoding messages", "", done, messages)

    @cached_property
    def sorted_keys(self) -> Hashes:
        return np.sort(
            np.concatenate([np.empty(0, np.uint64), *(w.bags.keys for w in self.waiting)])
        )

    @property
    def terms(self) -> list[BlockTerms]:
        return [own.terms for own in self.waiting if own.terms is not None]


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
    unlabelled_rows: int = 0  # up to MOST_COUNTED of each user
    zeros: int = 0  # rows with this label, and likewise the next
    minus_ones: int = 0


@dataclass(frozen=True)
class Load(LoadingRequest[Loaded]):
    def answer(self, partition: Partition) -> Loaded:
        counts = Counter[str]()
        loaded = Loaded(counts, {})
        for table in filter(len, (partition.loading.step(t, counts) for t in partition.tables)):
            partition.waiting.append(_waiting(table, partition, loaded.widths.get(KEYWORDS)))
            bags = partition.waiting[-1].bags
            labels = blocks.label_values(table)
            loaded.widths = bags.features.widths
            loaded.checksum = (loaded.checksum + checksum_of(table)) % 2**63
            loaded.rows += table.num_rows
            loaded.users += len(bags.users)
            counted = np.minimum(bags.users.sizes, MOST_COUNTED)
            loaded.unlabelled_rows += int(counted @ (bags.labels == UNLABELLED))
            loaded.zeros += int(np.count_nonzero(labels == NEGATIVE))
            loaded.minus_ones += int(np.count_nonzero(labels == blocks.MINUS_ONE))
        return loaded


@dataclass(frozen=True)
class Build(LoadingRequest[None]):
    """Become a shard, counting the terms of `vocabulary` where one was learned."""

    widths: dict[str, int]
    vocabulary: Hashes | None
    encoded_share: float | None = None  # of the unlabelled users; by default, all of them, whole

    def answer(self, partition: Partition) -> None:
        partition.hold(self._bags(partition), self.widths)

    def _bags(self, partition: Partition) -> Iterator[Bags]:
        while partition.waiting:
            bags, terms, texts = partition.waiting.popleft()
            if terms is not None and self.vocabulary is not None:
                counts, columns, own = terms.count(self.vocabulary)
                partition.spellings.append((terms.spellings, columns, own))
                bags = replace(bags, features=Features({KEYWORDS: counts}))
            if texts is None or (embedder := partition.loading.embedder) is None:
                yield bags
                continue
            vectors = partial(embedder.vectors, texts, progress=partition.encoding)
            yield from with_embeddings(bags, vectors, blocks.texts_of(texts), self.encoded_share)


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
    ask(_Spell(_spellers(ask, width)))
    output = finish()
    columns, names = (blocks.column(output, name).flatten() for name in TERM_NAMES.names)
    return list(names.take(np.argsort(columns.to_numpy())).to_pylist())


def spell_words(ask: Ask, width: int) -> tuple[Ints, Ints, Hashes]:
    """The learned terms that are single words; and for their runs of letters, each one's column
    and hash."""
    replies = ask(_LetterRuns(_spellers(ask, width)))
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


def _waiting(table: pa.Table, partition: Partition, width: int | None) -> _Waiting:
    users, loading, keep = blocks.users_of(table), partition.loading, partition.keep
    labels, groups, terms, texts = blocks.labels_of(table, users), {}, None, None
    if "features" in table.column_names:
        groups[KEYWORDS] = features_of(table, width)
    elif loading.vocabulary is not None:
        groups[KEYWORDS] = loading.vocabulary.count(tokenize(blocks.texts_of(table)))
    else:
        tokens = tokenize(written := blocks.texts_of(table))
        prolific = loading.capped & (labels == UNLABELLED) & (users.sizes > MOST_COUNTED)
        counted = blocks.counted_posts(written, users, prolific) if prolific.any() else None
        denied = loading.negation.denied(tokens)
        terms = BlockTerms.of(tokens, denied, users, loading.word_pairs, keep, counted)
    if loading.embedder is not None:
        texts = blocks.with_column(table, "text", blocks.texts_of(table))
        texts = blocks.completed(texts, blocks.EMBEDDING).select(["text", blocks.EMBEDDING])
        texts = partition.store.keep_table(texts)
    keys = blocks.keys_of(table)[users.starts]
    return _Waiting(Bags(Features(groups).kept(keep), users, labels, keys), terms, texts)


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
