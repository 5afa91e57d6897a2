"""The task that stays alive for a whole fit: it loads its users, then answers the driver."""

import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress

import pyarrow as pa
from pyarrow import flight
from pyspark import TaskContext

from ssmil_spark.cluster import wire
from ssmil_spark.cluster.partition import Loading, Partition
from ssmil_spark.cluster.rows import UserFault
from ssmil_spark.errors import ClusterError, InputError
from ssmil_spark.solver.workers import Message

_BEAT_SECONDS = 1.0
_JOIN_SECONDS = 15.0
_CALL_SECONDS = 300.0


def serve(
    address: wire.Address, launch: str, loading: Loading, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """The stage's function. Its output is the names of the terms that the driver asked for."""
    context = TaskContext.get()
    assert context is not None
    partition = Partition(context.partitionId(), batches, loading)
    with _Line(address, launch, context.partitionId()) as line:
        request: Message = line.poll(0, {}) if line.accepted else wire.STOP
        while request != wire.STOP:
            request = line.poll(request.pop("serial"), _answer(partition, request))
    for _ in batches:  # Spark reuses a Python worker only if it read all of its input
        pass
    yield from partition.output


def _answer(partition: Partition, request: Message) -> Message:
    started = time.perf_counter()
    try:
        reply = partition.answer(request.pop("method"), request)
    except UserFault as fault:
        reply = {"fault": fault.problem, "user_key": fault.key}
    except InputError as error:
        reply = {"fault": str(error)}
    return reply | {"seconds": time.perf_counter() - started}


class _Line:
    """A connection to the driver, with a heartbeat for as long as it is open."""

    def __init__(self, address: wire.Address, launch: str, partition: int) -> None:
        self._address = address
        self._caller = {"launch": launch, "partition": partition, "task": uuid.uuid4().hex}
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

    def __enter__(self) -> "_Line":
        try:
            self.accepted = self._call(wire.JOIN, 0, {}, _JOIN_SECONDS) != wire.STOP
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

    def poll(self, serial: int, reply: Message) -> Message:
        """Post the reply to request number `serial`, and wait for the next request."""
        while (request := self._call(wire.POLL, serial, reply, _CALL_SECONDS))["method"] is None:
            reply = {}
        return request

    def _beat(self) -> None:
        while not self._closed.wait(_BEAT_SECONDS):
            with suppress(flight.FlightError):  # the main thread meets the same error
                self._call(wire.BEAT, 0, {}, _JOIN_SECONDS)

    def _call(self, call: str, serial: int, body: Message, seconds: float) -> Message:
        action = flight.Action(call, wire.encode(body | self._caller | {"serial": serial}))
        # The token stays out of variables, which Spark can print with a traceback.
        options = flight.FlightCallOptions(
            timeout=seconds, headers=[(wire.TOKEN_HEADER.encode(), self._address.token.encode())]
        )
        (result,) = self._client.do_action(action, options)
        return wire.decode(result.body)
