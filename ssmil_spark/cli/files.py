"""The small files that flags name, and the outputs."""

import argparse
import logging
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ssmil_spark.engine.interface import Engine
from ssmil_spark.errors import InputError
from ssmil_spark.io.locations import Location, explained
from ssmil_spark.io.outputs import Output, holds
from ssmil_spark.io.pseudonyms import key_path
from ssmil_spark.io.results import table_format
from ssmil_spark.io.streams import encoding_of
from ssmil_spark.presets import preset_named, read_preset
from ssmil_spark.text.lists import Entry, parse_list

log = logging.getLogger(__name__)

INPUT_FLAGS = (
    *("input", "labels", "model", "reviewed", "config", "keywords", "watchlist", "symptoms"),
    *("grammar", "examples"),
    *("query", "phrases", "dates", "message_labels", "flu", "project"),
)


def input_paths(args: argparse.Namespace) -> Iterator[str | Path]:
    """What a run reads, and no output may replace."""
    for value in (getattr(args, flag, None) for flag in INPUT_FLAGS):
        paths = value if isinstance(value, list) else [value]
        yield from (path for path in paths if path and isinstance(path, str | Path))


def checked_output(engine: Engine, args: argparse.Namespace, marker: str | None = None) -> Output:
    """Refuses now what could not be written later."""
    inputs = list(map(engine.locate, input_paths(args)))
    output = Output(engine.locate(args.output), args.overwrite, inputs, marker)
    output.check()
    output.try_writing()
    return output


def checked_summary(engine: Engine, args: argparse.Namespace) -> Location:
    """The summary replaces an earlier one, so it must be none of the run's other files."""
    summary = engine.locate(args.summary)
    others = [*input_paths(args), *(getattr(args, f, None) for f in ("output", "encoder"))]
    if "key_file" in args:
        others.append(key_path(args.key_file))
    for path in filter(None, others):
        given = engine.locate(path)
        if any(holds(own.resolved(), summary.resolved()) for own in given.matches() or [given]):
            raise InputError(f"--summary {args.summary} would write into {path}: choose another")
    with explained(summary):
        if summary.is_folder():
            raise InputError(f"--summary {args.summary} is a folder: name a file")
        if not summary.exists():
            Output(summary).try_writing()
    return summary


def checked_table_output(engine: Engine, args: argparse.Namespace) -> Output:
    table_format(args.output)
    return checked_output(engine, args)


def read_text_file(engine: Engine, path: str) -> str:
    """A file of the user's or, where there is none, the packaged one of that name."""
    file = engine.locate(path)
    if (preset := preset_named(path)) and (not file.exists() or file.is_folder()):
        return read_preset(preset)
    if not file.exists():
        raise InputError(f"{path} does not exist")
    data = file.read_bytes()
    if (encoding := encoding_of(data)) == "cp1252":
        log.warning("%s was read as Windows-1252: if it is in another, save it as UTF-8", path)
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in a known encoding: save it as UTF-8") from None


def read_examples(engine: Engine, path: str) -> list[str]:
    sentences = list(filter(None, map(str.strip, read_text_file(engine, path).splitlines())))
    if not sentences:
        raise InputError(f"{path} is empty: write one example sentence a line")
    return sentences


def read_settings(engine: Engine, path: str, known: Sequence[str]) -> dict[str, Any]:
    """A TOML file of flags, which may be written with dashes or underscores."""
    try:
        table = tomllib.loads(read_text_file(engine, path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    values = {name.lower().replace("-", "_"): value for name, value in table.items()}
    if unknown := sorted(values.keys() - known):
        raise InputError(f"{path} sets {unknown[0]!r}, which is not one of {', '.join(known)}")
    return values


def read_list(engine: Engine, path: str | None, preset: str = "") -> list[Entry]:
    """With no path, the packaged list."""
    return parse_list(read_preset(preset) if path is None else read_text_file(engine, path))
