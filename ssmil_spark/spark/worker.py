"""The task that stays alive for a whole fit: it loads its users, then answers the driver."""

import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from pyarrow import flight
from pyspark import TaskContext

from ssmil_spark.errors import ClusterError, InputError
from ssmil_spark.solver.workers import Request
from ssmil_spark.spark import wire
from ssmil_spark.users.blocks import UserFault
from ssmil_spark.users.grouping import blocks_of_users
from ssmil_spark.users.partition import Loading, Partition
from ssmil_spark.users.spill import Store

# From the tables that Spark hands a task to its rows.
Unpack = Callable[[Iterable[pa.Table]], Iterable[pa.Table]]

_BEAT_SECONDS = 1.0
_JOIN_SECONDS = 15.0
_CALL_SECONDS = 300.0


@dataclass(frozen=True)
class Worker:
    address: wire.Address
    unpack: Unpack
    loading: Loading
    memory_budget: int

    def serve(self, launch: str, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        """The stage's function. Its output is the names of the terms that the driver asked for."""
        context, store = TaskContext.get(), Store(self.memory_budget)
        assert context is not None
        blocks = blocks_of_users(self.unpack(tables), store)
        partition = Partition(context.partitionId(), blocks, self.loading, store)
        with Line(self.address, launch, context.partitionId()) as line:
            instruction = line.poll(0, None) if line.accepted else wire.Instruction(stop=True)
            while instruction.request is not None:
                instruction = line.poll(instruction.serial, _answer(partition, instruction.request))
        for _ in tables:  # Spark reuses a Python worker only if it read all of its input
            pass
        yield from partition.term_names


def _answer(partition: Partition, request: Request[Partition, Any]) -> wire.Answer:
    started = time.perf_counter()
    try:
        reply = request.answer(partition)
    except UserFault as fault:
        return wire.Answer(0.0, fault=fault.problem, user_key=fault.key)
    except InputError as error:
        return wire.Answer(0.0, fault=str(error))
    return wire.Answer(time.perf_counter() - started, reply)


class Line:
    """A connection to the driver, with a heartbeat for as long as it is open."""

    def __init__(self, address: wire.Address, launch: str, partition: int) -> None:
        self._address = address
        self._caller = wire.Call(launch, partition, uuid.uuid4().hex)
        self._closed = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        # Without this option, https_proxy diverts even calls to this machine.
        options = {"generic_options": [("grpc.enable_http_proxy", 0)]}
        if address.certificate:
            self._client = flight.FlightClient(
                flight.Location.for_grpc_tls(address.host, address.port),
                tls_root_certs=address.certificate,
                override_hostname=wire.CERTIFIED_NAME,
                **options,
            )
        else:
            location = flight.Location.for_grpc_tcp(address.host, address.port)
            self._client = flight.FlightClient(location, **options)

    def __enter__(self) -> Line:
        try:
            self.accepted = not self._call(wire.JOIN, self._caller, _JOIN_SECONDS).stop
        except flight.FlightError as error:
            self._client.close()
            raise ClusterError(
                f"an executor cannot reach the driver at {self._address.host}:{self._address.port}"
                ": check spark.driver.host, or open a port and name it in spark.ssmil.port"
            ) from error
        self._heart.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._heart.join()
        self._client.close()

    def poll(self, serial: int, answer: wire.Answer | None) -> wire.Instruction:
        """Post the answer to request number `serial`, and wait for the next, or for a stop."""
        while True:
            call = replace(self._caller, serial=serial, answer=answer)
            instruction, answer = self._call(wire.POLL, call, _CALL_SECONDS), None
            if instruction.stop or instruction.request is not None:
                return instruction

    def _beat(self) -> None:
        while not self._closed.wait(_BEAT_SECONDS):
            with suppress(flight.FlightError):  # the main thread meets the same error
                self._call(wire.BEAT, self._caller, _JOIN_SECONDS)

    def _call(self, kind: str, call: wire.Call, seconds: float) -> wire.Instruction:
        action = flight.Action(kind, wire.encode(call))
        # The token stays out of variables, which Spark can print with a traceback.
        options = flight.FlightCallOptions(
            timeout=seconds, headers=[(wire.TOKEN_HEADER.encode(), self._address.token.encode())]
        )
        (result,) = self._client.do_action(action, options)
        instruction: wire.Instruction = wire.decode(result.body)
        return instruction
