"""Any file system that Spark reaches, from the driver, with Spark's settings and credentials."""

import errno
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from ssmil_spark.io.locations import LocalPath, Location, explained, scheme_of
from ssmil_spark.spark import private

_CHUNK_BYTES, _BUFFER_BYTES = 1 << 22, 1 << 17


def locate(spark: SparkSession, path: str | Path) -> Location:
    settings = private.hadoop_settings(spark)
    if not str(path) or (scheme_of(path) or scheme_of(settings.get("fs.defaultFS"))) == "file":
        return LocalPath(path)
    with explained(path), _as_os_errors():
        location = _hadoop().Path(str(path))
        system = location.getFileSystem(settings)
        return HadoopPath(system, system.makeQualified(location))


@dataclass(frozen=True)
class HadoopPath(Location):
    _system: Any
    _path: Any
    _listed: Any = None  # its status, where a listing gave it: on an object store, each is a call

    def __str__(self) -> str:
        return str(self._path.toString())

    def __truediv__(self, name: str) -> Location:
        return HadoopPath(self._system, _hadoop().Path(self._path, name))

    @property
    def parent(self) -> Location:
        return HadoopPath(self._system, self._path.getParent() or self._path)

    def exists(self) -> bool:
        return bool(self._call("exists"))

    def is_folder(self) -> bool:
        return bool(self._listed.isDirectory() if self._listed else self._call("isDirectory"))

    def size(self) -> int:
        return int((self._listed or self._call("getFileStatus")).getLen())

    def children(self) -> list[Location]:
        return [HadoopPath(self._system, own.getPath(), own) for own in self._call("listStatus")]

    def glob(self) -> list[Location]:
        return [
            HadoopPath(self._system, own.getPath(), own) for own in self._call("globStatus") or ()
        ]

    def open(self) -> BinaryIO:
        return io.BufferedReader(_Input(self._call("open"), self.size()), _BUFFER_BYTES)

    def create(self) -> BinaryIO:
        return io.BufferedWriter(_Output(self._call("create", True)), _CHUNK_BYTES)

    def rename(self, target: Location) -> None:
        if not self._call("rename", _hadoop().Path(str(target))):
            raise OSError(f"it could not be moved to {target}, so check the permissions")

    def delete(self) -> None:
        if self.exists():
            self._call("delete", True)

    def _call(self, method: str, *arguments: Any) -> Any:
        with explained(self), _as_os_errors():
            return getattr(self._system, method)(self._path, *arguments)


class _Stream(io.RawIOBase):
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def tell(self) -> int:
        return int(self._stream.getPos())

    def close(self) -> None:
        if not self.closed:
            super().close()
            with _as_os_errors():
                self._stream.close()


class _Input(_Stream):
    def __init__(self, stream: Any, size: int) -> None:
        super().__init__(stream)
        self._size, self._at = size, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def tell(self) -> int:
        return self._at

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._at, io.SEEK_END: self._size}[whence]
        return self._at

    def readall(self) -> bytes:
        """Python's own would call the JVM every few kilobytes."""
        return b"".join(iter(lambda: self.read(_CHUNK_BYTES), b""))

    def readinto(self, buffer: Any) -> int:
        if self._at >= self._size:
            return 0
        with _as_os_errors():
            self._stream.seek(self._at)
            data = self._stream.readNBytes(min(len(buffer), _CHUNK_BYTES))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


class _Output(_Stream):
    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        chunk = bytes(data[:_CHUNK_BYTES])
        with _as_os_errors():
            self._stream.write(chunk, 0, len(chunk))
        return len(chunk)


def _hadoop() -> Any:
    return private.jvm().org.apache.hadoop.fs


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except Py4JJavaError as error:
        cause = str(error.java_exception.getMessage()).partition("\n")[0]
        raise OSError(errno.EIO, cause) from error
