"""From the paths that a user gives to the files behind them, each with its format."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import pyarrow as pa

from ssmil_spark.errors import InputError
from ssmil_spark.io.locations import Locate, Location, explained

Paths = str | Path | Iterable[str | Path]

_CODECS = {".gz": "gzip", ".deflate": "gzip", ".bz2": "bz2"}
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
    location: Location
    size: int
    format: str  # parquet, xlsx or text
    folder: Location | None = None  # set if it is one of a folder that holds nothing but Parquet
    given: str = ""  # the path or glob that led to it

    @property
    def table(self) -> str:
        """The parts of a Parquet folder are one table, which goes by the folder's name."""
        return str(self.folder or self.location)

    @property
    def codec(self) -> str | None:
        return _CODECS.get(PurePosixPath(self.location.name).suffix.lower())

    def unpacked(self, stored: BinaryIO) -> BinaryIO:
        if self.codec is None:
            return stored
        return io.BufferedReader(pa.input_stream(stored, compression=self.codec))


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
        files |= {str(f.location.resolved()): replace(f, given=given) for f in found if f.size}
    if not files:
        raise InputError("no input was given: name a file, a folder or a glob")
    return list(files.values())


def _folder_files(folder: Location, notes: list[str]) -> list[File]:
    files, skipped = [], []
    for location in sorted(_walk(folder), key=str):
        if _suffix(location) in _FORMATS or location.name.startswith("part-"):
            files.append(_file(location))
        else:
            skipped.append(location)
    if skipped:
        notes.append(f"files skipped for their type: {len(skipped)}, such as {skipped[0]}")
    elif all(file.format == "parquet" for file in files):
        return [File(file.location, file.size, file.format, folder) for file in files]
    return files


def _walk(folder: Location) -> Iterator[Location]:
    for child in folder.children():
        if not child.name.startswith(_HIDDEN):
            yield from _walk(child) if child.is_folder() else [child]


def _suffix(location: Location) -> str:
    name = PurePosixPath(location.name.lower())
    return PurePosixPath(name.stem).suffix if name.suffix in _CODECS else name.suffix


def _file(location: Location) -> File:
    if (suffix := _suffix(location)) in _UNSUPPORTED:
        raise InputError(
            f"{location} is a {suffix} file: unpack it, or save it as Parquet, CSV, JSON or .xlsx"
        )
    if (kind := _FORMATS.get(suffix)) is None:
        with location.open() as stream:
            kind = "parquet" if stream.read(4) == b"PAR1" else "text"
    return File(location, location.size(), kind)
