import os
import sys
from pathlib import Path

import pytest

os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
os.environ["PYSPARK_PYTHON"] = sys.executable


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process takes all that needs Java, so that Spark starts once, and another the rest."""
    for item in items:
        if "spark" in item.fixturenames:
            item.add_marker("spark")
        group = "spark" if item.get_closest_marker("spark") else "embedded"
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def spark():
    from pyspark.sql import SparkSession

    session = (
        SparkSession.builder.master("local[5]")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.shuffle.partitions", "2")
        .config("spark.default.parallelism", "2")
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.python.sql.dataFrameDebugging.enabled", "false")
        # viewfs://remote/data/PATH is this machine's PATH, on a file system that only Hadoop knows.
        .config("spark.hadoop.fs.viewfs.mounttable.remote.link./data", "file:///")
        # Tests are short, so the optimising compiler would cost more than it saves.
        .config(
            "spark.driver.extraJavaOptions",
            "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=240m",
        )
        .getOrCreate()
    )
    session.sparkContext.setLogLevel("OFF")
    yield session
    session.stop()


@pytest.fixture(
    scope="session", params=["embedded", pytest.param("spark", marks=pytest.mark.spark)]
)
def engine_name(request):
    if request.param == "spark":
        request.getfixturevalue("spark")
    return request.param


@pytest.fixture
def engine(engine_name, request):
    from ssmil_spark.engine.embedded import Embedded
    from ssmil_spark.spark.engine import SparkEngine

    return (
        Embedded() if engine_name == "embedded" else SparkEngine(request.getfixturevalue("spark"))
    )


@pytest.fixture(scope="session")
def real_data():
    if "SSMIL_DATA" not in os.environ:
        pytest.skip("SSMIL_DATA does not name the folder of public data sets")
    return Path(os.environ["SSMIL_DATA"]).resolve()


@pytest.fixture
def command(capsys):
    """Run a command in this process; gives its exit code and what it printed."""
    from ssmil_spark.cli.main import main

    def run(*words):
        capsys.readouterr()
        code = main([str(word) for word in words])
        printed = capsys.readouterr()
        return code, printed.out + printed.err

    return run


@pytest.fixture
def ssmil(command, engine_name):
    """As `command`. A test that uses it runs on each engine."""
    return lambda *words: command(*words, "--engine", engine_name)
