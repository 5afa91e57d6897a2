"""Starting Spark for a command, without overriding what spark-submit was given."""

import logging
import os
import shutil
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from pyspark import SparkConf
from pyspark.errors import PySparkRuntimeError
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession, is_remote

from ssmil_spark.engine.resources import usable_memory
from ssmil_spark.errors import ClusterError, SSMError
from ssmil_spark.presets import read_preset
from ssmil_spark.spark import private
from ssmil_spark.spark.failures import root_cause
from ssmil_spark.spark.resources import is_local_master
from ssmil_spark.spark.shipping import NO_CONNECT

_LOOPBACK = "127.0.0.1"
_NEEDS_JAVA = (
    "Spark needs Java 17 or later: install it with "
    "`apt install openjdk-17-jre-headless` or `brew install openjdk@17`"
)


def start_spark(name: str, submitted: bool, verbose: bool) -> SparkSession:
    """The running session, or a new one. In local mode, conf/local.properties has its defaults."""
    if is_remote() or "SPARK_REMOTE" in os.environ:
        raise ClusterError(NO_CONNECT)
    # A command hands PySpark only Arrow tables.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    if (active := SparkSession.getActiveSession()) is not None:
        return active
    if submitted:
        private.start_jvm()
    else:
        _start_own_jvm(verbose)
    conf = SparkConf()
    conf.setIfMissing("spark.app.name", name)
    conf.setIfMissing("spark.sql.session.timeZone", "UTC")
    if local := is_local_master(conf.get("spark.master")):
        conf.setIfMissing("spark.driver.host", _LOOPBACK)
        conf.setIfMissing("spark.driver.bindAddress", _LOOPBACK)
        for line in read_preset("local.properties").splitlines():
            if line and not line.startswith("#"):
                conf.setIfMissing(*line.split(maxsplit=1))
    if verbose:
        return _new_session(conf)
    _quieten(conf, local)
    spark = _new_session(conf)
    private.silence_accumulator_server(spark.sparkContext)
    return spark


def _new_session(conf: SparkConf) -> SparkSession:
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        return SparkSession.builder.config(conf=conf).getOrCreate()
    except Exception as error:
        master = conf.get("spark.master", "this machine")
        raise ClusterError(
            f"Spark did not start on {master} (`verbose` shows more): {root_cause(error)}"
        ) from error
    finally:
        signal.signal(signal.SIGINT, on_interrupt)  # PySpark puts in its own


def _start_own_jvm(verbose: bool) -> None:
    if "JAVA_HOME" not in os.environ and shutil.which("java") is None:
        raise SSMError(_NEEDS_JAVA)
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    # Spark's default of 1 GB suits a driver, but here the driver is the executor too.
    os.environ.setdefault("SPARK_DRIVER_MEMORY", f"{max(usable_memory() // 4 >> 20, 1024)}m")
    try:
        with nullcontext() if verbose else _standard_error_muted():
            private.start_jvm()
    except PySparkRuntimeError:
        raise SSMError(f"Java did not start (`verbose` shows why). {_NEEDS_JAVA}") from None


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


def _quieten(conf: SparkConf, local: bool) -> None:
    """A cluster's logging is its own affair, and so is any that a user has set up."""
    conf.set("spark.ui.showConsoleProgress", "false")  # the bar would fight our own
    # Recording a call site for every column expression slows the start.
    conf.setIfMissing("spark.python.sql.dataFrameDebugging.enabled", "false")
    # These log a stack trace beside the error that they raise.
    logging.getLogger().addHandler(logging.NullHandler())  # py4j uses the root logger
    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        PySparkLogger.getLogger(name).disabled = True
    if local and not conf.contains("spark.log.level") and not _has_log_settings():
        conf.set("spark.log.level", "OFF")
        # A cancelled Python worker's last words are copied there, past any log level.
        java = private.jvm().java
        java.lang.System.setErr(java.io.PrintStream(java.io.OutputStream.nullOutputStream()))


def _has_log_settings() -> bool:
    system = private.jvm().java.lang.System
    options = ("log4j.configurationFile", "log4j2.configurationFile")
    folder = Path(os.environ.get("SPARK_CONF_DIR") or f"{os.environ.get('SPARK_HOME')}/conf")
    return any(map(system.getProperty, options)) or (folder / "log4j2.properties").exists()
