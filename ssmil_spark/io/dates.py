"""Dates in their usual spellings. A time without a zone is in Spark's session time zone.

Each spelling is rewritten to ISO 8601 and then cast: Spark's own patterns take one spelling
each, and raise on some near misses.
"""

from collections.abc import Callable, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DateType, NumericType, TimestampNTZType, TimestampType

from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import ascii_lower
from ssmil_spark.io.checks import Tally
from ssmil_spark.io.columns import Table

DAY_FIRST, MONTH_FIRST = DATE_ORDERS = ("day-first", "month-first")
DATE_TEXT = "_date_text"

_MISSING = ["", "NA", "NaN", "NaT", "NULL", "null"]
_ISO = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?$"
_TWITTER = r"^\w{3} \w{3} \d\d \d\d:\d\d:\d\d [+-]\d{4} \d{4}$"
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_ZONES = {
    "z": "Z", "utc": "Z", "gmt": "Z", "cet": "+01", "cest": "+02", "est": "-05", "edt": "-04",
    "cst": "-06", "cdt": "-05", "mst": "-07", "mdt": "-06", "pst": "-08", "pdt": "-07",
}  # fmt: skip
_NAME = rf"({'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(\d{4}|\d\d)(?![\d:])"
_LOW, _HIGH = r"(0?[1-9]|1[0-2])", r"(1[3-9]|2\d|3[01])"
_SURELY_DAY_FIRST = rf"^{_HIGH}[/.-]{_LOW}[/.-]{_YEAR}"
_SURELY_MONTH_FIRST = rf"^{_LOW}[/.-]{_HIGH}[/.-]{_YEAR}"
_EITHER_ORDER = rf"^{_LOW}[/.-]{_LOW}[/.-]{_YEAR}"
_SAME_EITHER_WAY = rf"^0?(\d\d?)[/.-]0?(\1)[/.-]{_YEAR}"
_DOTTED = rf"^(\d\d?)\. ?(\d\d?)\. ?{_YEAR}"  # day-first unless the file shows otherwise
# The "=" keeps a later rule from taking a year of two digits for a day.
_TO_YEAR_MONTH_DAY = [
    (r"[\s\u00a0\u202f]+", " "),
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
    (rf"^{_NAME} (\d\d?) (\d\d?:.*) (\d{{4}})$", "$4-$1-$2 $3"),  # Twitter, ctime
    (rf"^{_NAME}[ /-]{_DAY},?[ /-]{_YEAR}", "=$3-$1-$2"),
    (rf"^{_DAY}(?: of)?[ /-]?{_NAME},?[ /-]?{_YEAR}", "=$3-$2-$1"),
    (r"^(\d{4})[/. ](\d\d?|[a-z]{3})[/. ](\d\d?)", "$1-$2-$3"),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)[t ]?(\d\d)(\d\d)(\d\d)", "$1-$2-$3 $4:$5:$6"),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)(\.0)?$", "$1-$2-$3"),
]
_PARTS = (
    r"^(\d{4})-(\d\d?|[a-z]{3})-(\d\d?)"
    r"(?:(?:t|,? |,? at | - )(\d\d?)(?:[:.](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?)?"
    r" ?(?:([ap])\.?m\.?)?)?"
    r" ?(?:(?:utc|gmt)?([+-]\d\d(?::?\d\d)?)(?: \(.*\)| utc)?|([a-z]{1,4}))?$"
)
_COUNT = r"^(\d{5}|\d{9,13}|\d{16}|\d{19})([.,]\d+)?$|^\d\.\d+[eE]\+?\d\d?$"
_SERIAL_OF_1970, _SERIAL_OF_2100, _SECONDS_TO_2100 = 25_569, 73_051, 4_102_444_800


