"""The commands' readers, for notebooks. With None for `spark`, they give pandas, without Java."""

import logging
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession

from ssmil_spark.engine.embedded import Embedded
from ssmil_spark.engine.interface import Engine
from ssmil_spark.engine.reading import ReadOptions, owners_among, read_posts
from ssmil_spark.io.files import Paths
from ssmil_spark.io.labels import read_user_labels
from ssmil_spark.io.tally import Ledger
from ssmil_spark.io.zones import Zone
from ssmil_spark.ml.frames import frame_of
from ssmil_spark.spark.blocks import SparkBlocks
from ssmil_spark.spark.engine import SparkEngine
from ssmil_spark.users.blocks import TYPES

log = logging.getLogger(__name__)


def read_messages(
    spark: SparkSession | None,
    paths: Paths,
    *,
    labels: Paths | bool = True,
    time_zone: str | None = None,
    **options: Any,
) -> Any:
    """One row per message, from files, folders or globs. Logs what was left out.

    `options` are the commands' input flags, such as `source` and `user_col`. `labels` may name
    tables of labels, or be False to ignore the posts' own label column.
    """
    tables = (() if labels else None) if isinstance(labels, bool) else labels
    posts = read_posts(_engine(spark, time_zone), paths, ReadOptions(**options), labels=tables)
    posts = posts.stored()
    _log(posts.ledger)
    if isinstance(posts.blocks, SparkBlocks):
        return posts.blocks.to_frame(pa.table, posts.schema)
    parts = [table.select(posts.schema.names) for table in posts.blocks.tables()]
    table = pa.concat_tables(parts) if parts else posts.schema.empty_table()
    order = [name for name in ("user_id", "created_at", "message_id") if name in table.column_names]
    return table.sort_by([(name, "ascending") for name in order]).to_pandas()


def read_labels(
    spark: SparkSession | None,
    paths: Paths,
    *,
    level: str | None = None,
    extra_cols: Sequence[str] = (),
    messages: Any = None,
    **options: Any,
) -> Any:
    """One row per labelled user: user_id, label, and any `extra_cols` as text.

    Of plain labels, the later file wins. A page's verdicts also give stands_for. Labels that
    name posts by message_id alone find their users in the frame `messages`.
    """

    def find_owners(wanted: pa.Array) -> pa.Table:
        names = {name: name for name in ("user_id", "message_id")}
        schema = pa.schema([(name, TYPES[name]) for name in ("message_id", "user_id")])

        def work(block: pa.Table) -> pa.Table:
            return owners_among(wanted, block.select(schema.names).cast(schema))

        return frame_of(frame_of(messages).by_user(names, work, schema)).to_arrow()

    given, ledger = ReadOptions(**options), Ledger()
    has_ids = messages is not None and "message_id" in frame_of(messages).columns
    engine = _engine(spark, None)
    labels = read_user_labels(
        engine.locate,
        paths,
        given.label_columns(engine.zone, extra_cols),
        ledger,
        level=level or given.label_level,
        find_owners=find_owners if has_ids else None,
        key_file=given.key_file,
    ).table
    _log(ledger)
    return labels.to_pandas() if spark is None else spark.createDataFrame(labels)


def _engine(spark: SparkSession | None, time_zone: str | None) -> Engine:
    zone = None if time_zone is None else Zone.named(time_zone)
    return Embedded(zone) if spark is None else SparkEngine(spark, zone)


def _log(ledger: Ledger) -> None:
    if ledger.left_out:
        log.warning("left out: %s", ledger.reasons)
    for note in ledger.notes:
        log.warning("%s", note)
