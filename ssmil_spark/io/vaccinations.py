"""A table of when users were vaccinated, for the cohort step."""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from ssmil_spark.errors import InputError
from ssmil_spark.io import checks
from ssmil_spark.io.cells import id_of
from ssmil_spark.io.columns import FILE, UNREADABLE, Request
from ssmil_spark.io.dates import DateColumn, stored_dates
from ssmil_spark.io.files import list_files
from ssmil_spark.io.tables import damage_explained, open_tables, stack

_DATE_NAMES = ["vaccinated_at", "vaccination_date", "vaccinated_on", "date", "created_at"]


def read_vaccinations(
    spark: SparkSession, path: str, *, user_col: str | None = None, date_order: str | None = None
) -> tuple[DataFrame, list[str]]:
    """One row of user_id and created_at per dose, and notes on the rows that gave none."""
    users, notes = [*([user_col] if user_col else []), "user_id"], list[str]()
    request = Request(
        list(dict.fromkeys([*users, *_DATE_NAMES])),
        {"add the users' ids": users, "add the dates under that name": _DATE_NAMES},
    )
    frames = []
    for table in open_tables(spark, list_files(spark, path, notes), request):
        user = id_of(table, table.first_shown(users))
        dates = stored_dates(table, table.first_shown(_DATE_NAMES))
        frames.append(table.select({"user_id": user, **dates}, FILE, UNREADABLE))
    rows = stack(frames)
    readable = (F.col(UNREADABLE) == 0) & F.col("user_id").isNotNull()
    times = DateColumn(rows, date_order)
    rows = times.parse(rows)
    counters = {"unusable": ~readable, **checks.rounded_counter("user_id", readable)}
    with damage_explained(path):
        tally = checks.Tally(rows, counters | times.counters(readable))
    checks.check_not_rounded(tally, "user_id")
    if tally["unusable"]:
        notes.append(f"rows of {path} that are unreadable or have no user: {tally['unusable']:,}")
    doses = times.settle(rows, tally, notes, needed=True).where(
        readable & F.isnotnull("created_at")
    )
    if doses.isEmpty():
        raise InputError(f"{path} has no row with a user and a date such as 2024-10-07: add some")
    return doses.select("user_id", "created_at"), notes