def parse_date(text: Column, order: str | None) -> Column:
    """A timestamp, or null. With no `order`, a date such as 01/02/2024 is null too."""
    # What large exports hold comes first, since the general route takes some twenty rewrites.
    twitter = F.concat(
        F.substring(text, 27, 4),
        F.lit("-"),
        _month_number(ascii_lower(F.substring(text, 5, 3))),
        F.lit("-"),
        F.substring(text, 9, 11),
        F.substring(text, 21, 5),
    )
    return (
        F.when(text.isNull(), None)
        .when(text.rlike(_ISO), F.try_to_timestamp(text))
        .when(text.rlike(_TWITTER), F.try_to_timestamp(twitter))
        .when(
            text.rlike(_COUNT), _from_count(F.replace(text, F.lit(","), F.lit(".")).cast("double"))
        )
        .otherwise(_let(F.split(_as_parts(text, order), r"\|"), _from_parts))
    )


def stored_dates(table: Table, paths: Sequence[str]) -> dict[str, Column]:
    """The table's dates, as created_at where they are typed, and else as DATE_TEXT."""
    times, texts = [], []
    for column, kind in table.find(paths):
        if isinstance(kind, TimestampType | TimestampNTZType | DateType):
            times.append(column.cast("timestamp"))
        elif isinstance(kind, NumericType):
            time = _since_1970(column.cast("double"))
            times.append(time)
            texts.append(F.when(time.isNull() & ~F.isnan(column), column.cast("string")))
        else:
            text = F.trim(column.cast("string"))
            texts.append(F.when(~text.isin(_MISSING), text))
    found = {"created_at": times, DATE_TEXT: texts}
    return {name: F.coalesce(*columns) for name, columns in found.items() if columns}


class DateColumn:
    """The dates in DATE_TEXT, whose order of day and month the other rows may settle."""

    def __init__(self, rows: DataFrame, order: str | None) -> None:
        if order not in (None, *DATE_ORDERS):
            raise InputError(f"the date order must be {DAY_FIRST} or {MONTH_FIRST}, not {order!r}")
        self._order, self._as_text = order, DATE_TEXT in rows.columns

    def parse(self, rows: DataFrame) -> DataFrame:
        """Fill in created_at wherever the text reads only one way."""
        if not self._as_text:
            return rows
        typed = ["created_at"] if "created_at" in rows.columns else []
        return rows.withColumn("created_at", F.coalesce(*typed, parse_date(F.col(DATE_TEXT), None)))

    def counters(self, kept: Column) -> dict[str, Column]:
        """What `settle` needs in its tally."""
        if not self._as_text:
            return {}
        text = F.col(DATE_TEXT)
        short = kept & F.substring(text, 2, 2).rlike("[/.-]")
        either = short & text.rlike(_EITHER_ORDER) & ~text.rlike(f"{_SAME_EITHER_WAY}|{_DOTTED}")
        return {
            DAY_FIRST: short & text.rlike(_SURELY_DAY_FIRST),
            MONTH_FIRST: short & text.rlike(_SURELY_MONTH_FIRST),
            "ambiguous dates": either,
            "bad dates": kept & text.isNotNull() & F.isnull("created_at") & ~either,
        }

    def settle(self, rows: DataFrame, tally: Tally, notes: list[str], *, needed: bool) -> DataFrame:
        """Fill in the dates that depend on the order. Those left empty go to `notes`, but if
        dates are `needed`, ambiguous ones are refused."""
        shown = None
        for one, other in (DATE_ORDERS, DATE_ORDERS[::-1]):
            if tally[one] > 100 * tally[other]:  # allowing for a rare slip
                shown = one
        if shown and self._order not in (None, shown):
            file, value = tally.example(shown, DATE_TEXT)
            raise InputError(f"{file} has the date {value}, which is {shown}: check --date-order")
        order = self._order or shown
        if tally["ambiguous dates"] and not order:
            file, value = tally.example("ambiguous dates", DATE_TEXT)
            cause = f"{file} has dates such as {value}, where day and month could be either way"
            fix = f"pass --date-order {DAY_FIRST} or {MONTH_FIRST}"
            if needed:
                raise InputError(f"{cause}: {fix}")
            notes.append(f"{cause}, so {tally['ambiguous dates']:,} are left empty: {fix}")
        if tally["bad dates"]:
            file, value = tally.example("bad dates", DATE_TEXT)
            notes.append(
                f"dates that cannot be read are left empty: {tally['bad dates']:,}, "
                f"such as {value!r} in {file}"
            )
        if not (self._as_text and order and (tally["ambiguous dates"] or order == MONTH_FIRST)):
            return rows
        text = F.col(DATE_TEXT)
        ordered = F.when(text.rlike(_EITHER_ORDER), parse_date(text, order))
        return rows.withColumn("created_at", F.coalesce(ordered, "created_at"))


