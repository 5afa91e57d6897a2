"""Starting Spark for a command, without overriding what spark-submit was given."""

import argparse
import logging
import os
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession, is_remote

from ssmil_spark.cluster.failures import root_cause
from ssmil_spark.cluster.resources import machine_memory
from ssmil_spark.cluster.shipping import NO_CONNECT
from ssmil_spark.errors import ClusterError, SSMError
from ssmil_spark.presets import read_preset

_LOOPBACK = "127.0.0.1"
_DEFAULTS = {
    "spark.sql.session.timeZone": "UTC",
    # Java compiles no method longer than this, and the readers' would be interpreted.
    "spark.sql.codegen.hugeMethodLimit": "8000",
    # Posts hardly repeat, so looking for repeats only slows the caches.
    "spark.sql.inMemoryColumnarStorage.compressed": "false",
    # Java's own lower-casing is faster, and only near-copies are matched by it.
    "spark.sql.icu.caseMappings.enabled": "false",
}
_NEEDS_JAVA = (
    "Spark needs Java 17 or later: install it with "
    "`apt install openjdk-17-jre-headless` or `brew install openjdk@17`"
)


def start_spark(args: argparse.Namespace) -> SparkSession:
    """The running session, or a new one with conf/local.properties as its defaults."""
    if is_remote() or "SPARK_REMOTE" in os.environ:
        raise ClusterError(NO_CONNECT)
    if (active := SparkSession.getActiveSession()) is not None:
        return active
    if "PYSPARK_GATEWAY_PORT" not in os.environ:
        _start_own_jvm(args.verbose)
    # The JVM must be up before SparkConf can see spark-submit's settings.
    SparkContext._ensure_initialized()
    if not args.verbose:
        _silence_jvm()
        _silence_pyspark()
    conf = SparkConf()
    conf.setIfMissing("spark.app.name", f"ssmil {args.verb}")
    if not args.verbose:  # the bar would fight our own progress line
        conf.set("spark.ui.showConsoleProgress", "false")
        # Recording a call site for every column expression slows the readers' start.
        conf.setIfMissing("spark.python.sql.dataFrameDebugging.enabled", "false")
    for name, value in _DEFAULTS.items():
        conf.setIfMissing(name, value)
    if conf.get("spark.master", "local").startswith("local"):
        conf.setIfMissing("spark.driver.host", _LOOPBACK)
        conf.setIfMissing("spark.driver.bindAddress", _LOOPBACK)
        for line in read_preset("local.properties").splitlines():
            if line and not line.startswith("#"):
                conf.setIfMissing(*line.split(maxsplit=1))
    spark = _new_session(conf)
    if not args.verbose:  # this server prints a stack trace if the JVM ends first
        vars(spark.sparkContext._accumulatorServer)["handle_error"] = lambda *_: None
    return spark


def _new_session(conf: SparkConf) -> SparkSession:
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        return SparkSession.builder.config(conf=conf).getOrCreate()
    except Exception as error:
        master = conf.get("spark.master", "this machine")
        raise ClusterError(
            f"Spark did not start on {master} (--verbose shows more): {root_cause(error)}"
        ) from error
    finally:
        signal.signal(signal.SIGINT, on_interrupt)  # PySpark puts in its own


def _start_own_jvm(verbose: bool) -> None:
    if "JAVA_HOME" not in os.environ and shutil.which("java") is None:
        raise SSMError(_NEEDS_JAVA)
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    # Spark's default of 1 GB suits a driver, but here the driver is the executor too.
    os.environ.setdefault("SPARK_DRIVER_MEMORY", f"{max(machine_memory() // 4 >> 20, 1024)}m")
    try:
        with nullcontext() if verbose else _standard_error_muted():
            SparkContext._ensure_initialized()
    except PySparkRuntimeError:
        raise SSMError(f"Java did not start (--verbose shows why). {_NEEDS_JAVA}") from None


@contextmanager
def _standard_error_muted() -> Iterator[None]:
    """A JVM that starts meanwhile stays mute: it prints notices that no log level governs."""
    saved = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _silence_jvm() -> None:
    jvm = SparkContext._jvm
    assert jvm is not None
    # Spark sets up log4j on first use, which would undo a level set before it.
    getattr(getattr(jvm.org.apache.spark.util, "Utils$"), "MODULE$").log()
    log4j = jvm.org.apache.logging.log4j
    log4j.core.config.Configurator.setAllLevels("", log4j.Level.OFF)
    # In local mode, a cancelled Python worker's last words are copied there.
    jvm.System.setErr(jvm.java.io.PrintStream(jvm.java.io.OutputStream.nullOutputStream()))


def _silence_pyspark() -> None:
    """These log a stack trace beside the error that they raise."""
    logging.getLogger().addHandler(logging.NullHandler())  # py4j uses the root logger
    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        PySparkLogger.getLogger(name).disabled = True
