"""From a file's stored bytes to a stream of UTF-8."""

import codecs
import io
import lzma
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from compression import zstd
from contextlib import contextmanager
from typing import BinaryIO, cast

import pyarrow as pa

from ssmil_spark.errors import InputError

UTF_8 = "utf-8"
# One JSON object may hold a whole table. A row of a CSV holds one post.
MAX_RECORD_BYTES, MAX_ROW_BYTES = 256 << 20, 32 << 20

_CHUNK_BYTES = 1 << 20
_SIGNATURES = {
    "gzip": rb"\x1f\x8b|x\x9c",  # the second is Hadoop's .deflate
    "bz2": rb"BZh[1-9]",
    "xz": rb"\xfd7zXZ",
    "zstd": rb"\(\xb5/\xfd|P\*M\x18",
}
_LONGEST_WINDOW_BITS = 31  # Reddit's dumps have it
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]+")
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


class _JoinedBytes(io.RawIOBase):
    """A stream of these chunks, end to end."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._left = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self._left = self._left or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._left))
        buffer[:size], self._left = self._left[:size], self._left[size:]
        return size


def joined(parts: Iterable[bytes]) -> BinaryIO:
    return io.BufferedReader(_JoinedBytes(parts), _CHUNK_BYTES)


def chunks(stream: BinaryIO | io.BufferedIOBase) -> Iterator[bytes]:
    return iter(lambda: stream.read(_CHUNK_BYTES), b"")


def codec_of(start: bytes) -> str | None:
    return next((name for name, mark in _SIGNATURES.items() if re.match(mark, start)), None)


def unpacked(stored: BinaryIO, codec: str | None) -> BinaryIO:
    if codec is None:
        return stored
    if codec == "zstd":
        return joined(_zstd_chunks(stored))
    if codec == "xz":
        return cast(BinaryIO, lzma.LZMAFile(stored))
    # Arrow closes a stream that it was given, and the caller still asks its own for the position.
    return io.BufferedReader(pa.input_stream(joined(chunks(stored)), compression=codec))


def encoding_of(head: bytes, given: str | None = None) -> str:
    """The `given` one holds unless the file has a byte order mark."""
    import chardet  # executors are told the encoding, and need no library for it

    # It is shown the commonest letters beyond ASCII: one cut emoji would outvote any others.
    runs = Counter(_BEYOND_ASCII.findall(head))
    usual = max(runs, key=lambda run: (runs[run], len(run)), default=b"")
    sample = _BEYOND_ASCII.sub(
        lambda run: run[0] if run[0] == usual or not run.start() else b"?" * len(run[0]),
        head[: head.find(usual) + len(usual) + 64],
    )
    found = chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=_ENCODINGS)
    name = codecs.lookup(found["encoding"] or UTF_8).name
    if given and name not in ("utf-8-sig", "utf-16"):
        name = _encoding_named(given)
    return UTF_8 if name in ("ascii", "utf-8-sig") else name


def _encoding_named(name: str) -> str:
    try:
        b"\n".decode(name, "replace")
    except LookupError, ValueError:
        raise InputError(f"{name!r} is no encoding: name one such as utf-8 or cp1252") from None
    return codecs.lookup(name).name


def as_utf_8(stream: BinaryIO, encoding: str) -> BinaryIO:
    if encoding == UTF_8:
        return stream
    return joined(text.encode() for text in codecs.iterdecode(chunks(stream), encoding, "replace"))


def check_record_size(size: int, limit: int, file: str) -> None:
    if size > limit:
        raise InputError(
            f"{file} has a line or a record above the limit of {limit >> 20} MB: "
            "save it with one post a line"
        )


@contextmanager
def damage_explained(file: object) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, OSError, EOFError, UnicodeError, lzma.LZMAError) as error:
        if getattr(error, "errno", None):  # the disk's fault, not the content's
            raise
        raise InputError(
            f"cannot read {file}: it is damaged or cut short, so export it again"
        ) from error


def _zstd_chunks(stored: BinaryIO) -> Iterator[bytes]:
    """Arrow's own reader refuses a long window."""
    options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: _LONGEST_WINDOW_BITS}
    try:
        with zstd.ZstdFile(stored, options=options) as stream:
            yield from chunks(stream)
    except zstd.ZstdError as error:
        raise OSError(str(error)) from error
