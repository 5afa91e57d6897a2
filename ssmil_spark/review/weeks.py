"""The overview's weeks. A week's figures rest on its own posts, so they never change."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from ssmil_spark.core.arrays import Floats, Mask, Runs, offsets_of
from ssmil_spark.io.rules import Window
from ssmil_spark.io.zones import Zone
from ssmil_spark.review.ranking import Ranked
from ssmil_spark.users.blocks import TIME

_MOST_WEEKS = 260
_MOMENT = timedelta(microseconds=1)


def user_weeks(ranked: Ranked, days: Floats) -> tuple[Floats, Mask]:
    """For each week in which a user posted: its Monday, and whether its posts flag them."""
    rows, mondays = np.flatnonzero(~np.isnan(days)), _monday(days)
    if not len(rows):
        return np.zeros(0), np.zeros(0, dtype=bool)
    owners = ranked.users.spread(np.arange(len(ranked.users)))
    keys = (owners[rows] << 32) + mondays[rows].astype(int)
    order = np.argsort(keys, kind="stable")
    rows, weeks = rows[order], Runs.of(keys[order])
    return mondays[rows[weeks.starts]], ranked.flagged_apart(rows, weeks)


def weeks_shown(
    active: Counter[int], flagged: Counter[int], window: Window, zone: Zone
) -> dict[str, Any]:
    """Each with its first day, its flagged users and its active users. Silent weeks are kept."""
    if not active:
        return {"weeks": [], "part_weeks": [], "weeks_left_off": 0}
    first, last = _span(active)
    start, end = window.start.as_py(), window.end.as_py()
    moments = start and start - _MOMENT, start, end and end - _MOMENT, end, datetime.now(UTC)
    days = zone.days(pa.array(moments, TIME))
    before, opening, closing, after, this_week = _monday(days)
    if last - opening < 7 * _MOST_WEEKS:
        first = min(first, int(opening))
    if closing <= this_week and closing - first < 7 * _MOST_WEEKS:
        last = max(last, int(closing))
    # The window can cut a week, whose figures are then not the week's.
    cut = {int(monday) for monday, same in ((opening, before), (closing, after)) if monday == same}
    names = {
        monday: str(np.datetime64(int(days[1]) if monday == opening else monday, "D"))
        for monday in range(first, last + 1, 7)
    }
    return {
        "weeks": [(name, flagged[monday], active[monday]) for monday, name in names.items()],
        "part_weeks": [name for monday, name in names.items() if monday in cut],
        "weeks_left_off": len(active.keys() - names.keys()),
    }


def _span(active: Counter[int]) -> tuple[int, int]:
    """The first and last Monday of the latest years with a fair share of the activity, so that a
    stray date, such as 1970, does not stretch the axis."""
    mondays = np.array(sorted(active))
    firsts = np.searchsorted(mondays, mondays - 7 * (_MOST_WEEKS - 1))
    sums = offsets_of(np.array([users for _, users in sorted(active.items())]))
    activity = sums[1:] - sums[firsts]
    last = np.flatnonzero(2 * activity >= activity.max())[-1]
    return int(mondays[firsts[last]]), int(mondays[last])


def _monday(days: Floats) -> Floats:
    return days - (days + 3) % 7
