"""From the paths that a user gives to the files behind them, each with its format."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from ssmil_spark.errors import InputError
from ssmil_spark.io.storage import locate, matches, read_start

Paths = str | Path | Iterable[str | Path]

HEAD_BYTES = 1 << 17
_COMPRESSED = re.compile(r"\.(gz|bz2|deflate)$")
_FORMATS = {
    **dict.fromkeys([".parquet", ".parq", ".pq"], "parquet"),
    **dict.fromkeys([".csv", ".tsv", ".tab", ".json", ".jsonl", ".ndjson"], "text"),
    **dict.fromkeys([".xlsx", ".xlsm"], "xlsx"),
}
_UNSUPPORTED = {".xls", ".ods", ".numbers", ".zip", ".zst", ".xz", ".7z", ".tar", ".tgz", ".mat"}
# Spark's bookkeeping, hidden files and Excel's lock files.
_HIDDEN = ("_", ".", "~$")


@dataclass(frozen=True)
class File:
    uri: str
    size: int
    format: str  # parquet, xlsx or text
    given: str  # the path or glob that led here
    folder: str | None  # set if the file is one of a folder that holds nothing but Parquet

    @property
    def name(self) -> str:
        return shown(self.uri)


def as_list(paths: Paths) -> list[str]:
    return [str(paths)] if isinstance(paths, str | Path) else [str(path) for path in paths]


def shown(uri: str) -> str:
    return re.sub(r"^file:/+", "/", uri)


def literal(uri: str) -> str:
    """Spark reads every path as a glob."""
    return re.sub(r"([\[\]{}*?\\])", r"\\\1", uri)


def list_files(spark: SparkSession, paths: Paths, notes: list[str]) -> list[File]:
    """Every data file once, in the order given and then by name. Skipped files go to `notes`."""
    files: dict[str, File] = {}
    for given in as_list(paths):
        statuses = matches(spark, given)
        if not statuses:
            raise InputError(f"{given} does not exist: check the path")
        found = []
        for status in statuses:
            name = status.getPath().getName()
            if len(statuses) > 1 and name.startswith(_HIDDEN):
                continue
            if status.isDirectory():
                found += _folder_files(spark, status, given, notes)
            else:
                uri, size = status.getPath().toString(), status.getLen()
                found.append(File(uri, size, _format(spark, uri, size), given, None))
        if not any(file.size for file in found):
            raise InputError(f"{given} is empty: it holds no Parquet, CSV, JSON or .xlsx data")
        notes += [f"{file.name} is empty" for file in found if not file.size]
        files |= {file.uri: file for file in found if file.size}
    if not files:
        raise InputError("no input was given: name a file, a folder or a glob")
    return list(files.values())


def read_head(spark: SparkSession, file: File) -> tuple[str, bool]:
    """The start of a text file, and whether that is all of it."""
    data = read_start(spark, file.uri, HEAD_BYTES)
    return data.decode("utf-8-sig", errors="replace"), len(data) < HEAD_BYTES


def _folder_files(spark: SparkSession, folder: Any, given: str, notes: list[str]) -> list[File]:
    root = folder.getPath().toString()
    data, skipped = [], []
    for uri, size in sorted(_walk(locate(spark, root)[0], folder)):
        if _suffix(uri) in _FORMATS or uri.rpartition("/")[2].startswith("part-"):
            data.append((uri, size, _format(spark, uri, size)))
        else:
            skipped.append(uri)
    if skipped:
        notes.append(f"files skipped for their type: {len(skipped)}, such as {shown(skipped[0])}")
    whole = not skipped and all(kind == "parquet" for _, _, kind in data)
    return [File(*entry, given, root if whole else None) for entry in data]


def _walk(system: Any, folder: Any) -> Iterator[tuple[str, int]]:
    for status in system.listStatus(folder.getPath()):
        uri = status.getPath().toString()
        if uri.rpartition("/")[2].startswith(_HIDDEN):
            continue
        if status.isDirectory():
            yield from _walk(system, status)
        else:
            yield uri, status.getLen()


def _suffix(uri: str) -> str:
    return Path(_COMPRESSED.sub("", uri)).suffix.lower()


def _format(spark: SparkSession, uri: str, size: int) -> str:
    suffix = _suffix(uri)
    if suffix in _UNSUPPORTED:
        raise InputError(
            f"{shown(uri)} is a {suffix} file: unpack it, or save it as Parquet, CSV, JSON or .xlsx"
        )
    kind = _FORMATS.get(suffix)
    if kind is None:
        kind = "parquet" if size and read_start(spark, uri, 4) == b"PAR1" else "text"
    if kind != "xlsx" and uri.rpartition("/")[2].startswith(("_", ".")):
        raise InputError(f"Spark skips names that start with _ or a dot: rename {shown(uri)}")
    return kind
