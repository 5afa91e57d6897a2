"""The engine for one machine: threads in this process, and files for what memory cannot hold."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from ssmil_spark.engine.interface import ResidentWorkers, worthwhile_workers
from ssmil_spark.engine.resources import usable_cores, usable_memory
from ssmil_spark.engine.threads import in_parallel, thread_workers
from ssmil_spark.io.files import File
from ssmil_spark.io.formats.fields import Fields, Piece, Records
from ssmil_spark.io.locations import LocalPath, Location
from ssmil_spark.io.results import write_parquet
from ssmil_spark.io.splits import splits_of
from ssmil_spark.io.zones import Zone
from ssmil_spark.progress import advance
from ssmil_spark.users import grouping
from ssmil_spark.users.ordering import Order, in_order
from ssmil_spark.users.partition import Loading
from ssmil_spark.users.spill import Store

# Of the memory, this share holds data. The rest is for the blocks in work, and for the driver.
_DATA_SHARE = 0.4
_BYTES_PER_THREAD = 512 << 20
_FINER = 64


class Embedded:
    def __init__(self, zone: Zone | None = None, memory: int | None = None) -> None:
        """`memory` is what the whole process may use; by default, all that it can."""
        memory = memory or usable_memory()
        self.zone = zone or Zone()
        self.slots = max(min(usable_cores(), memory // _BYTES_PER_THREAD), 1)
        self.store = Store(int(_DATA_SHARE * memory))

    def locate(self, path: str | Path) -> Location:
        return LocalPath(path)

    def share(self, path: Path, name: str) -> Callable[[], Path]:
        return lambda: path

    def read[Summary](
        self,
        files: Sequence[File],
        fields: Fields,
        clean: Callable[[Records], tuple[pa.Table, Summary]],
    ) -> tuple[LocalBlocks, list[Summary]]:
        splits = [split for file in files for split in splits_of(file, fields)]
        size, rows = sum(split.size for split in splits), 0

        def pieces() -> Iterator[Piece]:
            before = 0
            for split in splits:
                for piece, done in split.pieces():
                    yield piece
                    advance("reading", f"{rows:,} rows", before + done, size)
                before += split.size

        runs, summaries = [], []
        for run, summary in in_parallel(lambda p: self.kept(clean(p())), pieces(), self.slots):
            runs.append(run)
            summaries.append(summary)
            rows += len(run)
        return LocalBlocks(self, list(filter(len, runs))), summaries

    def hold(self, table: pa.Table, keyed: Callable[[pa.Table], pa.Table]) -> LocalBlocks:
        """Rows that are in memory already. `keyed` gives some of them their KEY."""
        parts = slices_of(table, self.slots)
        runs = in_parallel(lambda part: self.kept((keyed(part), None))[0], parts, self.slots)
        return LocalBlocks(self, list(runs))

    def generate(
        self, folder: Location, draw: Callable[[int], pa.Table], parts: int, schema: pa.Schema
    ) -> int:
        sizes = []

        def tables() -> Iterator[pa.Table]:
            for table in in_parallel(draw, range(parts), self.slots):
                sizes.append(len(table))
                advance("writing", f"{sum(sizes):,} rows", len(sizes), parts)
                yield table

        write_parquet(folder, tables(), schema)
        return sum(sizes)

    def kept[Summary](self, result: tuple[pa.Table, Summary]) -> tuple[pa.Table, Summary]:
        table, summary = result
        return self.store.keep_table(grouping.sorted_by_user(table)) if table else table, summary


@dataclass(frozen=True)
class LocalBlocks:
    engine: Embedded
    runs: list[pa.Table]  # each sorted by user; a block is merged from them when it is needed
    fineness: int = 1

    def map[Summary](self, work: Callable[[pa.Table], Summary]) -> list[Summary]:
        blocks, summaries = self._blocks(self.engine.slots), []
        for summary in in_parallel(lambda block: work(block()), blocks, self.engine.slots):
            summaries.append(summary)
            advance("", f"block {len(summaries)} of {len(blocks)}", len(summaries), len(blocks))
        return summaries

    def transform[Summary](
        self, work: Callable[[pa.Table], tuple[pa.Table, Summary]]
    ) -> tuple[LocalBlocks, list[Summary]]:
        results = self.map(lambda block: self.engine.kept(work(block)))
        runs = [run for run, _ in results if run]
        return LocalBlocks(self.engine, runs), [summary for _, summary in results]

    def finer(self) -> LocalBlocks:
        return replace(self, fineness=_FINER)

    def workers(
        self, loading: Loading, count: int | None
    ) -> AbstractContextManager[ResidentWorkers]:
        rows = sum(map(len, self.runs))
        count = count or min(worthwhile_workers(rows, loading), self.engine.slots)
        return thread_workers(self._blocks(count), loading, count, self.engine.store)

    def tables(self) -> Iterator[pa.Table]:
        return iter(self.runs)

    def write_parquet(
        self,
        folder: Location,
        finish: Callable[[pa.Table], pa.Table],
        schema: pa.Schema,
        order: Order,
    ) -> None:
        write_parquet(folder, in_order(map(finish, self.runs), order, self.engine.store), schema)

    def release(self) -> None:
        self.runs.clear()

    def _blocks(self, threads: int) -> list[Callable[[], pa.Table]]:
        """As many for each thread."""
        if not self.runs:
            return []
        size = sum(run.nbytes for run in self.runs) * self.fineness
        rounds = math.ceil(size / grouping.block_bytes(self.runs[0]) / threads)
        return grouping.merged(self.runs, rounds * threads)


def slices_of(table: pa.Table, least: int = 1, finer: bool = False) -> list[pa.Table]:
    """At least so many if there are rows enough, and none much larger than a block."""
    count = max(math.ceil(table.nbytes * (_FINER if finer else 1) / grouping.BLOCK_BYTES), least)
    rows = max(math.ceil(len(table) / count), 1)
    return [table[start : start + rows] for start in range(0, len(table), rows)]
