"""The channel between a driver and its workers, without Spark."""

import select
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import psutil
import pytest
from pyarrow import flight
from spark.standalone import LOOPBACK, PATIENCE, Cluster, free_port, is_listening

from ssmil_spark.core.losses import Loss
from ssmil_spark.errors import ClusterError
from ssmil_spark.solver.shard import SparseTheta
from ssmil_spark.solver.sssm_requests import Evaluate
from ssmil_spark.spark import wire
from ssmil_spark.spark.channel import Channel, Roster
from ssmil_spark.spark.worker import Line

REQUEST = Evaluate(Loss(1.0, 1.0), np.array([1.0, 2.5]))


def test_requests_keep_their_types_and_only_the_package_s_own_travel():
    request = Evaluate(
        Loss(np.inf, np.float64(2.0)),
        SparseTheta.of(np.array([0.0, 3.0])),
        np.eye(2, dtype=np.int8),
    )
    found = wire.decode(wire.encode(wire.Instruction(1, request))).request
    assert found.loss == request.loss and found.theta.dense().tolist() == [0, 3]
    np.testing.assert_array_equal(found.columns, request.columns, strict=True)
    with pytest.raises(ValueError, match="may not travel"):
        wire.decode(wire.encode(wire.Instruction(1, Cluster("", 0, {}, {}))))


@pytest.fixture(params=[False, True], ids=["plain", "encrypted"])
def channel(request):
    with closing(Channel(LOOPBACK, LOOPBACK, 0, encrypted=request.param)) as channel:
        channel.roster = Roster(1)
        yield channel


def assert_round_trip(channel):
    def double():
        with Line(channel.address, channel.roster.name, 0) as line:
            told = line.poll(0, None)
            return line.poll(told.serial, wire.Answer(0.0, 2 * told.request.theta))

    with ThreadPoolExecutor(1) as pool:
        worker = pool.submit(double)
        channel.roster.post(REQUEST)
        replies = channel.roster.replies(PATIENCE)
        channel.roster.stop()
    assert worker.result().stop
    assert [answer.reply.tolist() for answer in replies] == [[2.0, 5.0]]


@pytest.mark.parametrize("token", ["", "a guess"])
def test_a_caller_without_the_token_gets_nothing_and_takes_no_place(channel, token):
    stranger = Line(replace(channel.address, token=token), channel.roster.name, 0)
    with pytest.raises(ClusterError) as refusal, stranger:
        pass
    assert isinstance(refusal.value.__cause__, flight.FlightUnauthenticatedError)
    assert not channel.roster.last_seen
    assert channel.address.token not in repr(channel.address)
    assert_round_trip(channel)


def test_an_encrypted_channel_takes_no_plain_call():
    with closing(Channel(LOOPBACK, LOOPBACK, 0, encrypted=True)) as channel:
        plain = Line(replace(channel.address, certificate=None), channel.roster.name, 0)
        with pytest.raises(ClusterError, match="cannot reach"), plain:
            pass


def test_a_second_copy_of_a_task_and_a_task_of_an_old_launch_are_turned_away(channel):
    launch = channel.roster.name
    with Line(channel.address, "an earlier launch", 0) as old:
        assert not old.accepted and channel.roster.duplicate is None
    with Line(channel.address, launch, 0) as first, Line(channel.address, launch, 0) as second:
        assert first.accepted and not second.accepted
        channel.roster.post(REQUEST)
        assert second.poll(1, wire.Answer(0.0, 5)).stop
        assert channel.roster.replies(0) is None and channel.roster.duplicate == 0


def test_a_proxy_in_the_environment_is_not_used(channel, monkeypatch):
    with socket.create_server((LOOPBACK, 0)) as proxy:
        for name in ("grpc_proxy", "https_proxy", "http_proxy"):
            monkeypatch.setenv(name, f"http://{LOOPBACK}:{proxy.getsockname()[1]}")
        for name in ("no_grpc_proxy", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        assert_round_trip(channel)
        assert not select.select([proxy], [], [], 0)[0]


def test_a_fixed_port_is_used_on_loopback_alone_and_freed():
    port = free_port()
    for _ in range(2):
        with closing(Channel(LOOPBACK, LOOPBACK, port, encrypted=False)):
            sockets = [c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"]
            assert {ip.removeprefix("::ffff:") for ip, at in sockets if at == port} == {LOOPBACK}
            with pytest.raises(ClusterError, match=f"cannot listen on {LOOPBACK}:{port}"):
                Channel(LOOPBACK, LOOPBACK, port, encrypted=False)
        assert not is_listening(port)


def test_a_worker_stops_waiting_when_the_driver_is_gone(channel):
    with Line(channel.address, channel.roster.name, 0) as line:
        channel.close()
        with pytest.raises(flight.FlightUnavailableError):
            line.poll(0, None)