def _let(value: Column, use: Callable[[Column], Column]) -> Column:
    """`use(value)`, with the value computed once however often it is used."""
    return F.transform(F.array(value), lambda bound: use(bound))[0]


def _as_parts(text: Column, order: str | None) -> Column:
    month_first = [_SURELY_MONTH_FIRST, *([_EITHER_ORDER] if order == MONTH_FIRST else [])]
    day_first = [_SURELY_DAY_FIRST, _DOTTED, _EITHER_ORDER if order else _SAME_EITHER_WAY]
    rewritten = ascii_lower(F.trim(text))
    for pattern, replacement in [
        *_TO_YEAR_MONTH_DAY,
        *((pattern, "=$3-$1-$2") for pattern in month_first),
        *((pattern, "=$3-$2-$1") for pattern in day_first),
        (r"^=(\d\d-)", "20$1"),
        (r"^=|\|", ""),
        (_PARTS, "$1|$2|$3|0$4|0$5|0$6|$7|$8|$9"),
    ]:
        rewritten = F.regexp_replace(rewritten, pattern, replacement)
    return rewritten


def _month_number(name: Column) -> Column:
    """Null for anything but a month's first three letters."""
    return F.nullif(F.array_position(F.lit(_MONTHS), name), F.lit(0)).cast("string")


def _from_parts(parts: Column) -> Column:
    year, month, day, hour, minute, second, half, offset, zone = (parts[i] for i in range(9))
    hours = hour.cast("int")
    hours = F.when(half == "", hours).otherwise(hours % 12 + F.when(half == "p", 12).otherwise(0))
    zones = F.create_map(*(F.lit(word) for pair in _ZONES.items() for word in pair))
    iso = F.concat(
        F.concat_ws("-", year, F.coalesce(_month_number(month), month), day),
        F.format_string(" %d:%d:", hours, minute.cast("int")),
        F.regexp_replace(F.translate(second, ",", "."), r"^0(?=\d)", ""),
        F.when(zone == "", offset).otherwise(F.try_element_at(zones, zone)),
    )
    return F.when(F.size(parts) == 9, F.try_to_timestamp(iso))


def _from_count(count: Column) -> Column:
    """Days since 1900 as spreadsheets count them, or seconds to nanoseconds since 1970."""
    wall_clock = F.timestamp_seconds(F.round((count - _SERIAL_OF_1970) * 86_400))
    serial = F.to_utc_timestamp(wall_clock, F.current_timezone())
    is_serial = count.between(_SERIAL_OF_1970, _SERIAL_OF_2100)
    return F.when(is_serial, serial).otherwise(_since_1970(count))


def _since_1970(count: Column) -> Column:
    """The unit is the one that gives a year from 1973 to 2099."""
    micros = [
        F.when(count.between(1e8 * unit, _SECONDS_TO_2100 * unit), count * 1e6 / unit)
        for unit in (1.0, 1e3, 1e6, 1e9)
    ]
    return F.timestamp_micros(F.rint(F.coalesce(*micros)).cast("long"))
