"""One task's rows on their way to a `Shard`, and the requests that get them there."""

import resource
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ssmil_spark.cluster import rows
from ssmil_spark.cluster.grouping import blocks_of_users
from ssmil_spark.cluster.overlap import keys_in_part
from ssmil_spark.cluster.spill import Store
from ssmil_spark.solver.arrays import Hashes, Ints, Runs
from ssmil_spark.solver.bags import NEGATIVE, Bags
from ssmil_spark.solver.features import Features, Matrix, kept
from ssmil_spark.solver.shard import Shard
from ssmil_spark.solver.workers import Message
from ssmil_spark.text import learning
from ssmil_spark.text.learning import BlockTerms, Spellings
from ssmil_spark.text.vocabulary import Vocabulary
from ssmil_spark.text.words import tokenize

OUTPUT_SCHEMA = "columns array<long>, terms array<string>"
_NO_KEYS: Hashes = np.empty(0, dtype=np.uint64)


@dataclass(frozen=True)
class Loading:
    memory_budget: int
    vocabulary: Vocabulary | None = None  # without one, texts wait for the driver's choice
    word_pairs: bool = True


@dataclass(frozen=True)
class _Block:
    content: Matrix | BlockTerms
    embeddings: tuple[Matrix, ...]
    users: Runs
    labels: NDArray[np.int8]
    keys: Hashes


class Partition:
    def __init__(self, index: int, batches: Iterable[pa.RecordBatch], loading: Loading) -> None:
        self._index, self._batches, self._loading = index, batches, loading
        self._store = Store(loading.memory_budget)
        self._blocks: deque[_Block] = deque()
        self._spellings: list[tuple[Spellings, Ints, Ints]] = []
        self._keys = _NO_KEYS
        self._shard: Shard | None = None
        self.output: list[pa.RecordBatch] = []

    def answer(self, method: str, arguments: Message) -> Message:
        handler = getattr(self if hasattr(self, method) else self._shard, method)
        reply: Message = handler(**arguments)
        return reply

    def load(self) -> Message:
        """Read all rows. The checksum does not depend on their order or their partition."""
        checksum = count = zeros = minus_ones = embedding_width = 0
        width, keep = None, self._store.keep
        for table in blocks_of_users(self._batches, self._store):
            table = table.combine_chunks()
            users = rows.users_of(table)
            labels, codes = rows.labels_of(table, users), table[rows.LABEL].to_numpy()
            checksum += rows.checksum_of(table)
            count += table.num_rows
            zeros += int(np.count_nonzero(codes == NEGATIVE))
            minus_ones += int(np.count_nonzero(codes == rows.MINUS_ONE))
            content = self._content(table, users, width)
            if not isinstance(content, BlockTerms):
                content, width = kept(content, keep), content.shape[1]
            embeddings = tuple(map(keep, rows.embeddings_of(table)))
            embedding_width = sum(embedding.shape[1] for embedding in embeddings)
            keys = rows.keys_of(table)[users.starts]
            self._blocks.append(_Block(content, embeddings, users, labels, keys))
        return {
            "checksum": checksum % 2**63,
            "rows": count,
            "users": sum(len(block.keys) for block in self._blocks),
            "zeros": zeros,
            "minus_ones": minus_ones,
            "width": width or 0,
            "embedding_width": embedding_width,
        }

    def user_keys(self, part: int, parts: int) -> Message:
        """Asked for each part in turn."""
        if part == 0:
            self._keys = np.sort(np.concatenate([_NO_KEYS, *(b.keys for b in self._blocks)]))
        keys = keys_in_part(self._keys, part, parts)
        if part == parts - 1:
            self._keys = _NO_KEYS
        return {"keys": keys}

    def term_entries(self) -> Message:
        return {"entries": sum(len(block.content.users_by_term) for block in self._blocks)}

    def term_users(self, part: int, parts: int) -> Message:
        hashes, users = learning.users_by_term([b.content for b in self._blocks], part, parts)
        return {"hashes": hashes, "users": users}

    def build(self, width: int, vocabulary: Hashes | None = None) -> Message:
        self._shard = Shard(self._bags(vocabulary), width, self._store.keep)
        return {}

    def known_terms(self) -> Message:
        """The columns whose terms this worker can spell."""
        columns = [columns for _, columns, _ in self._spellings]
        return {"columns": np.unique(np.concatenate([np.empty(0, dtype=int), *columns]))}

    def spell(self, owners: Ints) -> Message:
        """Put the names of this worker's share of the terms into the task's output."""
        wanted = owners == self._index
        for spellings, columns, own in self._spellings:
            chosen = wanted[columns]
            wanted[columns] = False
            arrays = pa.array(columns[chosen], pa.int64()), spellings.only(own[chosen])
            lists = [pa.ListArray.from_arrays([0, len(array)], array) for array in arrays]
            self.output.append(pa.record_batch(lists, ["columns", "terms"]))
        return {}

    def usage(self) -> Message:
        unit = 1 if sys.platform == "darwin" else 1024
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
        return {"peak_bytes": peak, "spilled_bytes": self._store.spilled_bytes}

    def _content(self, table: pa.Table, users: Runs, width: int | None) -> Matrix | BlockTerms:
        if rows.TEXT not in table.column_names:
            return rows.features_of(table, width)
        tokens = tokenize(rows.texts_of(table))
        if self._loading.vocabulary is not None:
            return self._loading.vocabulary.count(tokens)
        return BlockTerms.of(tokens, users, self._loading.word_pairs, self._store.keep)

    def _bags(self, vocabulary: Hashes | None) -> Iterator[Bags]:
        while self._blocks:
            block = self._blocks.popleft()
            matrix = block.content
            if vocabulary is not None:
                matrix, columns, own = block.content.count(vocabulary)
                self._spellings.append((block.content.spellings, columns, own))
            features = Features((matrix, *block.embeddings))
            yield Bags(features, block.users, block.labels, block.keys)
