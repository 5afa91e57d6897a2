"""What an engine does: it reaches files, groups rows by user, and runs functions where rows are."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from ssmil_spark.io.files import File
from ssmil_spark.io.formats.fields import Fields, Records
from ssmil_spark.io.locations import Location
from ssmil_spark.io.zones import Zone
from ssmil_spark.solver.workers import Workers
from ssmil_spark.users.ordering import Order
from ssmil_spark.users.partition import Loaded, Loading, Partition
from ssmil_spark.users.spill import Store

# A pass costs rows / workers on the workers and a little per worker on the driver, so the best
# number of workers grows as the root of the rows.
_ROWS_FOR_ONE_WORKER = 5_000
_COST_OF_AN_ENCODED_ROW = 100


def worthwhile_workers(rows: int, loading: Loading | None = None) -> int:
    cost = _COST_OF_AN_ENCODED_ROW if loading and loading.embedder else 1
    return max(math.ceil(math.sqrt(rows * cost / _ROWS_FOR_ONE_WORKER)), 1)


class ResidentWorkers(Workers[Partition], Protocol):
    """Workers that have loaded their users, and keep them for a whole fit."""

    size: int
    loaded: list[Loaded]
    relaunches: int
    seconds: defaultdict[str, float]  # load, executors and channel

    def term_names(self, width: int) -> list[str]:
        """The name of each learned term. Ask this last: it may end the workers."""


class Loadable(Protocol):
    def workers(
        self, loading: Loading, count: int | None
    ) -> AbstractContextManager[ResidentWorkers]:
        """By default, as many as the data is worth."""


class Blocks(Loadable, Protocol):
    """Rows with a KEY. Each function gets blocks that hold all the rows of their users.

    A summary is a small result, which comes to the driver.
    """

    def map[Summary](self, work: Callable[[pa.Table], Summary]) -> list[Summary]: ...

    def transform[Summary](
        self, work: Callable[[pa.Table], tuple[pa.Table, Summary]]
    ) -> tuple[Blocks, list[Summary]]:
        """The tables that `work` gives stay with the engine."""

    def finer(self) -> Blocks:
        """The same rows, shared out for work that is slow per row."""

    def tables(self) -> Iterator[pa.Table]:
        """All rows, brought to the driver a few at a time, in no order."""

    def write_parquet(
        self,
        folder: Location,
        finish: Callable[[pa.Table], pa.Table],
        schema: pa.Schema,
        order: Order,
    ) -> None:
        """`finish` gets any rows, not whole users."""

    def release(self) -> None:
        """Free the room that the rows take."""


class Engine(Protocol):
    zone: Zone
    store: Store  # for what the driver holds

    @property
    def slots(self) -> int:
        """How many tasks can run at once."""

    def locate(self, path: str | Path) -> Location: ...

    def share(self, path: Path, name: str) -> Callable[[], Path]:
        """Hand a file of this machine to the tasks. The result finds it there."""

    def read[Summary](
        self,
        files: Sequence[File],
        fields: Fields,
        clean: Callable[[Records], tuple[pa.Table, Summary]],
    ) -> tuple[Blocks, list[Summary]]: ...

    def generate(
        self, folder: Location, draw: Callable[[int], pa.Table], parts: int, schema: pa.Schema
    ) -> int:
        """Write the tables that `draw` gives for each part as Parquet. Gives their rows."""
