"""A memory budget. What exceeds it lives in memory-mapped files."""

import mmap
import os
import tempfile
import threading
import weakref
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

# Each mapping holds a file descriptor, so many arrays share one file.
_FILE_BYTES = 256 << 20
_ALIGNMENT = 64


def serialized(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def deserialized(buffer: pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(buffer).read_all()


class Store:
    """Several threads may share one."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._held: dict[int, int] = {}
        self._used, self._lock = 0, threading.RLock()
        self._file: IO[bytes] | None = None
        self._mapping: mmap.mmap | None = None
        self.spilled_bytes = 0

    def keep(self, array: NDArray[Any]) -> NDArray[Any]:
        owner = array
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        on_disk = isinstance(getattr(owner.base, "obj", owner.base), mmap.mmap)
        if on_disk or not array.size or self._admit(owner, owner.nbytes):
            return array
        return self._spill(array)

    def keep_table(self, table: pa.Table) -> pa.Table:
        if self._admit(table, table.nbytes):
            return table
        return deserialized(pa.py_buffer(self._spill(np.frombuffer(serialized(table), np.uint8))))

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        self._file = self._mapping = None

    def _admit(self, holder: object, size: int) -> bool:
        with self._lock:
            if id(holder) not in self._held:
                if self._used + size > self._budget:
                    return False
                self._held[id(holder)] = size
                self._used += size
                weakref.finalize(holder, self._release, id(holder))
        return True

    def _release(self, holder: int) -> None:
        with self._lock:
            self._used -= self._held.pop(holder)

    def _spill(self, array: NDArray[Any]) -> NDArray[Any]:
        with self._lock:
            file, mapping = self._room_for(array.nbytes + _ALIGNMENT)
            start = file.seek(-file.tell() % _ALIGNMENT, os.SEEK_CUR)
            # Written through the file, so that a full disk is an error and not a SIGBUS.
            file.write(np.ascontiguousarray(array).data)
            file.flush()
            self.spilled_bytes += array.nbytes
        return np.frombuffer(mapping, array.dtype, array.size, start).reshape(array.shape)

    def _room_for(self, size: int) -> tuple[IO[bytes], mmap.mmap]:
        if not self._file or not self._mapping or self._file.tell() + size > len(self._mapping):
            self.close()
            # The file has no name: it goes with its last array, or with a killed worker.
            folder = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or None
            self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
            self._file.truncate(max(size, _FILE_BYTES))
            self._mapping = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        return self._file, self._mapping
