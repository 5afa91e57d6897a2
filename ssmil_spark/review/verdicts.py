"""The verdicts that the page downloads, and which posts they cover."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.engine.interface import Engine
from ssmil_spark.engine.reading import ReadOptions
from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import trimmed
from ssmil_spark.io.dates import in_date_order, read_dates
from ssmil_spark.io.files import Paths
from ssmil_spark.io.labels import LabelColumns, read_user_labels
from ssmil_spark.io.rules import Rule
from ssmil_spark.io.tally import Ledger, Tally
from ssmil_spark.io.zones import Zone
from ssmil_spark.users.blocks import TIME, as_mask, column, completed
from ssmil_spark.users.lookup import UserLookup

VERDICT, COVERED = "_verdict", "_covered"
# The page writes the first. The others are in a sheet of one's own, and in `predict`'s output.
_DATES = ("reviewed_until", "reviewed_at", "date", "created_at")


def read_verdicts(engine: Engine, paths: Paths, options: ReadOptions) -> pa.Table:
    """A row per user, with real ids: label, message_id, note, model and the dates, as text."""
    user = [options.user_col] if options.user_col else []
    columns = LabelColumns(
        user, extra=["message_id", "note", "model", *_DATES], encoding=options.encoding
    )
    return read_user_labels(engine.locate, paths, columns, Ledger(), key_file=options.key_file)


@dataclass(frozen=True)
class Cover(Rule):
    """Adds the user's VERDICT, and whether the post is COVERED: not later than its date."""

    verdicts: UserLookup  # label, until, and whether that stands for its whole day
    zone: Zone

    @classmethod
    def by(cls, verdicts: pa.Table | None, date_order: str | None, zone: Zone) -> Cover:
        if verdicts is None:
            types = {"user_id": pa.string(), "label": pa.float64()} | dict.fromkeys(
                _DATES, pa.string()
            )
            verdicts = pa.schema(types).empty_table()
        written = trimmed(pc.coalesce(*(column(verdicts, name) for name in _DATES)))
        dates = pa.table(read_dates(written, zone, Tally(), "the verdicts"))
        until = column(in_date_order(dates, date_order), "created_at")
        if len(unread := written.filter(until.is_null()).drop_null()):
            raise InputError(
                f"the verdict date {unread[0].as_py()!r} cannot be read: write it as 2024-10-07, "
                "or pass `date_order`"
            )
        clock = zone.clock_times(until)
        midnight = pc.equal(clock, pc.floor_temporal(clock, unit="day"))
        whole_day = pc.and_not(midnight, pc.match_substring(written, ":"))
        table = verdicts.select(["user_id", "label"]).append_column("until", until.cast(TIME))
        return cls(UserLookup(table.append_column("whole_day", whole_day)), zone)

    def apply(self, block: pa.Table, counts: Counter[str]) -> pa.Table:
        given, times = self.verdicts.joined(block), completed(block, "created_at")["created_at"]
        later = as_mask(pc.greater(times, given["until"]))
        if (whole_day := as_mask(given["whole_day"])).any():
            later = np.where(
                whole_day, self.zone.days(times) > self.zone.days(given["until"]), later
            )
        covered = as_mask(given["label"].is_valid()) & ~later
        return block.append_column(VERDICT, given["label"]).append_column(
            COVERED, pa.array(covered)
        )
