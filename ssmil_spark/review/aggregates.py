"""The overview's counts: a block's share of them, and their sum as the page shows it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from ssmil_spark.core.arrays import Floats
from ssmil_spark.core.features import Matrix
from ssmil_spark.io.rules import Window
from ssmil_spark.io.zones import Zone
from ssmil_spark.review.ranking import Ranked
from ssmil_spark.review.verdicts import COVERED, REVIEWED
from ssmil_spark.review.weeks import user_weeks, weeks_shown
from ssmil_spark.text.attribution import WHOSE
from ssmil_spark.users.blocks import DAYS, as_mask

MOST_GROUPS = 200
_LAST_DAY = 120  # later days are counted with it, and days before the vaccination as -1
_TOTALS = (
    *("users", "posts", "undated_posts", "flagged", "flagged_without_symptom"),
    *(
        "flagged_without_days",
        "watched",
        *(f"watched_{whose}" for whose in WHOSE),
        "labelled",
        "reviewed",
        "returned",
    ),
)
Counts = dict[str, dict[Any, int]]  # by table, then by row


def count_block(ranked: Ranked, zone: Zone) -> Counts:
    posts, users, flagged = ranked.posts, ranked.users, ranked.flagged
    days = zone.days(posts["created_at"])
    since = posts[DAYS].to_numpy().astype(float)[ranked.tops][flagged]
    symptoms = ranked.user_symptoms[np.flatnonzero(flagged)]
    reviewed = users.any(as_mask(posts[REVIEWED]))
    watched = np.array([np.diff(own.indptr) > 0 for own in ranked.user_watch])
    totals = (
        len(users),
        users.total,
        posts["created_at"].null_count,
        flagged.sum(),
        np.sum(np.diff(symptoms.indptr) == 0),
        np.isnan(since).sum(),
        watched.any(axis=0).sum(),
        *watched.sum(axis=1),
        np.sum(~np.isnan(ranked.labels)),
        reviewed.sum(),
        np.sum(reviewed & users.any(~as_mask(posts[COVERED]))),
    )
    mondays, flagged_then = user_weeks(ranked, days)
    return {
        "totals": dict(zip(_TOTALS, map(int, totals), strict=True)),
        "symptoms": _by_group(symptoms, ranked.symptoms.of.groups),
        **{
            whose: _by_group(own, ranked.watch.of.groups)
            for whose, own in zip(WHOSE, ranked.user_watch, strict=True)
        },
        "active": _by_value(mondays),
        "flagged": _by_value(mondays[flagged_then]),
        "days": _by_value(np.clip(since, -1, _LAST_DAY)),
    }


def overview(blocks: Iterable[Counts], window: Window, zone: Zone) -> dict[str, Any]:
    counts: defaultdict[str, Counter[Any]] = defaultdict(Counter)
    for block in blocks:
        for table, rows in block.items():
            counts[table].update(rows)
    days = counts["days"]
    return {
        "totals": {name: counts["totals"][name] for name in _TOTALS},
        "symptoms": _largest(counts["symptoms"]),
        "watch": {whose: _largest(counts[whose]) for whose in WHOSE},
        **weeks_shown(counts["active"], counts["flagged"], window, zone),
        "days": [[day, days[day]] for day in range(min([0, *days]), max(days, default=-1) + 1)],
        "last_day": _LAST_DAY,
    }


def _by_group(users: Matrix, groups: list[str]) -> dict[str, int]:
    return {groups[group]: count for group, count in _by_value(users.indices).items()}


def _by_value(values: Floats) -> dict[int, int]:
    distinct, counts = np.unique(values[~np.isnan(values)].astype(int), return_counts=True)
    return dict(zip(distinct.tolist(), counts.tolist(), strict=True))


def _largest(counts: dict[str, int]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:MOST_GROUPS]
