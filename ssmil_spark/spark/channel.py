"""The driver's end of the channel: an Arrow Flight server that workers long-poll."""

import hmac
import secrets
import threading
import time
from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa
from pyarrow import flight

from ssmil_spark.errors import ClusterError
from ssmil_spark.solver.workers import Request
from ssmil_spark.spark import wire
from ssmil_spark.users.partition import Partition

_POLL_SECONDS = 5.0
_SHUTDOWN_SECONDS = 3.0
_STOP, _IDLE = wire.encode(wire.Instruction(stop=True)), wire.encode(wire.Instruction())


class Roster:
    """The workers of one launch, the request that is out, and the replies so far."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.name = secrets.token_hex(8)
        self.last_seen: dict[int, float] = {}
        self.last_join = time.monotonic()
        self.duplicate: int | None = None
        self.stopped = False
        self._tasks: dict[int, str] = {}
        self._request, self._serial = _IDLE, 0
        self._replies: dict[int, wire.Answer] = {}
        self._lock = threading.Lock()
        self._requested = threading.Condition(self._lock)
        self._answered = threading.Event()

    def post(self, request: Request[Partition, Any]) -> None:
        with self._lock:
            self._serial += 1
            self._request, self._replies = wire.encode(wire.Instruction(self._serial, request)), {}
            self._answered.clear()
            self._requested.notify_all()

    def replies(self, patience: float) -> list[wire.Answer] | None:
        """One reply per partition, in their order; None while some are missing."""
        if not self._answered.wait(patience):
            return None
        return [self._replies[partition] for partition in range(self.size)]

    def stop(self) -> None:
        with self._lock:
            self.stopped = True
            self._requested.notify_all()

    def handle(self, kind: str, call: wire.Call) -> pa.Buffer:
        partition, task, serial = call.partition, call.task, call.serial
        with self._lock:
            # Only the first task of a partition is ever heard, so none is counted twice.
            if self._tasks.setdefault(partition, task) != task:
                self.duplicate = partition
                return _STOP
            self.last_seen[partition] = time.monotonic()
            if kind == wire.JOIN:
                self.last_join = time.monotonic()
            if kind != wire.POLL:
                return _STOP if self.stopped else _IDLE
            if serial == self._serial and call.answer is not None:
                self._replies[partition] = call.answer
                if len(self._replies) == self.size:
                    self._answered.set()
            self._requested.wait_for(lambda: self.stopped or self._serial > serial, _POLL_SECONDS)
            if self.stopped:
                return _STOP
            return self._request if self._serial > serial else _IDLE


class Channel(flight.FlightServerBase):  # type: ignore[misc]
    """Listens for the length of one fit, and answers only callers that hold its token."""

    def __init__(self, bind: str, host: str, port: int, encrypted: bool) -> None:
        self.roster = Roster(0)
        token = secrets.token_urlsafe(32)
        certificate, key = _certificate() if encrypted else (None, None)
        scheme = flight.Location.for_grpc_tls if encrypted else flight.Location.for_grpc_tcp
        try:
            super().__init__(
                scheme(bind, port),
                tls_certificates=[(certificate, key)] if encrypted else None,
                middleware={"token": _TokenCheck(token)},
            )
        except pa.ArrowException as error:
            raise ClusterError(
                f"the driver cannot listen on {bind}:{port}: free that port, "
                "or set spark.ssmil.port to another"
            ) from error
        self.address = wire.Address(host, self.port, token, certificate)

    def do_action(self, context: Any, action: Any) -> list[pa.Buffer]:
        call, roster = wire.decode(action.body), self.roster
        if call.launch != roster.name:
            return [_STOP]
        return [roster.handle(action.type, call)]

    def close(self) -> None:
        """Free the port. A frozen caller can hold up the shutdown, so that is not awaited."""
        self.roster.stop()
        closing = threading.Thread(target=self.shutdown, daemon=True)
        closing.start()
        closing.join(_SHUTDOWN_SECONDS)


class _TokenCheck(flight.ServerMiddlewareFactory):  # type: ignore[misc]
    def __init__(self, token: str) -> None:
        super().__init__()
        self._token = token.encode()

    def start_call(self, info: Any, headers: dict[str, list[str]]) -> None:
        if not hmac.compare_digest(
            "".join(headers.get(wire.TOKEN_HEADER, [])).encode(), self._token
        ):
            raise flight.FlightUnauthenticatedError("this port belongs to a running fit")


def _certificate() -> tuple[bytes, bytes]:
    """A self-signed certificate and its key, as PEM."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={wire.CERTIFIED_NAME}")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(wire.CERTIFIED_NAME)]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return certificate.public_bytes(pem), private
