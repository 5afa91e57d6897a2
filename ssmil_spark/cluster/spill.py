"""A worker's memory budget. What exceeds it lives in memory-mapped files."""

import mmap
import os
import tempfile
import weakref
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

# Each mapping holds a file descriptor, so many arrays share one file.
_FILE_BYTES = 256 << 20
_ALIGNMENT = 64


class Store:
    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._held: dict[int, int] = {}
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
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        stored = self._spill(np.frombuffer(sink.getvalue(), np.uint8))
        return pa.ipc.open_stream(pa.py_buffer(stored)).read_all()

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        self._file = self._mapping = None

    def _admit(self, holder: object, size: int) -> bool:
        if id(holder) not in self._held:
            if sum(self._held.values()) + size > self._budget:
                return False
            self._held[id(holder)] = size
            weakref.finalize(holder, self._held.pop, id(holder))
        return True

    def _spill(self, array: NDArray[Any]) -> NDArray[Any]:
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
