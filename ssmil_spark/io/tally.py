"""Counting what is wrong with rows, and the errors that follow from the counts."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Mask
from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import as_text, is_rounded, signed_labels
from ssmil_spark.io.formats.fields import Records
from ssmil_spark.users.blocks import MINUS_ONE, NOT_A_LABEL, as_mask

_EXAMPLE_CHARACTERS = 60


@dataclass
class Ledger:
    """What a run tells its user about the input."""

    left_out: dict[str, int] = field(default_factory=dict)  # reason -> count
    notes: list[str] = field(default_factory=list)

    def leave_out(self, reason: str, count: int) -> None:
        if count:
            self.left_out[reason] = self.left_out.get(reason, 0) + count

    def note(self, what: str, count: int) -> None:
        if count:
            self.notes.append(f"{what}: {count:,}")

    @property
    def reasons(self) -> str:
        return ", ".join(f"{reason} ({count:,})" for reason, count in self.left_out.items())


class Tally:
    """Counts by file, with an example of each kind. The tallies of a file's pieces add up."""

    def __init__(self) -> None:
        self.by_file: dict[str, Counter[str]] = defaultdict(Counter)
        self.examples: dict[str, tuple[str, str]] = {}  # a file, and a value in it
        self.feature_names: Sequence[str | None] = ()

    def __getitem__(self, name: str) -> int:
        return sum(counts[name] for counts in self.by_file.values())

    def add(self, file: str, name: str, count: int, example: str | None = None) -> None:
        self.by_file[file][name] += count
        if count and example is not None:
            found = file, example[:_EXAMPLE_CHARACTERS]
            # The least, so that a message is the same however the work was divided.
            self.examples[name] = min(found, self.examples.get(name, found))

    def count(self, file: str, name: str, rows: Mask, values: pa.Array | None = None) -> None:
        count = int(np.count_nonzero(rows))
        shown = values is not None and count
        self.add(
            file, name, count, pc.min(as_text(pc.filter(values, rows))).as_py() if shown else None
        )

    def merge(self, other: Tally) -> None:
        for file, counts in other.by_file.items():
            self.by_file[file].update(counts)
        self.feature_names = self.feature_names or other.feature_names
        for name, found in other.examples.items():
            self.examples[name] = min(found, self.examples.get(name, found))


def counted_labels(values: pa.Array, tally: Tally, file: str) -> pa.Array:
    """1, 0 or null. `check_labels` then refuses what cannot be trusted."""
    labels = signed_labels(values).to_numpy(zero_copy_only=False)
    tally.count(file, "bad labels", labels == NOT_A_LABEL, values)
    tally.count(file, "zero labels", labels == 0)
    tally.count(file, "minus labels", labels == MINUS_ONE)
    return pa.array((labels == 1).astype(float), mask=np.isnan(labels))


def check_labels(tally: Tally) -> None:
    if tally["bad labels"]:
        file, value = tally.examples["bad labels"]
        raise InputError(
            f"{file} has the label {value!r}: use 1/0, 1/-1, yes/no or true/false, "
            "and leave it empty where there is none"
        )
    for file, counts in sorted(tally.by_file.items()):
        if counts["zero labels"] and counts["minus labels"]:
            raise InputError(
                f"{file} has both 0 and -1 as labels, so -1 could mean negative or "
                "unlabelled: use one of them, and leave the label empty where there is none"
            )


def count_ids(column: str, ids: pa.Array, tally: Tally, records: Records) -> Mask:
    """Count the ids that came to harm in their file. Gives the rounded ones."""
    file = records.file
    tally.count(file, f"rounded {column}", rounded := is_rounded(ids), ids)
    if records.format != "parquet":
        tally.count(file, f"garbled {column}", as_mask(pc.match_substring(ids, "\ufffd")), ids)
    tally.add(file, "Windows-1252", records.encoding == "cp1252", "")
    return rounded


def check_ids(tally: Tally, column: str, ledger: Ledger) -> None:
    merged = f"so that two {'people' if column == 'user_id' else 'posts'} would become one"
    if tally[f"rounded {column}"]:
        file, value = tally.examples[f"rounded {column}"]
        raise InputError(
            f"{file} has a {column} that a spreadsheet rounded, {value}, {merged}: "
            "export it again with the ids as text"
        )
    if tally[f"garbled {column}"]:
        file, value = tally.examples[f"garbled {column}"]
        raise InputError(
            f"{file} has a {column} with bytes that are not UTF-8, {value}, {merged}: "
            "name the file's encoding, as in `encoding=cp1252`"
        )
    if tally["Windows-1252"]:
        file, _ = tally.examples["Windows-1252"]
        ledger.notes.append(f"{file} was read as Windows-1252; `encoding` names another")


def no_match_error(subject: str, what: str, ids: pa.ChunkedArray, theirs: str | None) -> InputError:
    return InputError(
        f"{subject} match no {what} of the input: they have ids such as {pc.min(ids).as_py()!r}, "
        f"and the input has {theirs!r}; use the same kind of id in both"
    )
