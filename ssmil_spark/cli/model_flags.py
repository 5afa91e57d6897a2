"""The flags and config files that set up training, and the flags that load a model."""

import argparse
from dataclasses import replace
from typing import Any

from ssmil_spark.cli.files import read_examples, read_list, read_settings, read_text_file
from ssmil_spark.engine.interface import Engine
from ssmil_spark.model.options import TRAINING, TrainingOptions
from ssmil_spark.model.storage import SavedStage
from ssmil_spark.model.trained import KIND, TrainedModel
from ssmil_spark.text.grammar import Grammar, grammar_of
from ssmil_spark.text.lists import keywords_of

MODEL_FLAGS = {
    "workers" if option.name == "num_workers" else option.name: option for option in TRAINING
}


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group("model")
    flags.add_argument("--config", metavar="FILE", help="these settings as TOML; flags win")
    for name, option in MODEL_FLAGS.items():
        how: dict[str, Any] = {"type": option.kind, "help": option.doc}
        if option.kind is bool:
            how = {"action": argparse.BooleanOptionalAction, "help": option.doc}
        elif option.kind == list[float]:
            how |= {"type": float, "nargs": "+"}
        elif name in ("keywords", "grammar", "symptoms", "examples"):
            how |= {"type": str, "metavar": "FILE"}
        if option.default is not None and option.kind is not bool:
            how["help"] += f" (default {option.default})"
        flags.add_argument(f"--{name.replace('_', '-')}", **how)


def training_options(engine: Engine, args: argparse.Namespace) -> TrainingOptions:
    """From those of the flags that the command has."""
    flags = {name: given for name, given in vars(args).items() if given is not None}
    values = read_settings(engine, args.config, list(MODEL_FLAGS)) if flags.get("config") else {}
    values |= {name: flags[name] for name in MODEL_FLAGS if name in flags}
    if isinstance(values.get("keywords"), str):
        values["keywords"] = keywords_of(read_list(engine, values["keywords"]))
    if isinstance(values.get("examples"), str):
        values["examples"] = read_examples(engine, values["examples"])
    for name in ("grammar", "symptoms"):
        if isinstance(values.get(name), str):
            values[name] = read_text_file(engine, values[name])
    return TrainingOptions.of({MODEL_FLAGS[name].name: value for name, value in values.items()})


def add_saved_model_flags(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    parser.add_argument("--model", required=required, help="the folder that `train` wrote")
    parser.add_argument("--encoder", help="where the model's encoder is now, if it has moved")


def add_grammar_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--grammar", metavar="FILE", help=MODEL_FLAGS["grammar"].doc)


def read_grammar(engine: Engine, args: argparse.Namespace, model: TrainedModel | None) -> Grammar:
    """For the lists: the one given, or else the one that the model was trained with."""
    if args.grammar:
        return grammar_of(read_text_file(engine, args.grammar))
    return grammar_of(model.grammar if model else None)


def load_model(engine: Engine, args: argparse.Namespace) -> TrainedModel:
    model = TrainedModel.restored(SavedStage.load(engine.locate(args.model), KIND))
    return replace(model, encoder=getattr(args, "encoder", None) or model.encoder)
