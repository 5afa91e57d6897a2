"""Fits on three real executors, with Spark's traffic encrypted, through every kind of mishap."""

import socket

import pytest
from openpyxl import load_workbook
from spark.application import application
from spark.standalone import LOOPBACK, is_gone, standalone, wait_until

from ssmil_spark.errors import ClusterError, InputError

pytestmark = pytest.mark.spark

ENCRYPTED = {
    "spark.authenticate": "true",
    "spark.authenticate.secret": "made-up-for-this-test",
    "spark.network.crypto.enabled": "true",
}
SSSM = {"l1": 1.0, "l2": 0.1, "nu": 0.1}
NSSM = SSSM | {"solver": "nssm"}
SEARCH = {"l1Grid": [3.0, 1.0], "l2": 1.0, "nu": 0.0}
BRIEF = {"l1": 3.0, "l2": 10.0, "nu": 0.0, "a": 1.0}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with standalone(tmp_path_factory.mktemp("cluster"), [3], ENCRYPTED) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def call(cluster):
    with application(cluster, slots=3) as call:
        yield call


@pytest.fixture(scope="module")
def undisturbed(call):
    summary, terms, warnings = call("fit", **SSSM)
    assert summary.converged and (summary.workers, summary.relaunches, warnings) == (3, 0, [])
    return summary, terms


def assert_recovered(outcome, undisturbed, cause, within=1e-6):
    (summary, terms, warnings), (expected, expected_terms, *_) = outcome, undisturbed
    assert summary.relaunches >= 1 and cause in warnings[0]
    assert summary.converged and summary.objective == pytest.approx(expected.objective, rel=within)
    assert (summary.users, summary.messages) == (expected.users, expected.messages)
    assert terms == expected_terms


def test_three_executors_agree_with_one(call, undisturbed):
    summary, terms, _ = call("fit", numWorkers=1, **SSSM)
    assert summary.objective == pytest.approx(undisturbed[0].objective, rel=1e-6)
    assert terms == undisturbed[1]


def test_commands_run_on_executors_that_lack_the_package(call, tmp_path):
    data, model, users = tmp_path / "data", tmp_path / "model", tmp_path / "users.xlsx"
    shape = "--users", 100, "--messages-per-user", 3, "--keywords", 20
    assert call("command", "data", "keywords", *shape, "--output", data) == 0
    assert call("command", "train", "--input", data, "--l1", 1, "--output", model) == 0
    assert call("command", "predict", "--input", data, "--model", model, "--output", users) == 0
    assert load_workbook(users).active.max_row == 1 + 100

    texts, page = tmp_path / "texts", tmp_path / "page.html"
    assert call("command", "data", "posts", "--users", 50, "--output", texts) == 0
    given = "--input", texts / "posts.csv", "--labels", texts / "labels.csv"
    assert call("command", "report", *given, "--key-file", tmp_path / "key", "--output", page) == 0
    assert call("command", "cohort", *given, "--output", tmp_path / "cohort.parquet") == 0


def test_a_stranger_and_too_many_workers_change_nothing(call, undisturbed):
    summary, _, warnings = call("fit", "call_as_stranger", numWorkers=8, **SSSM)
    assert (summary.workers, summary.relaunches) == (3, 0)
    assert summary.objective == pytest.approx(undisturbed[0].objective, rel=1e-6)
    assert warnings == ["8 workers were asked for, but there are 3 slots"]


def test_nssm_survives_a_killed_python_inside_algorithm_1(call):
    calm = call("fit", **NSSM)
    first = next(at for at, step in enumerate(calm[0].history) if step["objective"] is None)
    outcome = call("fit", "kill_python", count=first + 10, **NSSM)
    assert_recovered(outcome, calm, "Python process ended", within=1e-3)


def test_a_search_survives_a_killed_python(call):
    calm = call("fit", **SEARCH)
    outcome = call("fit", "kill_python", "searching", 2, **SEARCH)
    assert_recovered(outcome, calm, "Python process ended")
    losses = [[trial["log_loss"] for trial in fit[0].search["trials"]] for fit in (outcome, calm)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)


def test_a_frozen_worker_is_replaced_and_killed(call, undisturbed):
    assert_recovered(call("fit", "freeze_python", timeout=5, **SSSM), undisturbed, "silent")
    call("await_victims_end")


@pytest.mark.parametrize("mishap", ["edit_input", "delete_input"])
def test_a_fit_does_not_resume_on_other_data(call, mishap):
    with pytest.raises(InputError, match="the input changed"):
        call("fit", mishap, **SSSM)
    call("await_rest")


def test_ctrl_c_ends_the_stage_and_frees_the_port(call):
    with pytest.raises(KeyboardInterrupt):
        call("fit", "interrupt", **SSSM)
    call("await_rest")


def test_a_missing_library_is_named(call):
    with pytest.raises(ClusterError, match=r"^the executors' Python lacks scipy: [^\n]*$"):
        call("fit_without", "scipy", numWorkers=1, **BRIEF)


def test_an_unreachable_driver_is_named_by_address(call):
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        port = closed.getsockname()[1]
        with pytest.raises(ClusterError, match=rf"cannot reach the driver at \S+:{port}: "):
            call("fit_behind_firewall", port, numWorkers=1, **BRIEF)


def test_the_channel_is_encrypted_and_its_token_is_written_nowhere(call):
    address, traces = call("token_and_traces", **BRIEF)
    assert address.certificate is not None
    assert b"ssmil fit" in traces and b"exited unexpectedly" in traces
    token = address.token.encode()
    for spelling in (address.token, token.hex(), ", ".join(map(str, token))):
        assert spelling.encode() not in traces


def test_fits_leave_nothing_behind(call):
    call("fit", **BRIEF)
    before = call("holdings")
    for _ in range(3):
        call("fit", **BRIEF)
    after = call("holdings")
    assert after["channels"] == 0
    assert all(after[kind] <= before[kind] for kind in ("threads", "sockets", "workers"))


def test_two_fits_at_once_take_turns(call):
    informed, empty = call("cross_validate", parallelism=2, l2=1.0, nu=0.0, a=2.0)
    assert informed > 0.7 and informed > empty


# These two use up the cluster, so they come last.
def test_a_fit_goes_on_without_an_executor_that_is_lost_for_good(call, undisturbed):
    outcome = call("fit", "lose_executor_for_good", **SSSM)
    assert_recovered(outcome, undisturbed, "an executor was lost")
    assert outcome[0].workers == 2


def test_workers_exit_when_the_driver_is_killed(cluster, call):
    call("fit", **BRIEF)
    workers = cluster.python_workers()
    assert workers
    with pytest.raises(RuntimeError, match="terminated abruptly"):
        call("fit", "kill_driver", **SSSM)
    wait_until(lambda: all(map(is_gone, workers)))
