"""The commands as users start them: through spark-submit on a cluster, and from a wheel."""

import csv
import json
import os
import signal
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import psutil
import pytest
from spark.standalone import (
    LOOPBACK,
    PATIENCE,
    QUICK_JVM,
    SPARK_HOME,
    is_gone,
    kill_tree,
    standalone,
    wait_until,
)

from ssmil_spark.cli.main import main
from ssmil_spark.datasets.demo import generate_posts

ROOT = Path(__file__).resolve().parents[2]
SUBMIT = [SPARK_HOME / "bin/spark-submit", "--driver-java-options", QUICK_JVM]


@pytest.fixture
def start(tmp_path):
    """Starts a command in a folder that holds posts.csv and labels.csv. It writes to `log`."""
    for name, table in zip(("posts", "labels"), generate_posts(200, 0.7), strict=True):
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    started = []

    def start(command, **variables):
        with (tmp_path / "log").open("w") as log:
            process = psutil.Popen(
                list(map(str, command)),
                env=os.environ | {"SPARK_HOME": str(SPARK_HOME)} | variables,
                cwd=tmp_path,
                stdout=log,
                stderr=log,
                start_new_session=True,
                # A shell makes its background jobs ignore Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        started.append(process)
        return process

    yield start
    for process in started:
        kill_tree(process)


def assert_no_stack_trace(text):
    assert "Traceback" not in text and "\tat " not in text, text


@pytest.mark.spark
def test_spark_submit_trains_on_as_many_executors_as_dynamic_allocation_finds(start, tmp_path):
    with standalone(tmp_path, [1]) as cluster:
        settings = cluster.settings | {
            "spark.executor.memoryOverhead": "512m",
            "spark.ui.enabled": "false",
            "spark.dynamicAllocation.enabled": "true",
            "spark.dynamicAllocation.shuffleTracking.enabled": "true",
            "spark.ssmil.timeoutSeconds": "5",
        }
        command = [*SUBMIT, "--properties-file", ROOT / "conf/cluster.properties"]
        command += [f"--conf={name}={value}" for name, value in settings.items()]
        command += [ROOT / "jobs/train_sssm.py", "--input", "posts.csv", "--labels", "labels.csv"]
        command += ["--output", "model", "--l1", "1", "--workers", "2"]
        code = start(command, **cluster.environment).wait(PATIENCE)
    said = (tmp_path / "log").read_text()
    assert code == 0, said
    assert "only 1 of 2 workers started" in said
    assert_no_stack_trace(said)
    summary = json.loads((tmp_path / "model/summary.json").read_text())
    assert summary["converged"] and summary["workers"] == 1


def test_a_wheel_holds_every_file_and_runs_outside_the_checkout_without_java(start, tmp_path):
    build = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--quiet", "-w", tmp_path, ROOT]
    subprocess.run(build, check=True, timeout=PATIENCE)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as packed:
        for folder in ("conf", "review/assets"):
            for file in (ROOT / "ssmil_spark" / folder).iterdir():
                assert packed.read(f"ssmil_spark/{folder}/{file.name}") == file.read_bytes()
        packed.extractall(tmp_path / "installed")
    script = """
import sys
from ssmil_spark.cli import main
assert "installed" in main.__file__
for words in [
    "train --labels labels.csv --config paper.toml --output m",
    "predict --model m --output users.csv",
    "report --model m --key-file key --output page.html",
    "cases --reviewed labels.csv --output cases.csv",
    "cohort --output cohort.csv",
    "evaluate --labels labels.csv --l1 1 --folds 2 --output evaluation",
]:
    assert not main.main(f"{words} --input posts.csv".split())
assert "pyspark" not in sys.modules
assert main.main("cohort --input posts.csv --output other.csv --engine spark".split()) == 1

from ssmil_spark import SSMModel, read_messages
model = SSMModel.load("m")
assert len(model.predictUsers(read_messages(None, "posts.csv"))) == 200
model.save("copy")
"""
    variables = {"PYTHONPATH": str(tmp_path / "installed"), "PATH": "", "JAVA_HOME": str(tmp_path)}
    code = start([sys.executable, "-c", script], **variables).wait(PATIENCE)
    assert code == 0, (tmp_path / "log").read_text()
    with (tmp_path / "users.csv").open(encoding="utf-8-sig", newline="") as users:
        assert len(list(csv.DictReader(users))) == 200


@pytest.mark.spark
def test_spark_submit_on_one_machine_prints_a_screenful_at_most(start, tmp_path, monkeypatch):
    monkeypatch.delenv("SPARK_LOCAL_IP")
    command = [*SUBMIT, "--master", "local[*]", ROOT / "jobs/train_sssm.py", "--l1", "1"]
    command += ["--input", "posts.csv", "--labels", "labels.csv", "--output", "model"]
    code, said = start(command).wait(PATIENCE), (tmp_path / "log").read_text()
    assert code == 0 and len(said.splitlines()) < 25, said


def test_ctrl_c_ends_an_embedded_run_and_leaves_no_file(start, tmp_path):
    (output := tmp_path / "output").mkdir()
    running = start(
        [
            Path(sys.executable).with_name("ssmil"),
            "data",
            "keywords",
            "--users",
            "5000000",
            "--output",
            output / "data",
        ]
    )
    wait_until(lambda: is_gone(running) or any(output.rglob("*.parquet")))
    running.send_signal(signal.SIGINT)
    assert running.wait(PATIENCE) == 130 and not list(output.iterdir())
    assert_no_stack_trace((tmp_path / "log").read_text())


@pytest.mark.spark
def test_ctrl_c_under_spark_submit_leaves_no_file_process_or_stack_trace(start, tmp_path):
    (output := tmp_path / "output").mkdir()
    (scratch := tmp_path / "scratch").mkdir()
    command = [*SUBMIT, "--master", "local[1]", ROOT / "jobs/make_data.py", "keywords"]
    command += ["--users", "5000000", "--output", output / "data"]
    submitted = start(command, SPARK_LOCAL_DIRS=str(scratch))
    wait_until(lambda: is_gone(submitted) or any(output.rglob("*.parquet")))
    family = submitted.children(recursive=True)
    os.killpg(submitted.pid, signal.SIGINT)  # as a terminal does
    assert submitted.wait(PATIENCE) == 130
    wait_until(lambda: all(map(is_gone, family)))
    assert_no_stack_trace((tmp_path / "log").read_text())
    assert [*output.iterdir(), *scratch.iterdir()] == []


def test_spark_connect_gets_one_line(monkeypatch, capsys, tmp_path):
    with socket.create_server((LOOPBACK, 0)) as server:
        monkeypatch.setenv("SPARK_REMOTE", f"sc://{LOOPBACK}:{server.getsockname()[1]}")
        given = ["--input", "posts.csv", "--output", str(tmp_path / "model"), "--engine", "spark"]
        assert main(["train", *given]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: Spark Connect is not supported")
