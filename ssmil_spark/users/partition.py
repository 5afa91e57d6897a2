"""One worker's blocks on their way to being a `Shard`, and the requests that get them there."""

import resource
import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ssmil_spark.core.arrays import Hashes, Ints
from ssmil_spark.core.bags import MOST_COUNTED, NEGATIVE, UNLABELLED, Bags
from ssmil_spark.core.features import KEYWORDS, Features
from ssmil_spark.progress import advance
from ssmil_spark.solver.shard import Shard
from ssmil_spark.solver.workers import Request
from ssmil_spark.text.learning import BlockTerms, Spellings
from ssmil_spark.text.negation import Negation
from ssmil_spark.text.vocabulary import Vocabulary
from ssmil_spark.text.words import tokenize
from ssmil_spark.users import blocks
from ssmil_spark.users.checksum import checksum_of
from ssmil_spark.users.embedding import Embedder, with_embeddings
from ssmil_spark.users.spill import Store
from ssmil_spark.users.vectors import features_of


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
    needed = blocks.KEY, "label", blocks.STANDS_FOR, *content, blocks.EMBEDDING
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
    return _Waiting(
        Bags(Features(groups).kept(keep), users, labels, keys, blocks.weights_of(table, users)),
        terms,
        texts,
    )
