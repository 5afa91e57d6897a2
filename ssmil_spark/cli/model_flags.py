"""The flags and config files that set up an `SSMClassifier`, and the flags that load a model."""

import argparse
import tomllib
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from ssmil_spark.errors import InputError
from ssmil_spark.io import storage
from ssmil_spark.ml import params
from ssmil_spark.ml.classifier import SSMClassifier
from ssmil_spark.ml.model import SSMModel
from ssmil_spark.presets import preset_exists, read_preset
from ssmil_spark.text.keywords import parse_keywords

_OPTIONS = {
    "workers" if option.name == "num_workers" else option.name: option
    for option in (*params.SOLVING, *params.VOCABULARY, params.ENCODER)
}


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group("model")
    flags.add_argument("--config", metavar="FILE", help="these settings as TOML; flags win")
    for name, option in _OPTIONS.items():
        how: dict[str, Any] = {"type": option.kind, "help": option.doc}
        if option.kind is bool:
            how = {"action": argparse.BooleanOptionalAction, "help": option.doc}
        elif option.kind == list[float]:
            how |= {"type": float, "nargs": "+"}
        elif name == "keywords":
            how |= {"type": str, "metavar": "FILE"}
        if option.default is not None and option.kind is not bool:
            how["help"] += f" (default {option.default})"
        flags.add_argument(f"--{name.replace('_', '-')}", **how)


def make_classifier(spark: SparkSession, args: argparse.Namespace) -> SSMClassifier:
    values = _read_config(spark, args.config) if args.config else {}
    values |= {name: given for name in _OPTIONS if (given := getattr(args, name)) is not None}
    if isinstance(values.get("keywords"), str):
        values["keywords"] = list(parse_keywords(read_text_file(spark, values["keywords"])))
    classifier = SSMClassifier(**{_OPTIONS[name].param: value for name, value in values.items()})
    _ = classifier.settings  # a bad value should not wait for the data
    return classifier


def add_saved_model_flags(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    parser.add_argument("--model", required=required, help="the folder that `train` wrote")
    parser.add_argument("--encoder", help="where the model's encoder is now, if it has moved")


def load_model(args: argparse.Namespace) -> SSMModel:
    """The model, set to read the columns that `read_input` gives."""
    model: SSMModel = SSMModel.load(args.model)
    model.setParams(**{option.param: None for option in params.COLUMNS})
    return model.setParams(encoder=args.encoder) if args.encoder else model


def read_text_file(spark: SparkSession, path: str) -> str:
    """A file of the user's or, where there is none, the packaged `conf/NAME`."""
    name = Path(path).name
    if not storage.exists(spark, path):
        if path in (name, f"conf/{name}") and preset_exists(name):
            return read_preset(name)
        raise InputError(f"{path} does not exist")
    try:
        return storage.read_bytes(spark, path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def _read_config(spark: SparkSession, path: str) -> dict[str, Any]:
    try:
        table = tomllib.loads(read_text_file(spark, path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    values = {name.lower().replace("-", "_"): value for name, value in table.items()}
    if unknown := sorted(values.keys() - _OPTIONS.keys()):
        raise InputError(f"{path} sets {unknown[0]!r}, which is not one of {', '.join(_OPTIONS)}")
    return values
