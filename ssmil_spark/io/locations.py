"""Files and folders: what any file system must offer, and this machine's own."""

import glob
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ssmil_spark.errors import InputError

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):/")
_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")


class Location(ABC):
    """A full path. `str` gives it as a person would write it."""

    @abstractmethod
    def __str__(self) -> str: ...

    @abstractmethod
    def __truediv__(self, name: str) -> Location: ...

    @property
    @abstractmethod
    def parent(self) -> Location: ...

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def is_folder(self) -> bool: ...

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def children(self) -> list[Location]: ...

    @abstractmethod
    def glob(self) -> list[Location]:
        """What this path matches as a pattern."""

    @abstractmethod
    def open(self) -> BinaryIO: ...

    @abstractmethod
    def create(self) -> BinaryIO:
        """Open to write, making the folders above."""

    @abstractmethod
    def rename(self, target: Location) -> None: ...

    @abstractmethod
    def delete(self) -> None:
        """Remove whatever is here, if anything."""

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    def uri(self) -> str:
        """As Spark takes it."""
        return str(self)

    def resolved(self) -> Location:
        """Such that two names of one file are equal."""
        return self

    def matches(self) -> list[Location]:
        """A file that is literally so named wins over a pattern."""
        with explained(self):
            return [self] if self.exists() else self.glob()

    def read_bytes(self) -> bytes:
        with explained(self), self.open() as file:
            return file.read()

    def write_bytes(self, data: bytes) -> None:
        with explained(self), self.create() as file:
            file.write(data)


Locate = Callable[[str | Path], Location]


class LocalPath(Location):
    def __init__(self, path: str | Path) -> None:
        if not str(path):
            raise InputError("a path is empty: give a file or a folder")
        if not is_local(path):
            raise InputError(
                f"{path} is not on this machine, so it needs Spark: pass `engine=spark`"
            )
        self.path = Path(re.sub(r"^file:/+", "/", str(path))).expanduser().absolute()

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Location:
        return LocalPath(self.path / name)

    @property
    def parent(self) -> Location:
        return LocalPath(self.path.parent)

    def exists(self) -> bool:
        return self.path.exists()

    def is_folder(self) -> bool:
        return self.path.is_dir()

    def size(self) -> int:
        return self.path.stat().st_size

    def children(self) -> list[Location]:
        return [LocalPath(child) for child in self.path.iterdir()]

    def glob(self) -> list[Location]:
        found = {path for one in _spelled_out(str(self)) for path in glob.glob(one)}  # noqa: PTH207
        return [LocalPath(path) for path in sorted(found)]

    def open(self) -> BinaryIO:
        return self.path.open("rb")

    def create(self) -> BinaryIO:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        return self.path.open("wb")

    def rename(self, target: Location) -> None:
        self.path.rename(str(target))

    def delete(self) -> None:
        if self.path.is_dir():
            shutil.rmtree(self.path, ignore_errors=True)
        else:
            self.path.unlink(missing_ok=True)

    @property
    def uri(self) -> str:
        return f"file:{self.path}"

    def resolved(self) -> Location:
        return LocalPath(self.path.resolve())


def scheme_of(path: str | Path) -> str | None:
    found = _SCHEME.match(str(path))
    return found[1] if found else None


def is_local(path: str | Path) -> bool:
    return scheme_of(path) in (None, "file")


@contextmanager
def explained(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot use {path}: {error.strerror or error}") from error


def _spelled_out(pattern: str) -> list[str]:
    """Hadoop's patterns have {a,b} and [^a], so these do too."""
    if not (found := _ALTERNATIVES.search(pattern)):
        return [pattern.replace("[^", "[!")]
    choices = (
        pattern[: found.start()] + one + pattern[found.end() :] for one in found[1].split(",")
    )
    return [spelled for choice in choices for spelled in _spelled_out(choice)]
