"""What travels on the channel: this package's dataclasses, as a JSON outline and Arrow arrays."""

import json
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa

from ssmil_spark.solver.workers import Request
from ssmil_spark.users.partition import Partition

TOKEN_HEADER = "ssmil-token"
# The name in the driver's certificate, which is made for one fit and handed to its tasks.
CERTIFIED_NAME = "ssmil-driver"
# The calls that a worker makes.
JOIN, BEAT, POLL = "join", "beat", "poll"


@dataclass(frozen=True)
class Address:
    """How a task reaches the driver. It travels inside the task, and is never logged."""

    host: str
    port: int
    token: str = field(repr=False)
    certificate: bytes | None = field(repr=False)


@dataclass(frozen=True)
class Answer:
    seconds: float
    reply: Any = None
    fault: str | None = None  # what is wrong with the input
    user_key: int | None = None  # of the user whom the fault concerns, if it is one


@dataclass(frozen=True)
class Call:
    """From a worker. Only a POLL has an answer, and only the first after a request."""

    launch: str
    partition: int
    task: str
    serial: int = 0  # of the last request that it got
    answer: Answer | None = None


@dataclass(frozen=True)
class Instruction:
    """From the driver. With no request and no stop, there is nothing to do yet."""

    serial: int = 0
    request: Request[Partition, Any] | None = None
    stop: bool = False


def encode(message: Call | Instruction) -> pa.Buffer:
    arrays: dict[str, pa.Array] = {}

    def outline(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name = str(len(arrays))
            arrays[name] = pa.LargeListArray.from_arrays(np.array([0, value.size]), value.ravel())
            return {"array": name, "shape": value.shape}
        if is_dataclass(value):
            kind = f"{type(value).__module__}:{type(value).__name__}"
            return {
                "class": kind,
                "fields": [outline(getattr(value, f.name)) for f in fields(value)],
            }
        if isinstance(value, dict):
            return {"dict": value}
        if isinstance(value, tuple):
            return list(map(outline, value))
        return value.item() if isinstance(value, np.generic) else value

    text = json.dumps(outline(message)).encode()
    batch, sink = (
        pa.record_batch({"outline": pa.array([text], pa.binary()), **arrays}),
        pa.BufferOutputStream(),
    )
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue()


def decode(buffer: pa.Buffer) -> Any:
    batch = pa.ipc.open_stream(buffer).read_next_batch()

    def value(outline: Any) -> Any:
        match outline:
            case {"array": name, "shape": shape}:
                return batch[name].values.to_numpy(zero_copy_only=False).reshape(shape)
            case {"class": kind, "fields": parts}:
                return _dataclass_named(kind)(*map(value, parts))
            case {"dict": items}:
                return items
            case list():
                return tuple(map(value, outline))
        return outline

    return value(json.loads(batch["outline"][0].as_py()))


@cache
def _dataclass_named(kind: str) -> Any:
    module, _, name = kind.partition(":")
    if not (
        module.startswith("ssmil_spark.")
        and is_dataclass(found := getattr(import_module(module), name))
    ):
        raise ValueError(f"{kind} may not travel on the channel")
    return found
