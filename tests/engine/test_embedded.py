import io
import json
import sys

import pandas as pd
import pytest

from ssmil_spark.engine import resources
from ssmil_spark.users import grouping


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/pod/job",
            "sys/fs/cgroup/pod/job/memory.max": "max",
            "sys/fs/cgroup/pod/job/cpu.max": "max 100000",
            "sys/fs/cgroup/pod/memory.max": str(1 << 30),
            "sys/fs/cgroup/pod/cpu.max": "50000 100000",
        },
        {
            "proc/self/cgroup": "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": str(1 << 30),
            "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "100000",
            "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
        },
    ],
    ids=["cgroups 2", "cgroups 1"],
)
def test_a_container_s_limits_are_respected(tmp_path, monkeypatch, files):
    monkeypatch.setattr(resources, "ROOT", tmp_path)
    assert resources.usable_memory() > 1 << 30
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    assert (resources.usable_memory(), resources.usable_cores()) == (1 << 30, 1)


def test_a_ulimit_leaves_room_for_reserved_address_space(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "ROOT", tmp_path)
    monkeypatch.setattr(resources.resource, "getrlimit", lambda kind: (2 << 30, -1))
    assert 0 < resources.usable_memory() < 1 << 30


@pytest.fixture
def demo(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert command("data", "posts", "--users", 400, "--output", "data")[0] == 0
    return ["--input", "data/posts.csv", "--labels", "data/labels.csv"]


def test_past_its_memory_a_run_spills_and_gives_the_same_result(
    command, demo, tmp_path, monkeypatch
):
    def run(name, *flags):
        assert command("train", *demo, "--l1", 0.3, "--l2", 1, "--output", name, *flags)[0] == 0
        assert (
            command("predict", *demo[:2], "--model", name, "--output", f"{name}.csv", *flags)[0]
            == 0
        )
        spilled = json.loads((tmp_path / name / "summary.json").read_text())["spilled_bytes"]
        return spilled, pd.read_csv(f"{name}.csv").set_index("user_id").sort_index()

    spilled, expected = run("roomy")
    assert not spilled
    monkeypatch.setattr(grouping, "BLOCK_BYTES", 20_000)
    spilled, found = run("tight", "--memory", "100k")
    assert spilled > 100_000
    pd.testing.assert_frame_equal(found, expected, atol=1e-6)


def test_a_terminal_shows_rows_candidates_and_the_time_left(command, demo, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr("ssmil_spark.cli.console._TERMINAL_INTERVAL", 0)
    monkeypatch.setattr("ssmil_spark.io.formats.fields.PIECE_BYTES", 5000)
    assert command("train", *demo, "--output", "model")[0] == 0
    for shown in (" rows ", " left", "searching: candidate 2"):
        assert shown in terminal.getvalue()


def test_a_path_elsewhere_is_refused_with_the_fix(command, tmp_path):
    words = ["--input", "s3a://bucket/posts", "--output", tmp_path / "m", "--engine", "embedded"]
    code, said = command("train", *words)
    assert code == 2 and "pass --engine spark" in said


def test_a_saved_model_quotes_no_row_that_had_a_stray_quote(command, demo, tmp_path):
    header, *sheet = (tmp_path / "data/posts.csv").read_text().splitlines()
    stray = ",".join('"dizzy' if name == "text" else "zed" for name in header.split(","))
    (tmp_path / "data/posts.csv").write_text("\n".join([header, *sheet, stray, *sheet[:2]]))
    assert command("train", *demo, "--l1", 1, "--output", "model")[0] == 0
    summary = (tmp_path / "model/summary.json").read_text()
    assert "never closed" in summary and "zed," not in summary and '\\"dizzy' not in summary
