"""The overview's counts, from one pass over the users."""

from collections import defaultdict
from datetime import date, timedelta
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ssmil_spark.io.posts import DAYS

MOST_GROUPS = 200
_MOST_WEEKS = 260
_LAST_DAY = 120  # later days are counted with it, and days before the vaccination as -1


def overview(users: DataFrame) -> dict[str, Any]:
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    cells = users.select(F.inline(_cells())).where("key is not null and amount > 0")
    for table, key, count in cells.groupBy("table", "key").sum("amount").collect():
        counts[table][key] = count
    days = {int(day): count for day, count in counts["days"].items()}
    return {
        "totals": {name: counts["totals"].get(name, 0) for name in _totals()},
        "symptoms": _largest(counts["symptoms"]),
        "watch": _largest(counts["watch"]),
        "weeks": _weeks(counts["active"], counts["flagged"]),
        "weeks_left_off": max(len(counts["active"]) - _MOST_WEEKS, 0),
        "days": [
            [day, days.get(day, 0)] for day in range(min([0, *days]), max(days, default=-1) + 1)
        ],
        "last_day": _LAST_DAY,
    }


def _totals() -> dict[str, Column]:
    flagged, posts = F.col("flagged"), F.col("n_messages")
    return {
        "users": F.lit(1),
        "posts": posts,
        "undated_posts": F.col("undated"),
        "flagged": flagged,
        "flagged_without_symptom": flagged & (F.size("symptoms") == 0),
        "flagged_without_date": flagged & F.isnull("evidence.created_at"),
        "flagged_without_days": flagged & F.isnull(f"evidence.{DAYS}"),
        "watched": F.size("watch") > 0,
        "labelled": F.isnotnull("label"),
        "reviewed": F.isnotnull("verdict"),
        "returned": F.isnotnull("verdict") & (F.col("covered") < posts),
    }


def _cells() -> Column:
    """What one user adds, and to which cell of which table."""

    def cell(table: str, key: Column, amount: Column) -> Column:
        parts = {"table": F.lit(table), "key": key.cast("string"), "amount": amount.cast("long")}
        return F.struct(*(part.alias(name) for name, part in parts.items()))

    flagged, one, days = F.col("flagged"), F.lit(1), F.col(f"evidence.{DAYS}")
    day = F.when(days < 0, -1).when(days > _LAST_DAY, _LAST_DAY).otherwise(days)
    single = [
        *(cell("totals", F.lit(name), amount) for name, amount in _totals().items()),
        cell("flagged", F.trunc(F.to_date("evidence.created_at"), "week"), flagged),
        cell("days", day, flagged),
    ]
    return F.concat(
        F.array(*single),
        F.transform("symptoms", lambda group: cell("symptoms", group, flagged)),
        F.transform("watch", lambda group: cell("watch", group, one)),
        F.transform("weeks", lambda week: cell("active", week, one)),
    )


def _largest(counts: dict[str, int]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:MOST_GROUPS]


def _weeks(active: dict[str, int], flagged: dict[str, int]) -> list[tuple[str, int, int]]:
    """Monday, flagged users and active users. Silent weeks are put in, unless that makes many."""
    weeks = sorted(active)[-_MOST_WEEKS:]
    if weeks and weeks[0] >= "1970" and len(weeks[-1]) == len(str(date.max)):
        first, last = date.fromisoformat(weeks[0]), date.fromisoformat(weeks[-1])
        if (span := (last - first).days // 7) < _MOST_WEEKS:
            weeks = [str(first + timedelta(weeks=week)) for week in range(span + 1)]
    return [(week, flagged.get(week, 0), active.get(week, 0)) for week in weeks]
