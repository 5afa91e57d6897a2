"""The parameters of the estimators, declared once for Spark ML, the flags and config files."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

from pyspark.ml.param import Param, Params, TypeConverters

from ssmil_spark.errors import InputError
from ssmil_spark.solver.settings import Settings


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


_CONVERTERS: dict[Any, Callable[[Any], Any]] = {
    str: TypeConverters.toString,
    int: TypeConverters.toInt,
    float: TypeConverters.toFloat,
    bool: TypeConverters.toBoolean,
    list[float]: TypeConverters.toListFloat,
    list[str]: TypeConverters.toListString,
}
_DEFAULTS = {field.name: field.default for field in fields(Settings)}

USER_COL = Option("user_col", str, "the user's id", "user_id")
TEXT_COL = Option("text_col", str, "the message's text", "text")
LABEL_COL = Option("label_col", str, "the user's label; empty means unlabelled", "label")
FEATURES_COL = Option("features_col", str, "the message's vector or array", "features")
COLUMNS = (
    USER_COL,
    TEXT_COL,
    FEATURES_COL,
    Option("id_col", str, "the message's id, shown with the evidence", "message_id"),
    Option("time_col", str, "the message's time, shown with the evidence", "created_at"),
)
SOLVING = tuple(
    Option(name, kind, doc, _DEFAULTS[name])
    for name, kind, doc in (
        ("solver", str, "sssm (softmax over a user's messages) or nssm (maximum)"),
        ("l1", float, "λ, the L1 penalty; giving it turns the search off"),
        ("l2", float, "λ₂, the L2 penalty"),
        ("nu", float, "ν, the weight of an unlabelled user"),
        ("a", float, "A, the sharpness of the softmax over messages"),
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
    Option("vocab_size", int, "the most terms that a learned vocabulary holds", 100_000),
    Option("min_users", int, "learn only terms that this many users wrote", 2),
    Option("word_pairs", bool, "learn pairs of words too", True),
    Option("num_workers", int, "the number of tasks; by default, as many as the data is worth"),
)
ENCODER = Option("encoder", str, "a sentence encoder: a hub name or a folder")


class Configurable(Params):
    """Gives a class a `Param`, a getter, a setter and a keyword argument for each option."""

    _options: ClassVar[tuple[Option, ...]] = ()

    def __init_subclass__(cls, options: Iterable[Option] = ()) -> None:
        super().__init_subclass__()
        cls._options = (*cls._options, *options)
        for option in cls._options:
            name = option.param
            title = name[0].upper() + name[1:]
            setattr(cls, name, Param(Params._dummy(), name, option.doc, _CONVERTERS[option.kind]))
            setattr(cls, f"get{title}", lambda self, name=name: self.value(name))
            setattr(cls, f"set{title}", lambda self, to, name=name: self.setParams(**{name: to}))

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(**{o.param: o.default for o in self._options if o.default is not None})
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        """Set parameters by name. None clears one."""
        for name, value in params.items():
            if not self.hasParam(name):
                known = ", ".join(option.param for option in self._options)
                raise TypeError(f"{type(self).__name__} has no parameter {name!r}; it has {known}")
            if value is None:
                self.clear(self.getParam(name))
                continue
            try:
                self._set(**{name: value})
            except TypeError as error:
                raise InputError(str(error)) from None
        return self

    def value(self, name: str) -> Any:
        return self.getOrDefault(name) if self.isDefined(name) else None
