"""Verdicts as a log: each row is one reviewer's decision about a stretch of one user's posts."""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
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
    order: int = field(repr=False, compare=False)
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
    def is_remark(self) -> bool:
        """It leaves its writer's verdict as it was. A removed mark still says where it was made."""
        remarks = self.note or self.whose or self.serious
        return self.label is None and bool(remarks) and not (self.draw or self.message_id)

    @property
    def author(self) -> str:
        return self.reviewer.casefold()

    @property
    def stretch(self) -> tuple[int | None, int | None]:
        """Posts with no dates are known by the time of their page."""
        return self.start, self.end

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

    def spans(self, other: Decision) -> bool:
        """Whether none of the other's posts is known to lie outside this stretch."""
        ends = () if self.undated else ((self.start, other.start), (other.end, self.end))
        return all(a is None or b is None or a <= b for a, b in ends)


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

    def __init__(self, decisions: Sequence[Decision], logs: Container[int]) -> None:
        """`logs` are the files with logged rows. A plain label there was imported, and is old."""
        # Downloads repeat earlier rows, so a logged row counts from its first file.
        by_file = sorted(decisions, key=lambda own: own.order if own.is_logged else -own.order)
        self.decisions = sorted(dict.fromkeys(by_file), key=_moment)
        plain = [own for own in self.decisions if not own.is_logged and own.label is not None]
        rows = [own for own in self.decisions if own not in plain[:-1]]
        has_a_say = bool(plain) and plain[-1].order not in logs
        self.verdicts = (has_a_say and _overruled(rows, plain[-1])) or _standing(rows)

    @cached_property
    def pairs(self) -> list[tuple[Decision, Decision]]:
        return _pairs(self.verdicts)

    @cached_property
    def disputed(self) -> list[Decision]:
        return _disputed(self.verdicts)

    @cached_property
    def last_words(self) -> list[Decision]:
        return _latest(self.decisions)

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
        """The rows with every note ever written, but for one that a later note goes on with:
        its writer's, or anyone's if the writer has left, as they do by taking a name."""
        noted = [own for own in self.decisions if own.note]
        present = {own.author for own in self.last_words if own.note or own.label is not None}
        return [
            own
            for place, own in enumerate(noted, 1)
            if not any(
                later.note.startswith(own.note)
                and (later.author == own.author or own.author not in present)
                for later in noted[place:]
            )
        ]

    @property
    def history(self) -> list[Decision]:
        """The verdicts that stand, and the other rows that hold a note."""
        others = [own for own in self.notes if all(own.row != one.row for one in self.verdicts)]
        return sorted([*self.verdicts, *others], key=_moment)


def _moment(decision: Decision) -> tuple[float, int, float, str]:
    """Rows with no time come first, in the order of their files."""
    label = -1.0 if decision.label is None else decision.label
    if decision.time is None:
        return -math.inf, decision.order, label, repr(decision)
    return decision.time, 0, label, repr(decision)


def _latest(rows: Iterable[Decision]) -> list[Decision]:
    """Of each reviewer on each stretch."""
    return sorted({(own.author, own.stretch): own for own in rows}.values(), key=_moment)


def _standing(rows: Sequence[Decision]) -> list[Decision]:
    deciding = (own for own in rows if own.label is not None or (own.time and not own.is_remark))
    given = [own for own in _latest(deciding) if own.label is not None]
    return [
        own
        for place, own in enumerate(given, 1)
        if not any(_replaces(later, own) for later in given[place:])
    ]


def _replaces(later: Decision, earlier: Decision) -> bool:
    """Only named reviewers can differ."""
    same_voice = earlier.author in ("", later.author)
    return same_voice and later.concerns_the_posts_of(earlier) and later.spans(earlier)


def _overruled(rows: Sequence[Decision], plain: Decision) -> list[Decision]:
    """The verdicts, if a plain label settles a dispute in earlier files or, where there is none,
    overrules them. It then judges their posts and no others."""
    verdicts = _standing([own for own in rows if own is not plain])
    earlier = [
        own for own in verdicts if own.order < plain.order and plain.concerns_the_posts_of(own)
    ]
    if not (lost := _disputed(earlier) or earlier):
        return []
    rulings = (
        replace(
            plain,
            start=own.start,
            end=own.end,
            undated=own.undated,
            message_id=plain.message_id or own.message_id,
        )
        for own in lost
    )
    return [*dict.fromkeys(rulings), *(own for own in verdicts if own not in lost)]


def _pairs(verdicts: Sequence[Decision]) -> list[tuple[Decision, Decision]]:
    """Of two reviewers' verdicts on the same posts."""
    pairs = combinations(verdicts, 2)
    return [(a, b) for a, b in pairs if a.author != b.author and a.concerns_the_posts_of(b)]


def _disputed(verdicts: Sequence[Decision]) -> list[Decision]:
    differing = {own for a, b in _pairs(verdicts) if a.label != b.label for own in (a, b)}
    return [own for own in verdicts if own in differing]


class VerdictLog:
    def __init__(self, decisions: Iterable[Decision] = ()) -> None:
        by_user, logs = defaultdict(list), set()
        for decision in decisions:
            by_user[decision.user_id].append(decision)
            if decision.is_logged:
                logs.add(decision.order)
        self.users = {user: Standing(by_user[user], logs) for user in sorted(by_user)}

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
    """As a spreadsheet may write them: 1,278 or 1278.0 or 1.278E+03."""
    grouped = pc.match_substring_regex(written, r"^\d{1,3}(\D\d{3})+$")
    bare = pc.if_else(grouped, pc.replace_substring_regex(written, r"\D", ""), written)
    is_count = pc.match_substring_regex(bare, r"^\d{1,9}([.,]0+|([.,]\d+)?[eE]\+0?\d)?$")
    if len(odd := written.filter(pc.invert(is_count))):
        raise InputError(f"the verdicts have {odd[0].as_py()!r} as {name}: leave it as it was")
    return pc.round(pc.replace_substring(bare, ",", ".").cast(pa.float64())).cast(pa.int64())
