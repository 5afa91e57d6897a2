"""Starting Spark for a command, without overriding what spark-submit was given."""

import argparse
import os
import shutil
import sys

from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from ssmil_spark.errors import SSMError
from ssmil_spark.presets import read_preset

_LOOPBACK = "127.0.0.1"


def start_spark(args: argparse.Namespace) -> SparkSession:
    """The running session, or a new one with conf/local.properties as its defaults."""
    if (active := SparkSession.getActiveSession()) is not None:
        return active
    if "PYSPARK_GATEWAY_PORT" not in os.environ:
        _prepare_own_jvm()
    # The JVM must be up before SparkConf can see spark-submit's settings.
    SparkContext._ensure_initialized()
    if not args.verbose:
        _silence_jvm()
    conf = SparkConf()
    conf.setIfMissing("spark.app.name", f"ssmil {args.verb}")
    conf.setIfMissing("spark.ui.showConsoleProgress", "false")
    conf.setIfMissing("spark.sql.session.timeZone", "UTC")
    if conf.get("spark.master", "local").startswith("local"):
        conf.setIfMissing("spark.driver.host", _LOOPBACK)
        conf.setIfMissing("spark.driver.bindAddress", _LOOPBACK)
        for line in read_preset("local.properties").splitlines():
            if line and not line.startswith("#"):
                conf.setIfMissing(*line.split(maxsplit=1))
    return SparkSession.builder.config(conf=conf).getOrCreate()


def _prepare_own_jvm() -> None:
    if "JAVA_HOME" not in os.environ and shutil.which("java") is None:
        raise SSMError(
            "Spark needs Java 17 or later: install it with "
            "`apt install openjdk-17-jre-headless` or `brew install openjdk@17`"
        )
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)


def _silence_jvm() -> None:
    jvm = SparkContext._jvm
    assert jvm is not None
    # Spark sets up log4j on first use, which would undo a level set before it.
    jvm.org.apache.spark.util.Utils.log()
    log4j = jvm.org.apache.logging.log4j
    log4j.core.config.Configurator.setAllLevels("", log4j.Level.OFF)
