"""Handing files to the executors: this package, and an encoder's model."""

import shutil
import sys
import threading
import zipfile
from collections.abc import Callable
from pathlib import Path
from weakref import WeakKeyDictionary

from pyspark import SparkContext, SparkFiles
from pyspark.sql import SparkSession

from ssmil_spark.errors import ClusterError

_ARCHIVE = "ssmil_spark_package.zip"
NO_CONNECT = (
    "Spark Connect is not supported, since executors must reach the process that runs the fit: "
    "use spark-submit or a classic session"
)

_PACKAGE = Path(__file__).resolve().parents[1]
_shipped: WeakKeyDictionary[SparkContext, set[str]] = WeakKeyDictionary()
# A second thread must not start its tasks while the first is still shipping.
_shipping = threading.Lock()


def context_of(spark: SparkSession) -> SparkContext:
    if type(spark).__module__.startswith("pyspark.sql.connect"):
        raise ClusterError(NO_CONNECT)
    return spark.sparkContext


def ship_package(spark: SparkSession) -> None:
    """Make the package importable on the executors, once per application."""
    context = context_of(spark)
    # Imported from a zip, the package came through --py-files, and the executors have it.
    if _PACKAGE.is_dir():
        _ship_once(context, _ARCHIVE, _zip_package, context.addPyFile)
        # PySpark puts the zip on the driver's path too, where it would shadow the package, presets
        # and all, for any process that the driver spawns.
        sys.path[:] = [entry for entry in sys.path if not entry.endswith(_ARCHIVE)]


def ship_file(spark: SparkSession, source: Path, name: str) -> Callable[[], Path]:
    """Gives a function that finds the file on an executor."""
    context = context_of(spark)
    _ship_once(context, name, lambda copy: shutil.copyfile(source, copy), context.addFile)
    return lambda: Path(SparkFiles.get(name))


def _ship_once(
    context: SparkContext, name: str, write: Callable[[Path], object], add: Callable[[str], None]
) -> None:
    with _shipping:
        if name not in (names := _shipped.setdefault(context, set())):
            path = Path(SparkFiles.getRootDirectory()) / "ssmil" / name  # Spark removes it
            path.parent.mkdir(exist_ok=True)
            write(path)
            add(str(path))
            names.add(name)


def _zip_package(archive: Path) -> None:
    # Reproducible images date their files 1970, which a zip cannot say.
    with zipfile.ZipFile(archive, "w", strict_timestamps=False) as zipped:
        for source in _PACKAGE.rglob("*.py"):
            zipped.write(source, source.relative_to(_PACKAGE.parent))
