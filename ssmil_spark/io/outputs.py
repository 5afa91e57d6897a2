"""Outputs that appear whole or not at all, and never in the place of someone else's files."""

import json
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ssmil_spark.errors import InputError
from ssmil_spark.io.locations import Location, explained

# Every folder that is staged lists its entries here. A marker's name alone proves little, since
# other tools write a metrics.json too. Readers of Parquet skip names with a "_".
MANIFEST = "_ssmil_output"


@dataclass(frozen=True)
class Output:
    path: Location
    overwrite: bool = False
    inputs: Sequence[Location] = ()  # the paths or globs that the run reads
    # A file that every folder of this kind holds, so that a model never replaces an evaluation.
    marker: str | None = None

    def check(self) -> None:
        """Refuse an output that may not be replaced."""
        path, target = self.path, self.path.resolved()
        for given in self.inputs:
            for read in (match.resolved() for match in given.matches()):
                if holds(target, read):
                    raise InputError(
                        f"writing {path} would destroy the input {given}: choose another"
                    )
                if holds(read, target):
                    raise InputError(f"{path} lies inside the input {given}: choose another path")
        with explained(path):
            if not target.exists():
                self._check_above(target)
            elif not self.overwrite:
                raise InputError(
                    f"{path} exists: use `overwrite` to replace it, or choose another path"
                )
            elif target.is_folder():
                self._check_folder_is_ours(target)
            elif self.marker is not None:
                raise InputError(
                    f"{path} is a file, and this output is a folder: choose another path"
                )

    def try_writing(self) -> None:
        """Only a write shows that one is allowed. The folders above it stay."""
        trial = _sibling(self.path.resolved(), "partial")
        with explained(self.path):
            trial.create().close()
            trial.delete()

    @contextmanager
    def staged(self) -> Iterator[Location]:
        """Gives a place beside the path to write a file or folder to. It moves there on success."""
        self.check()
        target = self.path.resolved()
        staged = _sibling(target, "partial")
        try:
            yield staged
            if staged.is_folder():
                (staged / MANIFEST).write_bytes(json.dumps(_entries(staged)).encode())
            self.check()  # a long run gives others time to put something there
            with explained(self.path):
                _swap(staged, target)
        finally:
            staged.delete()

    def write_files(self, files: dict[str, bytes]) -> None:
        with self.staged() as folder:
            for name, data in files.items():
                (folder / name).write_bytes(data)

    def _check_above(self, above: Location) -> None:
        while not above.exists() and str(above.parent) != str(above):
            above = above.parent
        if above.exists() and not above.is_folder():
            raise InputError(f"cannot write {self.path}: {above.name} is a file, not a folder")

    def _check_folder_is_ours(self, folder: Location) -> None:
        if not (entries := _entries(folder)):
            return
        if MANIFEST not in entries or (self.marker and self.marker not in entries):
            raise InputError(
                f"{self.path} is a folder that this command did not write, so `overwrite` leaves "
                "it alone: choose another path"
            )
        written = {MANIFEST, *json.loads((folder / MANIFEST).read_bytes())}
        if added := [name for name in entries if name not in written]:
            raise InputError(
                f"{self.path} also holds {added[0]}, which `overwrite` would delete: "
                "move it away, or choose another path"
            )


def _swap(staged: Location, target: Location) -> None:
    aside = _sibling(target, "previous")
    try:
        if target.exists():
            target.rename(aside)
        staged.rename(target)
    except BaseException:
        if aside.exists() and not target.exists():
            aside.rename(target)
        raise
    aside.delete()


def _entries(folder: Location) -> list[str]:
    names = (child.name for child in folder.children())
    return sorted(name for name in names if name != ".DS_Store" and not name.endswith(".crc"))


def holds(outer: Location, inner: Location) -> bool:
    return f"{inner}/".startswith(f"{str(outer).rstrip('/')}/")


def _sibling(target: Location, role: str) -> Location:
    return target.parent / f".{role}-{uuid.uuid4().hex[:8]}-{target.name}"
