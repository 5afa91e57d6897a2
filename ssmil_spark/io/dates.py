"""Dates in their usual spellings, read into UTC.

A text is parted into its day, its clock time and its zone. However many posts there are, days and
zones are few, so those are read one distinct value at a time.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Floats
from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import MISSING, as_text, null_where, trimmed
from ssmil_spark.io.tally import Ledger, Tally
from ssmil_spark.io.zones import Zone, zone_of_date
from ssmil_spark.users.blocks import TIME, as_mask, with_column

DAY_FIRST, MONTH_FIRST = DATE_ORDERS = ("day-first", "month-first")

UNREAD = "_unread_date"

_MISSING = pa.array([*MISSING, "NaT", "null", "None", "N/A"])
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th|\.)?", r"(?:\d{4}|\d\d)"
_DAY_SHAPES = (
    r"\d{4}[/. -](?:\d\d?|[a-z]{3})[/. -]\d\d?|(?:19|20)\d{6}(?:\.0)?"
    rf"|\d\d?(?:[/.-]|\. )\d\d?(?:[/.-]|\. ){_YEAR}"
    rf"|{_MONTH}[ /-]{_DAY},?[ /-]{_YEAR}|{_DAY}(?: of)?[ /-]?{_MONTH},?[ /-]?{_YEAR}"
)
_WEEKDAY = r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_REWRITES = (
    (r"[\s\x{A0}\x{202F}]{2,}|[\t\x{A0}\x{202F}]", " "),
    (rf"{_WEEKDAY}({_MONTH} \d\d?) (\d\d?:.*) (\d{{4}})$", r"\1 \3 \2"),  # Twitter, ctime
    (r"^((?:19|20)\d{6})[t _]?(\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"),
    (r"^((?:19|20)\d{6})[t _]?(\d\d)(\d\d)(?:\.0$)?", r"\1 \2:\3"),
)
_PARTS = (
    rf"{_WEEKDAY}(?P<day>{_DAY_SHAPES})"
    r"(?:(?:t|,? |,? at | - )(?P<hour>\d\d?)"
    r"(?:[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?)?"
    r" ?(?:(?P<half>[ap])\.?m\b\.?)?)?"
    r" ?(?P<zone>(?:(?:utc|gmt)?[+-]\d.{0,60}|[(\[]?[a-z][a-z_/. -]{0,40}[)\]]?)?)$"
)
_COUNT = r"^(\d{5}|\d{9,13}|\d{16}|\d{19})([.,]\d+)?$|^\d\.\d+[eE]\+?\d\d?$"
# 20241007, 202410071200 and 20241007120000. No post is as old as those counts since 1970.
_COMPACT = r"^(19|20)\d{6}(\d{4}|\d{6})?(\.0)?$"
_SERIAL_OF_1970, _SERIAL_OF_2100, _SECONDS_TO_2100 = 25_569, 73_051, 4_102_444_800
_DAY_SECONDS = 86_400
_FEW_UNREAD = 10


def first_dates(
    columns: Sequence[pa.Array], zone: Zone, tally: Tally, file: str
) -> dict[str, pa.Array]:
    """As `read_dates`, from the first of these columns that has a value in each row."""
    filled = [values for values in columns if values.null_count < len(values)] or columns[:1]
    if len(filled) > 1:
        filled = [pc.coalesce(*(trimmed(as_text(values)) for values in filled))]
    return read_dates(filled[0], zone, tally, file)


def read_dates(values: pa.Array, zone: Zone, tally: Tally, file: str) -> dict[str, pa.Array]:
    """created_at, which is null for 01/02/2024. If there are such dates, also a column for each
    of DATE_ORDERS, from which `in_date_order` chooses once all rows have been seen. If there are
    values that are no dates, also UNREAD, which marks them."""
    kind = values.type
    if pa.types.is_timestamp(kind) and kind.tz:
        return {"created_at": values.cast(TIME, safe=False)}
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return {"created_at": zone.instants(values)}
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        counts = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        times = _since_1970(counts)
        if np.array_equal(np.isnan(times), np.isnan(counts)):
            return {"created_at": _micros(times).cast(TIME)}
        texts = [f"{count:f}".removesuffix(".000000") for count in counts.tolist()]
        values = pa.array(texts, pa.string())
    text = trimmed(as_text(values))
    text = null_where(pc.is_in(text, _MISSING), text)
    # What large exports hold: ISO 8601 throughout, with zones or without.
    for kind in (TIME, pa.timestamp("us")):
        with suppress(pa.ArrowInvalid):
            text.drop_null()[:10].cast(kind)  # failing is slow on many rows
            return read_dates(text.cast(kind), zone, tally, file)
    return _from_text(text, zone, tally, file)


def settle_date_order(given: str | None, tally: Tally, ledger: Ledger, needed: bool) -> str | None:
    """The order that was given, or that other dates show. Dates left empty are noted, but if dates
    are `needed`, ambiguous ones are refused."""
    if given not in (None, *DATE_ORDERS):
        raise InputError(f"the date order must be {DAY_FIRST} or {MONTH_FIRST}, not {given!r}")
    shown = None
    for one, other in (DATE_ORDERS, DATE_ORDERS[::-1]):
        if tally[one] > 100 * tally[other]:  # allowing for a rare slip
            shown = one
    if shown and given not in (None, shown):
        file, value = tally.examples[shown]
        raise InputError(f"{file} has the date {value}, which is {shown}: check `date_order`")
    if tally["ambiguous dates"] and not (given or shown):
        file, value = tally.examples["ambiguous dates"]
        cause = f"{file} has dates such as {value}, where day and month could be either way"
        fix = f"pass `date_order={DAY_FIRST}` or {MONTH_FIRST}"
        if needed:
            raise InputError(f"{cause}: {fix}")
        ledger.notes.append(f"{cause}, so {tally['ambiguous dates']:,} are left empty: {fix}")
    if tally["bad dates"]:
        file, value = tally.examples["bad dates"]
        ledger.notes.append(
            f"dates that cannot be read are left empty: {tally['bad dates']:,}, "
            f"such as {value!r} in {file}"
        )
    return given or shown


def refuse_many_unread(tally: Tally) -> None:
    """For a window, which must leave such posts out."""
    unread, posts = tally["bad dates"], tally["kept"]
    if unread > min(max(_FEW_UNREAD, posts / 10), posts / 2):
        file, value = tally.examples["bad dates"]
        raise InputError(
            f"{unread:,} of {posts:,} posts have a date that cannot be read, such as {value!r} in "
            f"{file}: check `time_col`, or for a zone such as IST name its place with `time_zone`"
        )


def in_date_order(table: pa.Table, order: str | None) -> pa.Table:
    if order in table.column_names:
        table = with_column(table, "created_at", pc.coalesce(table[order], table["created_at"]))
    return table.drop_columns([name for name in DATE_ORDERS if name in table.column_names])


def _from_text(text: pa.Array, zone: Zone, tally: Tally, file: str) -> dict[str, pa.Array]:
    is_count = pc.and_not(*(pc.match_substring_regex(text, kind) for kind in (_COUNT, _COMPACT)))
    counted = _from_counts(_numbers(null_where(pc.invert(is_count), text)), zone)
    spelled = pc.ascii_lower(null_where(is_count, text))
    for pattern, replacement in _REWRITES:
        spelled = pc.replace_substring_regex(spelled, pattern, replacement)
    day_texts, *clock, half, zones = pc.extract_regex(spelled, _PARTS).flatten()

    hour, minute, second = (np.nan_to_num(_numbers(trimmed(part))) for part in clock)
    am, pm = (as_mask(pc.equal(half, letter)) for letter in "ap")
    seconds = 3600 * np.where(am | pm, hour % 12 + 12 * pm, hour) + 60 * minute + second
    seconds[(hour > 23) | (minute > 59) | (second >= 60)] = np.nan
    zones, day_texts = (part.fill_null("").dictionary_encode() for part in (zones, day_texts))
    named = [zone_of_date(name, zone) for name in zones.dictionary.to_pylist()]
    which = zones.indices.to_numpy()
    seconds -= 3600 * np.array([0 if isinstance(own, Zone) else own for own in named])[which]
    readings = np.array([_day_readings(day) for day in day_texts.dictionary.to_pylist()])
    plain, day_first, month_first = readings[day_texts.indices.to_numpy()].T

    def moments(days: Floats) -> pa.Array:
        clock_times = _micros(np.rint(seconds * 1e6) + days * _DAY_SECONDS * 1e6)
        times = clock_times.cast(TIME)
        for at, own in enumerate(named):
            if isinstance(own, Zone):
                rows = which == at
                times = pc.replace_with_mask(times, rows, own.instants(clock_times.filter(rows)))
        return times

    dates = {"created_at": pc.coalesce(counted, moments(plain))}
    only_day, only_month = ~np.isnan(day_first), ~np.isnan(month_first)
    ambiguous = only_day & only_month & np.isnan(plain)
    tally.count(file, DAY_FIRST, only_day & ~only_month, text)
    tally.count(file, MONTH_FIRST, only_month & ~only_day, text)
    tally.count(file, "ambiguous dates", ambiguous, text)
    unread = as_mask(text.is_valid()) & as_mask(dates["created_at"].is_null())
    tally.count(file, "bad dates", unread := unread & ~ambiguous, text)
    if unread.any():
        dates[UNREAD] = pa.array(unread)
    if (only_day & only_month).any():
        dates |= {DAY_FIRST: moments(day_first), MONTH_FIRST: moments(month_first)}
    return dates


@lru_cache(maxsize=1 << 16)
def _day_readings(text: str) -> tuple[float, float, float]:
    """Days since 1970 with no order known and, for 01/02/2024 and its like, in each order."""
    if not (numbers := re.fullmatch(r"(\d\d?)([/.-]) ?(\d\d?)[/.-] ?(\d+)", text)):
        return _day_number(text.removesuffix(".0")), np.nan, np.nan
    first, mark, second, year = numbers.groups()
    year = year.rjust(4, "0") if len(year) > 2 else f"20{year}"
    day_first, month_first = (
        _day_number(f"{year}-{month}-{day}") if 0 < int(month) <= 12 else np.nan
        for month, day in ((second, first), (first, second))
    )
    if np.isnan(day_first):
        return month_first, day_first, month_first
    sure = mark == "." or np.isnan(month_first) or day_first == month_first
    return day_first if sure else np.nan, day_first, month_first


def _day_number(text: str) -> float:
    from dateutil import parser  # most runs have ISO dates, and need none

    if (month := re.match(r"\d{4}\D?(\d\d)", text)) and int(month[1]) > 12:
        return np.nan  # the library would take it for the day
    try:
        return (parser.parse(text, default=datetime.min).date() - date(1970, 1, 1)).days
    except ValueError, OverflowError:
        return np.nan


def _numbers(text: pa.Array) -> Floats:
    numbers = pc.replace_substring(text, ",", ".").cast(pa.float64())
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def _from_counts(counts: Floats, zone: Zone) -> pa.Array:
    """Days since 1900 as spreadsheets count them, or seconds to nanoseconds since 1970."""
    serials = np.where((counts >= _SERIAL_OF_1970) & (counts <= _SERIAL_OF_2100), counts, np.nan)
    clock_times = _micros(np.rint((serials - _SERIAL_OF_1970) * _DAY_SECONDS) * 1e6)
    return pc.coalesce(zone.instants(clock_times), _micros(_since_1970(counts)).cast(TIME))


def _since_1970(counts: Floats) -> Floats:
    """In microseconds. The unit is the one that gives a year from 1973 to 2099."""
    units = 1.0, 1e3, 1e6, 1e9
    counts = np.where((counts >= 1.9e11) & (counts < 2.1e11), np.nan, counts)  # see _COMPACT
    fits = [(counts >= 1e8 * unit) & (counts <= _SECONDS_TO_2100 * unit) for unit in units]
    return np.rint(np.select(fits, [counts * 1e6 / unit for unit in units], np.nan))


def _micros(counts: Floats) -> pa.Array:
    whole = np.nan_to_num(counts).astype(np.int64)
    return pa.array(whole, pa.timestamp("us"), mask=np.isnan(counts))
