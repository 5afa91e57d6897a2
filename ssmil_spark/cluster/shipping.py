"""Handing files to the executors: this package, and an encoder's model."""

import shutil
import zipfile
from pathlib import Path
from weakref import WeakKeyDictionary

from pyspark import SparkContext
from pyspark.sql import SparkSession

from ssmil_spark.errors import ClusterError

_PACKAGE = Path(__file__).resolve().parents[1]
_shipped: WeakKeyDictionary[SparkContext, set[str]] = WeakKeyDictionary()


def context_of(spark: SparkSession) -> SparkContext:
    if type(spark).__module__.startswith("pyspark.sql.connect"):
        raise ClusterError(
            "Spark Connect is not supported: executors must reach the process that runs the fit, "
            "so use spark-submit or a classic session"
        )
    return spark.sparkContext


def ship_package(spark: SparkSession) -> None:
    """Make the package importable on the executors, once per application."""
    context = context_of(spark)
    # Imported from a zip, the package came through --py-files, and the executors have it.
    if _PACKAGE.is_dir() and (archive := _first_use(context, "ssmil_spark_package.zip")):
        with zipfile.ZipFile(archive, "w") as zipped:
            for source in _PACKAGE.rglob("*.py"):
                zipped.write(source, source.relative_to(_PACKAGE.parent))
        context.addPyFile(str(archive))


def ship_file(spark: SparkSession, source: Path, name: str) -> None:
    """Make `source` available as `SparkFiles.get(name)`."""
    context = context_of(spark)
    if copy := _first_use(context, name):
        context.addFile(str(shutil.copyfile(source, copy)))


def _first_use(context: SparkContext, name: str) -> Path | None:
    """A path in a folder that Spark removes, unless `name` was shipped already."""
    names = _shipped.setdefault(context, set())
    if name in names:
        return None
    names.add(name)
    return Path(context._temp_dir) / name
