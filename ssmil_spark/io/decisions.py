"""Verdicts as a log: each row is one reviewer's decision about a stretch of one user's posts."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from datetime import timedelta
from functools import cached_property
from itertools import combinations

import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import null_where, trimmed
from ssmil_spark.io.dates import in_date_order, read_dates
from ssmil_spark.io.tally import Tally
from ssmil_spark.io.zones import Zone
from ssmil_spark.users.blocks import TIME, as_mask, column

ORDER = "_order"  # the place of a row's file among those given
UNDATED = "undated"  # as reviewed_from: none of the posts that were shown had a date
# The page writes the first. The others are in a sheet of one's own, and in `predict`'s output.
_ENDS = ("reviewed_until", "reviewed_at", "date", "created_at")
_TEXTS = ("message_id", "note", "model", "reviewer", "whose", "serious", "draw", "page", "stratum")
_NO_TIME_AT_ALL = 1, 0
_COUNTS = ("stratum_size", "audit_place", "users_outside")
COLUMNS = (*_TEXTS, *_COUNTS, *_ENDS, "reviewed_from", "decided_at")


@dataclass(frozen=True)
class Decision:
    """Times are in microseconds, and texts are empty where a row has none."""

    user_id: str
    label: float | None  # None withdraws a verdict, or leaves a note alone
    order: int = field(repr=False)
    row: int = field(repr=False, compare=False)  # in the table that it was read from
    time: int | None
    start: int | None
    end: int | None
    undated: bool
    message_id: str
    note: str
    model: str
    reviewer: str
    whose: str
    serious: str
    # How the user came before the reviewer: the list, the page, and their place in its audit.
    draw: str
    page: str
    stratum: str
    stratum_size: int | None
    audit_place: int | None
    users_outside: int | None

    @property
    def is_logged(self) -> bool:
        """Otherwise it is a plain label, as in a sheet that says neither who nor when."""
        return bool(self.reviewer) or self.time is not None

    @property
    def author(self) -> str:
        return self.reviewer.casefold()

    @property
    def stretch(self) -> tuple[int | None, int | None] | str:
        return UNDATED if self.undated else (self.start, self.end)

    @property
    def bounds(self) -> tuple[int | None, int | None]:
        """Of the dated posts that it judges."""
        return _NO_TIME_AT_ALL if self.undated else (self.start, self.end)

    def concerns_the_posts_of(self, other: Decision) -> bool:
        """Whether both judge one stretch or one post. A row with no end judges all posts."""
        open_start = self.start is None or other.start is None
        return (
            self.stretch == other.stretch
            or (open_start and self.end == other.end)
            or None in (self.end, other.end)
            or self.message_id == other.message_id != ""
        )


@dataclass(frozen=True)
class Agreement:
    """Over every two reviewers' verdicts on the same posts."""

    pairs: int
    agreeing: int
    kappa: float | None  # Fleiss's; None if everyone always said the same

    def __str__(self) -> str:
        kappa = "" if self.kappa is None else f" (kappa {self.kappa:.2f})"
        return f"reviewers agree in {self.agreeing:,} of {self.pairs:,} pairs of verdicts{kappa}"


class Standing:
    """What one user's rows come to."""

    def __init__(self, decisions: Sequence[Decision]) -> None:
        self._last_log = max((own.order for own in decisions if own.is_logged), default=-1)
        self.decisions = sorted(set(decisions), key=self._moment)
        plain = [own for own in self.decisions if not own.is_logged and own.label is not None]
        latest = {
            (own.author, own.stretch): own
            for own in self.decisions
            if own.time is not None or (own.label is not None and own not in plain[:-1])
        }
        given = sorted((own for own in latest.values() if own.label is not None), key=self._moment)
        self.verdicts = [
            own
            for place, own in enumerate(given, 1)
            if not any(_replaces(later, own) for later in given[place:])
        ]

    def _moment(self, decision: Decision) -> tuple[float, int, float, str]:
        """Rows with no time go by the order of their files, and a last plain file has the say."""
        label = -1.0 if decision.label is None else decision.label
        if decision.time is not None:
            return decision.time, 0, label, repr(decision)
        last = not decision.is_logged and decision.order > self._last_log
        return math.inf if last else -math.inf, decision.order, label, repr(decision)

    @cached_property
    def pairs(self) -> list[tuple[Decision, Decision]]:
        """Of two reviewers' verdicts on the same posts."""
        return [
            pair for pair in combinations(self.verdicts, 2) if Decision.concerns_the_posts_of(*pair)
        ]

    @cached_property
    def disputed(self) -> list[Decision]:
        differing = {own for pair in self.pairs if pair[0].label != pair[1].label for own in pair}
        return [own for own in self.verdicts if own in differing]

    @cached_property
    def confirming(self) -> list[Decision]:
        return [own for own in self.verdicts if own.label and own not in self.disputed]

    @property
    def label(self) -> float | None:
        """1 if any stretch stands at yes. Otherwise a dispute leaves the user with no label."""
        if self.confirming:
            return 1.0
        return 0.0 if self.verdicts and not self.disputed else None

    @cached_property
    def notes(self) -> list[Decision]:
        """The rows with every note ever written, but for one that its writer went on with."""
        noted = [own for own in self.decisions if own.note]
        return [
            own
            for place, own in enumerate(noted, 1)
            if not any(
                later.author == own.author and later.note.startswith(own.note)
                for later in noted[place:]
            )
        ]

    @property
    def history(self) -> list[Decision]:
        """The verdicts that stand, and the other rows that hold a note."""
        return [own for own in self.decisions if own in self.verdicts or own in self.notes]


