"""The engine for a cluster, or for Spark on one machine."""

import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from pathlib import Path

import pyarrow as pa
from pyspark.sql import DataFrame, Observation, SparkSession
from pyspark.sql import functions as F

from ssmil_spark.engine.resources import usable_memory
from ssmil_spark.io.files import File
from ssmil_spark.io.formats.fields import Fields, Records
from ssmil_spark.io.locations import Location
from ssmil_spark.io.zones import Zone
from ssmil_spark.spark import hadoop
from ssmil_spark.spark.blocks import SparkBlocks, write_frame
from ssmil_spark.spark.mapping import map_numbers
from ssmil_spark.spark.packing import packed
from ssmil_spark.spark.resources import possible_slots
from ssmil_spark.spark.scans import scans
from ssmil_spark.spark.shipping import context_of, ship_file
from ssmil_spark.users.spill import Store

_LEAST_BUCKETS, _MOST_BUCKETS = 64, 8192
_BUCKETS_PER_SLOT = 16
_LEAST_BYTES_PER_SLOT = 4 << 20
_BYTES_PER_BUCKET = 64 << 20


class SparkEngine:
    def __init__(self, spark: SparkSession, zone: Zone | None = None) -> None:
        self.spark, self._context = spark, context_of(spark)
        self.zone = zone or Zone.named(str(spark.conf.get("spark.sql.session.timeZone")))
        self.store = Store(usable_memory() // 8)

    @property
    def slots(self) -> int:
        return possible_slots(self._context)

    def locate(self, path: str | Path) -> Location:
        return hadoop.locate(self.spark, path)

    def share(self, path: Path, name: str) -> Callable[[], Path]:
        return ship_file(self.spark, path, name)

    def read[Summary](
        self,
        files: Sequence[File],
        fields: Fields,
        clean: Callable[[Records], tuple[pa.Table, Summary]],
    ) -> tuple[SparkBlocks, list[Summary]]:
        size = sum(file.size for file in files)
        slots = self.slots
        # Dynamic allocation offers thousands of slots, whatever the input's size.
        busy_slots = min(slots, size // _LEAST_BYTES_PER_SLOT)
        buckets = max(_LEAST_BUCKETS, _BUCKETS_PER_SLOT * busy_slots, size // _BYTES_PER_BUCKET)
        buckets = min(buckets, _MOST_BUCKETS)

        def pack(_: int, records: Iterable[Records]) -> Iterator[pa.Table]:
            return packed(map(clean, records), buckets)

        # Spark finds a cache by its plan. A number of its own keeps this one from answering for a
        # later read of the same path, when the file may have been edited.
        frames = scans(self.spark, files, fields, partial(pack, secrets.randbits(63)), slots)
        return SparkBlocks.of(reduce(DataFrame.union, frames), buckets)

    def generated(
        self, draw: Callable[[int], pa.Table], parts: int, schema: pa.Schema
    ) -> DataFrame:
        tasks = min(parts, self._context.defaultParallelism)
        return map_numbers(self.spark, parts, tasks, partial(map, draw), schema)

    def generate(
        self, folder: Location, draw: Callable[[int], pa.Table], parts: int, schema: pa.Schema
    ) -> int:
        written, frame = Observation(), self.generated(draw, parts, schema)
        write_frame(frame.observe(written, F.count(F.lit(1)).alias("rows")), folder)
        return int(written.get["rows"])
