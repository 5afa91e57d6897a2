"""The rules that concern one user at a time, and so apply to blocks with no further shuffle."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.errors import InputError
from ssmil_spark.io.dates import UNREAD, in_date_order
from ssmil_spark.io.tally import Ledger, no_match_error
from ssmil_spark.io.zones import Zone
from ssmil_spark.users import blocks
from ssmil_spark.users.blocks import (
    KEY,
    STANDS_FOR,
    as_labels,
    as_mask,
    label_values,
    only,
    with_column,
)
from ssmil_spark.users.duplicates import DELETION, duplicates_in, outdated_in
from ssmil_spark.users.embedding import Embedder
from ssmil_spark.users.lookup import UserLookup
from ssmil_spark.users.stretches import Stretches

_DELETED, _EARLIER = "deleted posts", "earlier versions of edited posts"
_UNREAD = "posts with a date that cannot be read"
_UNSEEN = "posts of labelled users that no verdict covers"


class Rule:
    def schema(self, given: pa.Schema) -> pa.Schema:
        """The columns that come out. Raises if those that go in will not do."""
        return given

    def apply(self, block: pa.Table, counts: Counter[str]) -> pa.Table:
        """Runs where the block is."""
        raise NotImplementedError

    def account(self, counts: Counter[str], ledger: Ledger) -> None:
        """Runs on the driver, with the counts of all blocks."""


class KeepLastVersions(Rule):
    def apply(self, block: pa.Table, counts: Counter[str]) -> pa.Table:
        if DELETION not in block.column_names:
            return block
        (deleted, earlier), is_post = outdated_in(block), ~as_mask(block[DELETION])
        counts[_DELETED] += int(np.sum(deleted & is_post))
        counts[_EARLIER] += int(np.sum(earlier & is_post))
        return only(block, is_post & ~deleted & ~earlier)

    def account(self, counts: Counter[str], ledger: Ledger) -> None:
        for reason in (_DELETED, _EARLIER):
            ledger.leave_out(reason, counts[reason])


@dataclass(frozen=True)
class Settle(Rule):
    """What had to wait until every file was seen: the columns, and the order of day and month."""

    names: list[str]
    date_order: str | None
    for_window: bool  # which then takes UNREAD

    def apply(self, block: pa.Table, counts: Counter[str]) -> pa.Table:
        block = blocks.completed(in_date_order(block, self.date_order), *self.names)
        marked = self.for_window and UNREAD in block.column_names
        return block.select([*self.names, KEY, *[UNREAD] * marked])


class DropDuplicates(Rule):
    def apply(self, block: pa.Table, counts: Counter[str]) -> pa.Table:
        repeated = duplicates_in(block)
        counts["duplicates"] += int(repeated.sum())
        return only(block, ~repeated)

    def account(self, counts: Counter[str], ledger: Ledger) -> None:
        ledger.leave_out("duplicates", counts["duplicates"])


@dataclass(frozen=True)
class KeepUsers(Rule):
    users: UserLookup

    def apply(self, block: pa.Table, counts: Counter[str]) -> pa.Table:
        return self.users.rows_in(block)


@dataclass(frozen=True)
class Embed(Rule):
    embedder: Embedder
    everyone: bool  # or the labelled users only

    def schema(self, given: pa.Schema) -> pa.Schema:
        return given.append(pa.field(blocks.EMBEDDING, pa.binary()))

    def apply(self, block: pa.Table, counts: Counter[str]) -> pa.Table:
        users = blocks.users_of(block)
        labelled = users.spread(users.any(~np.isnan(label_values(block))))
        return self.embedder.embed(block, labelled | self.everyone)


class SpreadPostLabels(Rule):
    """From a label per post to a label per user: positive if any post is."""

    def apply(self, block: pa.Table, counts: Counter[str]) -> pa.Table:
        users = blocks.users_of(block)
        highest = np.fmax.reduceat(label_values(block), users.starts)
        return with_column(block, "label", as_labels(users.spread(highest)))


@dataclass(frozen=True)
class AttachLabels(Rule):
    """A user that `labels` lacks keeps the input's own label."""

    labels: UserLookup
    disputed: UserLookup  # who lose even that
    some_user: str  # of the input, for the error where none matches

    def schema(self, given: pa.Schema) -> pa.Schema:
        added = [name for name in self.labels.table.column_names if name not in given.names]
        return pa.schema([*given, *((name, blocks.TYPES[name]) for name in added)])

    def apply(self, block: pa.Table, counts: Counter[str]) -> pa.Table:
        users = blocks.users_of(block)
        keys = block.select([KEY]).take(users.starts)
        given = label_values(joined := self.labels.joined(keys))
        counts["users with a given label"] += int(np.count_nonzero(~np.isnan(given)))
        replaced = users.spread(~np.isnan(given) | self.disputed.has(keys))
        if STANDS_FOR in joined.column_names:
            block = with_column(
                block, STANDS_FOR, as_labels(users.spread(joined[STANDS_FOR].to_numpy()))
            )
        labels = np.where(replaced, users.spread(given), label_values(block))
        return with_column(block, "label", as_labels(labels))

    def account(self, counts: Counter[str], ledger: Ledger) -> None:
        if not (matched := counts["users with a given label"]):
            raise no_match_error("the labels", "user", self.labels.table["user_id"], self.some_user)
        ledger.leave_out("labelled users with no messages", len(self.labels) - matched)


