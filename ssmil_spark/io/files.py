"""From the paths that a user gives to the files behind them, each with its format."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from ssmil_spark.errors import InputError
from ssmil_spark.io.lakes import refuse_logged_tables
from ssmil_spark.io.locations import Locate, Location, explained
from ssmil_spark.io.streams import codec_of

Paths = str | Path | Iterable[str | Path]

_COMPRESSED = re.compile(r"\.(gz|deflate|bz2|xz|zstd?)$")
_ENDING = re.compile(r"\.\d*[a-z]\w*$")
_FORMATS = {
    **dict.fromkeys([".parquet", ".parq", ".pq"], "parquet"),
    **dict.fromkeys([".csv", ".tsv", ".tab", ".json", ".jsonl", ".ndjson"], "text"),
    **dict.fromkeys([".xlsx", ".xlsm"], "xlsx"),
}
_UNSUPPORTED = {".xls", ".ods", ".numbers", ".zip", ".7z", ".tar", ".tgz", ".mat"}
# Spark's bookkeeping, hidden files and Excel's lock files.
_HIDDEN = ("_", ".", "~$")
_PARQUET_MARK = b"PAR1"
_MISSING_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    location: Location
    size: int
    format: str  # parquet, xlsx or text
    folder: Location | None = None  # set if it is one of a folder that holds nothing but Parquet

    @property
    def table(self) -> str:
        """The parts of a Parquet folder are one table, which goes by the folder's name."""
        return str(self.folder or self.location)

    @property
    def partition(self) -> dict[str, str | None]:
        """The values that folders such as user_id=007 give to all of its rows."""
        folders = str(self.location).split("/")[:-1]
        pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
        return {unquote(k): None if v == _MISSING_PARTITION else unquote(v) for k, v in pairs}


def as_list(paths: Paths) -> list[str]:
    return [str(paths)] if isinstance(paths, str | Path) else [str(path) for path in paths]


def list_files(locate: Locate, paths: Paths, notes: list[str]) -> list[File]:
    """Every data file once, in the order given and then by name. Skipped files go to `notes`."""
    files: dict[str, File] = {}
    for given in as_list(paths):
        if not (matches := locate(given).matches()):
            raise InputError(f"{given} does not exist: check the path")
        found = []
        with explained(given):
            for match in matches:
                if len(matches) == 1 or not match.name.startswith(_HIDDEN):
                    found += _folder_files(match, notes) if match.is_folder() else [_file(match)]
        if not any(file.size for file in found):
            raise InputError(f"{given} is empty: it holds no Parquet, CSV, JSON or .xlsx data")
        notes += [f"{file.location} is empty" for file in found if not file.size]
        files |= {str(f.location.resolved()): f for f in found if f.size}
    if not files:
        raise InputError("no input was given: name a file, a folder or a glob")
    refuse_logged_tables(f.location.resolved() for f in files.values() if f.format == "parquet")
    return list(files.values())


def _folder_files(folder: Location, notes: list[str]) -> list[File]:
    files, skipped = [], []
    for location in sorted(_walk(folder), key=str):
        if _holds_data(location):
            files.append(_file(location))
        else:
            skipped.append(location)
    if skipped:
        notes.append(f"files skipped for their type: {len(skipped)}, such as {skipped[0]}")
    elif all(file.format == "parquet" for file in files):
        return [replace(file, folder=folder) for file in files]
    return files


def _walk(folder: Location) -> Iterator[Location]:
    for child in folder.children():
        if not child.name.startswith(_HIDDEN):
            yield from _walk(child) if child.is_folder() else [child]


def _holds_data(location: Location) -> bool:
    if (suffix := _suffix(location)) in _FORMATS or location.name.startswith("part-"):
        return True
    if suffix:
        return False
    start = _start_of(location)  # a dump has no ending, and neither has a README
    return bool(codec_of(start) or start.startswith(_PARQUET_MARK) or re.match(rb"\[?\s*{", start))


def _suffix(location: Location) -> str:
    found = _ENDING.search(_COMPRESSED.sub("", location.name.lower()))
    return found[0] if found else ""


def _start_of(location: Location) -> bytes:
    with location.open() as stream:
        return stream.read(16)


def _file(location: Location) -> File:
    if (suffix := _suffix(location)) in _UNSUPPORTED:
        raise InputError(
            f"{location} is a {suffix} file: unpack it, or save it as Parquet, CSV, JSON or .xlsx"
        )
    if (kind := _FORMATS.get(suffix)) is None:
        kind = "parquet" if _start_of(location).startswith(_PARQUET_MARK) else "text"
    return File(location, location.size(), kind)
