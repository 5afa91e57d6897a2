"""Files on any file system that Spark can reach, and outputs that appear whole or not at all."""

import json
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from py4j.java_gateway import is_instance_of
from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from ssmil_spark.cluster.shipping import context_of
from ssmil_spark.errors import InputError

# Every folder that `staged_output` writes lists its entries here. A marker's name alone proves
# little, since other tools write a metrics.json too. Readers of Parquet skip names with a "_".
MANIFEST = "_ssmil_output"
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/")
_CHUNK_BYTES = 1 << 22


def locate(spark: SparkSession, path: str | Path) -> tuple[Any, Any]:
    """Hadoop's file system and full path. The file system keeps no .crc files, which would
    litter a user's folder and make a file unreadable once it is edited."""
    context_of(spark)  # refuses Spark Connect, which has no JVM to ask
    assert spark._jvm is not None
    hadoop, conf = spark._jvm.org.apache.hadoop.fs, spark._jsparkSession.sessionState()
    conf, path = conf.newHadoopConf(), str(path)
    if not path:
        raise InputError("a path is empty: give a file or a folder")
    if not _SCHEME.match(path) and conf.get("fs.defaultFS").startswith("file:"):
        path = str(Path(path).expanduser().absolute())  # the JVM has its own working folder
    with _explained(path):
        location = hadoop.Path(path)
        system = location.getFileSystem(conf)
    if is_instance_of(spark.sparkContext._gateway, system, hadoop.ChecksumFileSystem):
        system = system.getRawFileSystem()
    return system, system.makeQualified(location)


def matches(spark: SparkSession, pattern: str | Path) -> list[Any]:
    """Hadoop's status of what a path or glob names. A file that is literally so named wins."""
    system, location = locate(spark, pattern)
    with _explained(str(pattern)):
        if system.exists(location):
            return [system.getFileStatus(location)]
        return list(system.globStatus(location) or [])


def exists(spark: SparkSession, path: str | Path) -> bool:
    system, location = locate(spark, path)
    with _explained(str(path)):
        return bool(system.exists(location))


def read_bytes(spark: SparkSession, path: str | Path) -> bytes:
    system, location = locate(spark, path)
    with _explained(str(path)):
        stream = system.open(location)
        try:
            return b"".join(iter(lambda: bytes(stream.readNBytes(_CHUNK_BYTES)), b""))
        finally:
            stream.close()


def read_start(spark: SparkSession, path: str | Path, size: int) -> bytes:
    """Up to `size` bytes of a file, unpacked if its name says so, as Spark would read them."""
    assert spark._jvm is not None
    system, location = locate(spark, path)
    codecs = spark._jvm.org.apache.hadoop.io.compress.CompressionCodecFactory(system.getConf())
    codec = codecs.getCodec(location)
    with _explained(str(path)):
        stream = system.open(location)
        try:
            return bytes((codec.createInputStream(stream) if codec else stream).readNBytes(size))
        finally:
            stream.close()


def write_bytes(spark: SparkSession, path: str | Path, data: bytes) -> None:
    """Write one file, and the folders above it."""
    starts = range(0, len(data), _CHUNK_BYTES)
    write_chunks(spark, path, (data[start : start + _CHUNK_BYTES] for start in starts))


def write_chunks(spark: SparkSession, path: str | Path, chunks: Iterable[bytes]) -> None:
    system, location = locate(spark, path)
    with _explained(str(path)):
        stream = system.create(location, True)
    try:
        for chunk in chunks:
            with _explained(str(path)):
                stream.write(chunk, 0, len(chunk))
    finally:
        with _explained(str(path)):
            stream.close()


def check_output(
    spark: SparkSession,
    path: str | Path,
    *,
    overwrite: bool,
    inputs: Iterable[str | Path] = (),
    marker: str | None = None,
) -> None:
    """Refuse an output that may not be replaced.

    `inputs` are the paths or globs that the run reads. `marker` is a file that every folder of
    this kind holds, so that a model never replaces an evaluation.
    """
    system, target = _resolve(spark, path)
    for given in inputs:
        for status in matches(spark, given):
            read = _resolve(spark, status.getPath().toString())[1]
            if _holds(target, read):
                raise InputError(f"writing {path} would destroy the input {given}: choose another")
            if _holds(read, target):
                raise InputError(f"{path} lies inside the input {given}: choose another path")
    if not system.exists(target):
        above = target.getParent()
        while not system.exists(above) and not above.isRoot():
            above = above.getParent()
        if system.isFile(above):
            raise InputError(f"cannot write {path}: {above.getName()} is a file, not a folder")
        return
    if not overwrite:
        raise InputError(f"{path} exists: pass --overwrite to replace it, or choose another path")
    if system.isDirectory(target):
        _check_folder_is_ours(spark, str(path), marker)
    elif marker is not None:
        raise InputError(f"{path} is a file, and this output is a folder: choose another path")