def _replaces(later: Decision, earlier: Decision) -> bool:
    """Only named reviewers can differ, and a plain label settles what they differ on."""
    same_voice = earlier.author in ("", later.author) or not later.is_logged
    return same_voice and later.concerns_the_posts_of(earlier)


class VerdictLog:
    def __init__(self, decisions: Iterable[Decision] = ()) -> None:
        by_user = defaultdict(list)
        for decision in decisions:
            by_user[decision.user_id].append(decision)
        self.users = {user: Standing(by_user[user]) for user in sorted(by_user)}

    @classmethod
    def of(cls, rows: pa.Table, zone: Zone, date_order: str | None) -> VerdictLog:
        """`rows` have real ids, label, ORDER, and COLUMNS as text."""
        texts = {name: trimmed(column(rows, name)) for name in COLUMNS}
        undated = as_mask(pc.equal(texts["reviewed_from"], UNDATED))
        ends = pc.coalesce(*(texts[name] for name in _ENDS))
        columns = {
            **{name: rows[name] for name in ("user_id", "label")},
            "order": rows[ORDER],
            "row": pa.array(range(len(rows)), pa.int64()),
            "time": _times(texts["decided_at"], zone, date_order),
            "start": _times(null_where(undated, texts["reviewed_from"]), zone, date_order),
            "end": _times(ends, zone, date_order, to_end_of_day=True),
            "undated": undated,
            **{name: texts[name].fill_null("") for name in _TEXTS},
            **{name: _counts(texts[name], name) for name in _COUNTS},
        }
        table = pa.table(columns)
        lists = (table[own.name].to_pylist() for own in fields(Decision))
        return cls(map(Decision, *lists, strict=True))

    @property
    def disputed(self) -> list[str]:
        return [user for user, standing in self.users.items() if standing.disputed]

    @property
    def only_noted(self) -> list[str]:
        return [user for user, own in self.users.items() if own.notes and not own.verdicts]

    @property
    def agreement(self) -> Agreement | None:
        pairs = [(a.label, b.label) for own in self.users.values() for a, b in own.pairs]
        if not pairs:
            return None
        agreeing = sum(first == second for first, second in pairs)
        yes = sum(pair.count(1.0) for pair in pairs) / (2 * len(pairs))
        by_chance = 2 * yes * (1 - yes)
        kappa = 1 - (1 - agreeing / len(pairs)) / by_chance if by_chance else None
        return Agreement(len(pairs), agreeing, kappa)


def _times(
    written: pa.Array, zone: Zone, date_order: str | None, to_end_of_day: bool = False
) -> pa.Array:
    dates = pa.table(read_dates(written, zone, Tally(), "the verdicts"))
    times = column(in_date_order(dates, date_order), "created_at").cast(TIME)
    if len(unread := written.filter(times.is_null()).drop_null()):
        raise InputError(
            f"the verdict date {unread[0].as_py()!r} cannot be read: write it as 2024-10-07, "
            "or pass `date_order`"
        )
    if to_end_of_day:  # a day with no time stands for all of it
        clock = zone.clock_times(times)
        midnight = pc.equal(clock, pc.floor_temporal(clock, unit="day"))
        last_moment = zone.instants(pc.add(clock, pa.scalar(timedelta(days=1, microseconds=-1))))
        times = pc.if_else(
            pc.and_not(midnight, pc.match_substring(written, ":")), last_moment, times
        )
    return times.cast(pa.int64())


def _counts(written: pa.Array, name: str) -> pa.Array:
    whole = pc.replace_substring_regex(written, r"[.,]0$", "")  # as pandas saves them
    if len(odd := written.filter(pc.invert(pc.match_substring_regex(whole, r"^\d{1,15}$")))):
        raise InputError(f"the verdicts have {odd[0].as_py()!r} as {name}: leave it as it was")
    return whole.cast(pa.int64())
