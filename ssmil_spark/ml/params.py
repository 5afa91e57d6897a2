"""Spark ML parameters, made from the options that the commands use too."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

from pyspark.ml.param import Param, Params

from ssmil_spark.io.posts import COLUMN_OPTIONS
from ssmil_spark.ml.frame import Names
from ssmil_spark.model.options import Option, TrainingOptions

_COLUMNS = {
    name: Option(option, str, f"the column to read as {name}", name)
    for option, name in COLUMN_OPTIONS.items()
}


def column_options(*names: str) -> tuple[Option, ...]:
    return tuple(_COLUMNS[name] for name in names)


MESSAGE_COLUMNS = column_options("user_id", "text", "features", "message_id", "created_at")


class Configurable(Params):
    """Gives a class a `Param`, a getter, a setter and a keyword argument for each option."""

    _options: ClassVar[tuple[Option, ...]] = ()

    def __init_subclass__(cls, options: Iterable[Option] = ()) -> None:
        super().__init_subclass__()
        cls._options = (*cls._options, *options)
        for option in cls._options:
            name = option.param
            title = name[0].upper() + name[1:]
            setattr(cls, name, Param(Params._dummy(), name, option.doc, option.converted))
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
            else:
                self.set(self.getParam(name), value)
        return self

    def value(self, name: str) -> Any:
        return self.getOrDefault(name) if self.isDefined(name) else None

    def _names(self, *names: str) -> Names:
        return {name: self.value(_COLUMNS[name].param) for name in names}

    def _training_options(self) -> TrainingOptions:
        return TrainingOptions.of(
            {option.name: self.value(option.param) for option in self._options}
        )
