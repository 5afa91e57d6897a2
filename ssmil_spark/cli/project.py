"""`--project FILE.toml`: the flags that an analyst would otherwise retype for every command."""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from ssmil_spark.cli.files import INPUT_FLAGS, read_settings
from ssmil_spark.cli.model_flags import MODEL_FLAGS
from ssmil_spark.engine.embedded import Embedded
from ssmil_spark.engine.reading import ReadOptions
from ssmil_spark.errors import InputError
from ssmil_spark.io.locations import scheme_of
from ssmil_spark.presets import preset_named

VERBS = ("train", "predict", "evaluate", "report", "cases", "cohort")
_PATHS = {*INPUT_FLAGS, "key_file"} - {"project", "flu"}
_KEYS = {
    *(option.name for option in fields(ReadOptions)),
    *("time_zone", "title", "prevalence", "days", "all_users", "dated_only", *_PATHS, *MODEL_FLAGS),
}
# A flag also wins over the project's other ways to say the same thing.
_ALTERNATIVES = ({"query", "all_users"}, {"phrases", "dates"}, {"l1", "l1_grid"})


def parse_args(parser: argparse.ArgumentParser, argv: Sequence[str]) -> argparse.Namespace:
    """As if the project's flags had been typed too, but for those that the verb lacks."""
    finder = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    finder.add_argument("--project", nargs="?")
    path = finder.parse_known_args(argv)[0].project
    if path is None or argv[0] not in VERBS:
        return parser.parse_args(argv)
    verb, *typed = argv
    values = _for_verb(_read(path), verb, typed)
    added = [word for key, value in values.items() for word in _words(key, value, path)]
    args, unknown = parser.parse_known_args([verb, *typed, *added])
    if mistyped := [word for word in unknown if word not in added or word in typed]:
        parser.error(f"unrecognized arguments: {' '.join(mistyped)}")
    return args


def _read(path: str) -> dict[str, Any]:
    if scheme_of(path):
        raise InputError(f"--project {path} must be a path on this machine")
    values, folder = read_settings(Embedded(), path, sorted(_KEYS)), Path(path).expanduser().parent

    def beside_project(name: str) -> str:
        if scheme_of(name) or (preset_named(name) and not (folder / name).is_file()):
            return name
        return str(folder / Path(name).expanduser())

    for key in _PATHS & values.keys():
        names = values[key] if isinstance(values[key], list) else [values[key]]
        if not all(isinstance(name, str) for name in names):
            raise InputError(f"{path} must give {key} as a path between quotes")
        values[key] = list(map(beside_project, names))
    return values


def _for_verb(values: dict[str, Any], verb: str, typed: Sequence[str]) -> dict[str, Any]:
    flags = (word.partition("=")[0] for word in typed if word.startswith("--"))
    given = {flag[2:].removeprefix("no-").replace("-", "_") for flag in flags}
    if verb == "train" and "model" in values:
        values["output"] = values.pop("model")
    if verb == "cohort":
        values.pop("model", None)  # its --model is another: one that finds vaccinations
        given |= {"dates"} if "model" in given else set()
    given = given.union(*(group for group in _ALTERNATIVES if group & given))
    return {key: value for key, value in values.items() if key not in given}


def _words(key: str, value: Any, path: str) -> list[str]:
    flag = key.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    if isinstance(value, dict):
        raise InputError(f"{path} has a table [{key}]: write each flag as name = value")
    if isinstance(value, list):
        return [f"--{flag}", *map(str, value)] if value else []
    return [f"--{flag}={value}"]