@contextmanager
def staged_output(
    spark: SparkSession,
    path: str | Path,
    *,
    overwrite: bool,
    inputs: Iterable[str | Path] = (),
    marker: str | None = None,
) -> Iterator[str]:
    """Yield a path beside `path` to write a file or folder to. It becomes `path` on success."""
    inputs = list(inputs)
    check_output(spark, path, overwrite=overwrite, inputs=inputs, marker=marker)
    system, target = _resolve(spark, path)
    staged = _sibling(spark, target, "partial")
    _remove_when_spark_ends(spark, staged)
    with _explained(str(path)):
        if not system.mkdirs(target.getParent()):
            raise InputError(f"cannot write {path}: its folder cannot be made")
    try:
        yield staged.toString()
        if system.isDirectory(staged):
            listing = json.dumps(_entries(spark, staged.toString()))
            write_bytes(spark, f"{staged.toString()}/{MANIFEST}", listing.encode())
        # A long run gives others time to put something there.
        check_output(spark, path, overwrite=overwrite, inputs=inputs, marker=marker)
        _swap(system, staged, target, _sibling(spark, target, "previous"))
    finally:
        system.delete(staged, True)


def _remove_when_spark_ends(spark: SparkSession, location: Any) -> None:
    """Ctrl-C under spark-submit ends the JVM before Python can ask it to clean up."""
    assert spark._jvm is not None
    if location.toUri().getScheme() == "file":
        hooks = spark._jvm.org.apache.spark.util.ShutdownHookManager
        hooks.registerShutdownDeleteDir(spark._jvm.java.io.File(location.toUri().getPath()))


def _swap(system: Any, staged: Any, target: Any, aside: Any) -> None:
    replacing = system.exists(target)
    try:
        if (replacing and not system.rename(target, aside)) or not system.rename(staged, target):
            raise InputError(f"cannot move the result to {target.toString()}: check permissions")
    except BaseException:
        if system.exists(aside) and not system.exists(target):
            system.rename(aside, target)
        raise
    system.delete(aside, True)


def _check_folder_is_ours(spark: SparkSession, path: str, marker: str | None) -> None:
    entries = _entries(spark, path)
    if not entries:
        return
    if MANIFEST not in entries or (marker and not exists(spark, f"{path}/{marker}")):
        raise InputError(
            f"{path} is a folder that this command did not write, so --overwrite leaves it alone: "
            "choose another path"
        )
    written = {MANIFEST, *json.loads(read_bytes(spark, f"{path}/{MANIFEST}"))}
    if added := [name for name in entries if name not in written]:
        raise InputError(
            f"{path} also holds {added[0]}, which --overwrite would delete: "
            "move it away, or choose another path"
        )


def _entries(spark: SparkSession, folder: str) -> list[str]:
    system, location = locate(spark, folder)
    names = (status.getPath().getName() for status in system.listStatus(location))
    return sorted(name for name in names if name != ".DS_Store" and not name.endswith(".crc"))


def _resolve(spark: SparkSession, path: str | Path) -> tuple[Any, Any]:
    """As `locate`, through symbolic links, so that two names of one file compare equal."""
    system, location = locate(spark, path)
    if location.toUri().getScheme() == "file":
        return locate(spark, f"file:{Path(location.toUri().getPath()).resolve()}")
    return system, location


def _holds(outer: Any, inner: Any) -> bool:
    return f"{inner.toString()}/".startswith(f"{outer.toString().rstrip('/')}/")


def _sibling(spark: SparkSession, target: Any, role: str) -> Any:
    name = f".{role}-{uuid.uuid4().hex[:8]}-{target.getName()}"
    return locate(spark, f"{target.getParent().toString().rstrip('/')}/{name}")[1]


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except Py4JJavaError as error:
        cause = str(error.java_exception.getMessage()).partition("\n")[0]
        raise InputError(f"cannot use {path}: {cause}") from error