@dataclass(frozen=True)
class KeepSeenPosts(Rule):
    """A verdict on some weeks says nothing of the user's other posts."""

    seen: Stretches

    def apply(self, block: pa.Table, counts: Counter[str]) -> pa.Table:
        unseen = self.seen.have_users(block) & ~self.seen.hold(block)
        counts[_UNSEEN] += int(unseen.sum())
        counts["users with no seen post"] += int(np.sum(~blocks.users_of(block).any(~unseen)))
        return only(block, ~unseen)

    def account(self, counts: Counter[str], ledger: Ledger) -> None:
        ledger.leave_out(_UNSEEN, counts[_UNSEEN])
        if lost := counts["users with no seen post"]:
            ledger.notes.append(
                f"labelled users left out, since none of their posts has the dates that were "
                f"judged ({lost:,}): give the posts, `time_zone` and `date_order` that the page had"
            )


@dataclass(frozen=True)
class Window(Rule):
    """Posts from `start` on and before `end`. Those that never had a date stay, but one whose
    date cannot be read may be of any age."""

    start: pa.Scalar
    end: pa.Scalar

    @classmethod
    def between(cls, since: str | None, until: str | None, zone: Zone) -> Window:
        """A bare date as `until` includes that day."""
        start, end = _moment(since, "since", 0, zone), _moment(until, "until", 1, zone)
        if pc.greater_equal(start, end).as_py():
            raise InputError(f"`since={since}` is not before `until={until}`: swap them")
        return cls(start, end)

    def schema(self, given: pa.Schema) -> pa.Schema:
        if "created_at" not in given.names:
            raise InputError("`since` and `until` need dates: name their column with `time_col`")
        return given

    def apply(self, block: pa.Table, counts: Counter[str]) -> pa.Table:
        times = block["created_at"]
        outside = as_mask(pc.less(times, self.start)) | as_mask(pc.greater_equal(times, self.end))
        counts["outside the window"] += int(outside.sum())
        unread = np.zeros(len(block), dtype=bool)
        if UNREAD in block.column_names:
            unread, block = as_mask(block[UNREAD]), block.drop_columns(UNREAD)
        counts[_UNREAD] += int(unread.sum())
        counts["undated"] += times.null_count - int(unread.sum())
        counts["dated"] += len(times) - times.null_count
        return only(block, ~outside & ~unread)

    def account(self, counts: Counter[str], ledger: Ledger) -> None:
        if not counts["dated"]:
            raise InputError(
                "`since` and `until` need dates, and no post has one: check `time_col`"
            )
        ledger.leave_out("posts outside the window", counts["outside the window"])
        ledger.leave_out(_UNREAD, counts[_UNREAD])
        ledger.note("undated posts kept in the window", counts["undated"])


def _moment(text: str | None, option: str, days_after_date: int, zone: Zone) -> pa.Scalar:
    if text is None:
        return pa.scalar(None, blocks.TIME)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"`{option}={text}` is not a date: write it as 2024-10-07 or 2024-10-07T14:00"
        ) from None
    if len(text) <= len(date.max.isoformat()) and moment.date() < date.max:
        moment += timedelta(days=days_after_date)
    return pa.scalar(moment, blocks.TIME) if moment.tzinfo else zone.instants(pa.array([moment]))[0]
