"""Opening files of any format as tables of the columns asked for."""

import re
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, StructType

from ssmil_spark.errors import InputError
from ssmil_spark.io.columns import Request, Table, make_table, match_name, quoted
from ssmil_spark.io.delimited import DelimitedLayout
from ssmil_spark.io.files import File, literal, read_head, shown
from ssmil_spark.io.json_files import JsonLayout, looks_like_json
from ssmil_spark.io.workbook import read_workbook

_INFER_PARTITION_TYPES = "spark.sql.sources.partitionColumnTypeInference.enabled"
_DAMAGE = re.compile(
    r"FAILED_READ_FILE|CANNOT_READ_FILE_FOOTER|not a Parquet file|PARQUET_TYPE_ILLEGAL"
    r"|CANNOT_MERGE|Conflicting directory structures"
)


def open_tables(spark: SparkSession, files: Sequence[File], request: Request) -> list[Table]:
    """Files of one layout are read together, so that a thousand of them make one scan."""
    tables = []
    parquet: dict[tuple[str, str | None], list[File]] = defaultdict(list)
    texts: dict[DelimitedLayout | JsonLayout, list[File]] = defaultdict(list)
    for file in files:
        if file.format == "parquet":
            parquet[file.given, file.folder].append(file)
        elif file.format == "xlsx":
            tables += read_workbook(spark, file, request)
        else:
            texts[_layout(spark, file, request)].append(file)
    tables += [_read_parquet(spark, group, request) for group in parquet.values()]
    return tables + [layout.read(spark, group) for layout, group in texts.items()]


def stack(frames: Iterable[DataFrame]) -> DataFrame:
    return reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), frames)


def parsed_once(frame: DataFrame) -> DataFrame:
    """Cache a frame. Spark finds a cache by its plan, so a constant of its own keeps it from
    answering for a later read of the same path, when the file may have been edited."""
    return frame.withColumn("_read", F.lit(secrets.randbits(63))).persist().drop("_read")


@contextmanager
def damage_explained(what: str) -> Iterator[None]:
    """Turn Spark's failure to read a file into one line."""
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        text = str(error)
        if not _DAMAGE.search(text):
            raise
        if "CANNOT_MERGE" in text or "Conflicting" in text:
            fix = "its files differ in layout, so give each with its own --input"
        elif "PARQUET_TYPE_ILLEGAL" in text:
            fix = "it has a column of a type that Spark lacks, so save it without that one"
        else:
            named = re.search(r"\b[a-z0-9]+:/[^\s;]*[^\s;.]", text)
            what = shown(named[0]) if named else what
            fix = "it is damaged or cut short, so export it again"
        raise InputError(f"cannot read {what}: {fix}") from error


def _layout(spark: SparkSession, file: File, request: Request) -> DelimitedLayout | JsonLayout:
    head, whole = read_head(spark, file)
    if "\0" in head[:16]:
        raise InputError(f"{file.name} is not UTF-8 text: save it as UTF-8 (in Excel, CSV UTF-8)")
    layout = JsonLayout if looks_like_json(file, head) else DelimitedLayout
    return layout.of(file, head, whole, request)


def _read_parquet(spark: SparkSession, files: Sequence[File], request: Request) -> Table:
    folder, name = files[0].folder, files[0].given
    reader = spark.read.option("mergeSchema", len(files) > 1)
    if folder and "=" not in files[0].uri.removeprefix(folder).rpartition("/")[0]:
        reader = reader.option("recursiveFileLookup", True)
    # Spark otherwise refuses the nanoseconds that pandas writes. It stays set, for the scan.
    spark.conf.set("spark.sql.legacy.parquet.nanosAsLong", "true")
    inferring = spark.conf.get(_INFER_PARTITION_TYPES)
    spark.conf.set(_INFER_PARTITION_TYPES, "false")  # or the folder user_id=007 is user 7
    try:
        with damage_explained(name):
            frame = reader.parquet(*map(literal, [folder] if folder else [f.uri for f in files]))
    finally:
        spark.conf.set(_INFER_PARTITION_TYPES, inferring or "true")
    fields = {path: _field(frame.schema, path, name) for path in request.paths}
    columns = {path: F.col(".".join(map(quoted, keys))) for path, keys in fields.items() if keys}
    request.check(name, columns, list(_leaves(frame.schema)))
    return make_table(frame, columns, "parquet", file=F.lit(name))


def _field(kind: DataType, path: str, file: str) -> list[str] | None:
    """The names that lead to `path`. A column that is literally so named wins."""
    if not isinstance(kind, StructType):
        return None
    if path in kind.names:
        return [path]
    first, _, rest = path.partition(".")
    outer = match_name(first, kind.names, file) if rest else None
    if outer and (inner := _field(kind[outer].dataType, rest, file)):
        return [outer, *inner]
    name = match_name(path, kind.names, file)
    return [name] if name else None


def _leaves(schema: StructType) -> Iterator[str]:
    for field in schema:
        if isinstance(field.dataType, StructType):
            yield from (f"{field.name}.{name}" for name in _leaves(field.dataType))
        else:
            yield field.name
