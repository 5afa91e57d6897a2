"""A table of when users were vaccinated, for the cohort step."""

import pyarrow as pa

from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import id_text
from ssmil_spark.io.dates import in_date_order, read_dates, settle_date_order
from ssmil_spark.io.files import list_files
from ssmil_spark.io.formats.fields import Fields
from ssmil_spark.io.locations import Locate
from ssmil_spark.io.splits import records_of
from ssmil_spark.io.tally import Ledger, Tally, check_ids, count_ids
from ssmil_spark.io.zones import Zone
from ssmil_spark.users.grouping import stacked

_DATE_NAMES = ["vaccinated_at", "vaccination_date", "vaccinated_on", "date", "created_at"]


def read_vaccinations(
    locate: Locate,
    path: str,
    ledger: Ledger,
    user_col: str | None,
    date_order: str | None,
    zone: Zone,
    encoding: str | None,
) -> pa.Table:
    """One row of user_id and created_at per dose."""
    users, tally, tables = [*filter(None, [user_col]), "user_id"], Tally(), []
    fields = Fields(
        list(dict.fromkeys([*users, *_DATE_NAMES])),
        {"add the users' ids": users, "add the dates under that name": _DATE_NAMES},
        encoding=encoding,
    )
    for records in records_of(list_files(locate, path, ledger.notes), fields):
        ids, file = id_text(records.shown(users)[0], records.is_sheet), records.file
        tally.add(file, "unusable", len(records.unreadable) + ids.null_count)
        count_ids("user_id", ids, tally, records)
        dates = read_dates(records.shown(_DATE_NAMES)[0].filter(ids.is_valid()), zone, tally, file)
        tables.append(pa.table({"user_id": ids.drop_null(), **dates}))
    check_ids(tally, "user_id", ledger)
    ledger.note(f"rows of {path} that are unreadable or have no user", tally["unusable"])
    order = settle_date_order(date_order, tally, ledger, needed=True)
    names = ["user_id", "created_at"]
    if not tables or not (doses := in_date_order(stacked(tables), order).select(names).drop_null()):
        raise InputError(f"{path} has no row with a user and a date such as 2024-10-07: add some")
    return doses
