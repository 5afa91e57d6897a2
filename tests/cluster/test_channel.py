"""The channel between a driver and its workers, without Spark."""

import select
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import psutil
import pytest
from cluster.standalone import LOOPBACK, PATIENCE, free_port, is_listening
from pyarrow import flight

from ssmil_spark.cluster import wire
from ssmil_spark.cluster.channel import Channel, Roster
from ssmil_spark.cluster.worker import _Line
from ssmil_spark.errors import ClusterError


@pytest.fixture(params=[False, True], ids=["plain", "encrypted"])
def channel(request):
    with closing(Channel(LOOPBACK, LOOPBACK, 0, encrypted=request.param)) as channel:
        channel.roster = Roster(1)
        yield channel


def assert_round_trip(channel):
    def double():
        with _Line(channel.address, channel.roster.name, 0) as line:
            request = line.poll(0, {})
            return line.poll(request["serial"], {"doubled": 2 * request["values"]})

    with ThreadPoolExecutor(1) as pool:
        worker = pool.submit(double)
        channel.roster.post({"method": "double", "values": np.array([1.0, 2.5])})
        replies = channel.roster.replies(PATIENCE)
        channel.roster.stop()
    assert worker.result() == wire.STOP
    assert [reply["doubled"].tolist() for reply in replies] == [[2.0, 5.0]]


@pytest.mark.parametrize("token", ["", "a guess"])
def test_a_caller_without_the_token_gets_nothing_and_takes_no_place(channel, token):
    stranger = _Line(replace(channel.address, token=token), channel.roster.name, 0)
    with pytest.raises(ClusterError) as refusal, stranger:
        pass
    assert isinstance(refusal.value.__cause__, flight.FlightUnauthenticatedError)
    assert not channel.roster.last_seen
    assert channel.address.token not in repr(channel.address)
    assert_round_trip(channel)


def test_an_encrypted_channel_takes_no_plain_call():
    with closing(Channel(LOOPBACK, LOOPBACK, 0, encrypted=True)) as channel:
        plain = _Line(replace(channel.address, certificate=None), channel.roster.name, 0)
        with pytest.raises(ClusterError, match="cannot reach"), plain:
            pass


def test_a_second_copy_of_a_task_and_a_task_of_an_old_launch_are_turned_away(channel):
    launch = channel.roster.name
    with _Line(channel.address, "an earlier launch", 0) as old:
        assert not old.accepted and channel.roster.duplicate is None
    with _Line(channel.address, launch, 0) as first, _Line(channel.address, launch, 0) as second:
        assert first.accepted and not second.accepted
        channel.roster.post({"method": "count"})
        assert second.poll(1, {"rows": 5}) == wire.STOP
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
    with _Line(channel.address, channel.roster.name, 0) as line:
        channel.close()
        with pytest.raises(flight.FlightUnavailableError):
            line.poll(0, {})
