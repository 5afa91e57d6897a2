"""What travels on the channel: named numbers, short strings and arrays, as one Arrow row."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ssmil_spark.solver.workers import Message

TOKEN_HEADER = "ssmil-token"
# The name in the driver's certificate, which is made for one fit and handed to its tasks.
CERTIFIED_NAME = "ssmil-driver"
# The calls that a worker makes.
JOIN, BEAT, POLL = "join", "beat", "poll"
STOP: Message = {"method": "stop"}


@dataclass(frozen=True)
class Address:
    """How a task reaches the driver. It travels inside the task, and is never logged."""

    host: str
    port: int
    token: str = field(repr=False)
    certificate: bytes | None = field(repr=False)


def encode(message: Message) -> pa.Buffer:
    columns = {
        name: pa.LargeListArray.from_arrays(np.array([0, len(value)]), value)
        if isinstance(value, np.ndarray)
        else pa.array([value])
        for name, value in message.items()
    }
    batch, sink = pa.record_batch(columns), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue()


def decode(buffer: pa.Buffer) -> Message:
    batch = pa.ipc.open_stream(buffer).read_next_batch()
    return {
        name: column.values.to_numpy(zero_copy_only=False)
        if isinstance(column, pa.LargeListArray)
        else column[0].as_py()
        for name, column in zip(batch.schema.names, batch.columns, strict=True)
    }
