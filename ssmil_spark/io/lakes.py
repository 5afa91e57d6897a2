"""Tables whose log says which files count. Their folders also hold rows that were deleted."""

from collections.abc import Iterable
from contextlib import suppress

from ssmil_spark.errors import InputError
from ssmil_spark.io.locations import Location


def refuse_logged_tables(files: Iterable[Location]) -> None:
    """However the files were named: by the table's folder, a part of it, or a glob."""
    seen: set[str] = set()
    for file in files:
        folder = file.parent
        while str(folder) not in seen:
            seen.add(str(folder))
            if kind := _kind_of(folder):
                raise InputError(
                    f"{folder} is {kind} table, whose files also hold deleted rows: load it with "
                    "its own reader, and save its present rows as Parquet in another folder"
                )
            folder = folder.parent


def _kind_of(folder: Location) -> str | None:
    with suppress(InputError, OSError):  # a folder above the input may be closed to this user
        if (folder / "_delta_log").exists():
            return "a Delta"
        if (folder / ".hoodie").exists():
            return "a Hudi"
        if (log := folder / "metadata").is_folder() and any(
            ".metadata.json" in file.name for file in log.children()
        ):
            return "an Iceberg"
    return None
