"""The options of training, declared once for the estimators, the flags and config files."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, get_args

import numpy as np

from ssmil_spark.errors import InputError
from ssmil_spark.selection.settings import Settings
from ssmil_spark.users.vectors import MAX_COLUMNS


@dataclass(frozen=True)
class Option:
    name: str  # as flags and config files spell it
    kind: Any
    doc: str
    default: Any = None

    @property
    def param(self) -> str:
        """As Spark ML spells it."""
        return re.sub(r"_(\w)", lambda letter: letter[1].upper(), self.name)

    def converted(self, value: Any) -> Any:
        """The value as plain Python, which can be saved."""
        if not (items := get_args(self.kind)):
            return self._item(value, self.kind)
        if isinstance(value, str) or not (isinstance(value, Iterable) or hasattr(value, "toArray")):
            raise InputError(f"{self.name} must be a list, not {value!r}")
        return [self._item(item, items[0]) for item in value]

    def _item(self, value: Any, kind: type) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        number = isinstance(value, Real) and not isinstance(value, bool)
        if type(value) is kind or (number and (kind is float or (kind is int and value % 1 == 0))):
            return kind(value)
        raise InputError(f"{self.name} must be {_KINDS[kind]}, not {value!r}")


_KINDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}
_DEFAULTS = {field.name: field.default for field in fields(Settings)}

SOLVING = tuple(
    Option(name, kind, doc, _DEFAULTS[name])
    for name, kind, doc in (
        ("solver", str, "sssm (softmax over a user's messages) or nssm (maximum)"),
        ("l1", float, "λ, the L1 penalty; giving it turns the search off"),
        ("l2", float, "λ₂, the L2 penalty"),
        ("nu", float, "ν, the weight of an unlabelled user"),
        ("a", float, "A, the sharpness of the softmax over messages"),
        ("mean_weight", float, "μ, the share of a user's score that is their messages' mean"),
        ("b", float, "B, the sharpness of the unlabelled users' loss"),
        ("weighting", str, "counts (as they come), presence, tfidf or pivoted"),
        ("standardization", bool, "penalise each column in units of its standard deviation"),
        ("size_term", bool, "learn a weight on the logarithm of a user's number of messages"),
        ("l1_grid", list[float], "search among these values of λ only"),
        ("search_messages", int, "search on a sample of users with about this many messages"),
        ("seed", int, "the seed of the search's folds"),
        ("as_printed", bool, "run the paper's Algorithm 1 or 2 from zero"),
        ("rho_schedule", str, "ρ as printed: constant, adaptive or increasing"),
        ("tol", float, "stop at this residual"),
        ("max_iter", int, "stop after this many iterations"),
    )
)
VOCABULARY = (
    Option("keywords", list[str], "count these words and phrases instead of learning a vocabulary"),
    Option("grammar", str, "words for negation and inflection, in place of the English ones"),
    Option("vocab_size", int, "the most terms that a learned vocabulary holds", 100_000),
    Option("min_users", int, "learn only terms that this many users wrote", 2),
    Option("word_pairs", bool, "learn pairs of words too", True),
    Option("num_workers", int, "the number of tasks; by default, as many as the data is worth"),
)
ENCODER = Option("encoder", str, "a sentence encoder: a hub name or a folder")
EXAMPLES = Option("examples", list[str], "sentences like those to look for; needs an encoder")
_SYMPTOMS = Option("symptoms", str, "symptom keywords in groups, in place of the packaged ones")
TRAINING = (*SOLVING, *VOCABULARY, ENCODER, EXAMPLES, _SYMPTOMS)


@dataclass(frozen=True)
class TrainingOptions:
    settings: Settings
    keywords: list[str] | None
    grammar: str | None  # the text of a grammar file
    vocab_size: int
    min_users: int
    word_pairs: bool
    num_workers: int | None
    encoder: str | None
    examples: list[str] | None
    symptoms: str | None  # the text of a list file

    def __post_init__(self) -> None:
        if self.examples is None:
            return
        if not self.examples or not all(map(str.strip, self.examples)):
            raise InputError("examples must hold sentences, and no empty one")
        if self.encoder is None:
            raise InputError("examples need an encoder: give `encoder` too")
        if self.settings.plain:
            raise InputError(
                "the paper's own model takes no examples: leave out `l1` and `l1_grid`"
            )

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> TrainingOptions:
        """From values by their options' names. One that is None or missing has its default."""
        values = {
            option.name: option.default
            if (value := given.get(option.name)) is None
            else option.converted(value)
            for option in TRAINING
        }
        for name in ("num_workers", "vocab_size", "min_users"):
            if (value := values[name]) is not None and not 1 <= value <= MAX_COLUMNS:
                raise InputError(f"{name} must be between 1 and {MAX_COLUMNS:,}, not {value:,}")
        return cls(
            Settings(**{option.name: values.pop(option.name) for option in SOLVING}), **values
        )
