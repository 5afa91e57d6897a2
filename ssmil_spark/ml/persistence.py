"""Saving and loading a stage, alone or inside a Pipeline. A local path needs no Spark session."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import SparkSession

from ssmil_spark.io.locations import LocalPath, Location, is_local
from ssmil_spark.io.outputs import Output
from ssmil_spark.ml.params import Configurable
from ssmil_spark.model.storage import MARKER, SavedStage
from ssmil_spark.spark.engine import SparkEngine
from ssmil_spark.spark.private import active_context


class Persistent(Configurable, MLReadable[Any], MLWritable):
    def write(self) -> Writer:
        return Writer(self)

    @classmethod
    def read(cls) -> Reader:
        return Reader(cls)

    def _saved(self) -> SavedStage:
        return SavedStage(type(self).__name__, self.uid, {}, {}, None)

    def _restore(self, saved: SavedStage) -> Self:
        return self


class Writer(MLWriter):
    def __init__(self, stage: Persistent) -> None:
        super().__init__()
        self._stage = stage

    def save(self, path: str | Path) -> None:
        """Spark's own `save` deletes the old folder first; this replaces it only on success."""
        stage = self._stage
        params = {p.name: stage.getOrDefault(p) for p in stage.params if stage.isSet(p)}
        files = replace(stage._saved(), params=params).files()
        Output(_locate(path), self.shouldOverwrite, marker=MARKER).write_files(files)


class Reader(MLReader[Any]):
    def __init__(self, kind: type[Persistent]) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str | Path) -> Any:
        saved = SavedStage.load(_locate(path), self._kind.__name__)
        return self._kind()._resetUid(saved.uid).setParams(**saved.params)._restore(saved)


def _locate(path: str | Path) -> Location:
    """Where Spark runs, a path with no scheme is on its default file system."""
    if is_local(path) and active_context() is None:
        return LocalPath(path)
    return SparkEngine(SparkSession.builder.getOrCreate()).locate(path)
