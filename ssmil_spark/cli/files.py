"""The small files that flags name, and the outputs."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from ssmil_spark.engine.interface import Engine
from ssmil_spark.errors import InputError
from ssmil_spark.io.outputs import Output
from ssmil_spark.io.results import table_format
from ssmil_spark.presets import preset_exists, read_preset
from ssmil_spark.text.lists import parse_keywords

_INPUT_FLAGS = (
    *("input", "labels", "model", "reviewed", "config", "keywords", "watchlist", "symptoms"),
    *("query", "phrases", "dates", "message_labels", "flu"),
)


def input_paths(args: argparse.Namespace) -> Iterator[str | Path]:
    """What a run reads, and no output may replace."""
    for value in (getattr(args, flag, None) for flag in _INPUT_FLAGS):
        paths = value if isinstance(value, list) else [value]
        yield from (path for path in paths if path and isinstance(path, str | Path))


def checked_output(engine: Engine, args: argparse.Namespace, marker: str | None = None) -> Output:
    """Refuses now what could not be written later."""
    inputs = list(map(engine.locate, input_paths(args)))
    output = Output(engine.locate(args.output), args.overwrite, inputs, marker)
    output.check()
    return output


def checked_table_output(engine: Engine, args: argparse.Namespace) -> Output:
    table_format(args.output)
    return checked_output(engine, args)


def read_text_file(engine: Engine, path: str) -> str:
    """A file of the user's or, where there is none, the packaged `conf/NAME`."""
    name, file = Path(path).name, engine.locate(path)
    if not file.exists():
        if path in (name, f"conf/{name}") and preset_exists(name):
            return read_preset(name)
        raise InputError(f"{path} does not exist")
    try:
        return file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def read_phrases(engine: Engine, path: str | None, preset: str = "") -> dict[str, str]:
    """Each phrase of a keyword file with its group; with no path, of the packaged list."""
    return parse_keywords(read_preset(preset) if path is None else read_text_file(engine, path))
