"""Choosing whom a page lists: the queue, the users to learn from, and the watch list.

Each block puts forward its best candidates, and the same rules then choose among all of those.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Runs, ranges
from ssmil_spark.core.hashing import xxhash64
from ssmil_spark.review.ranking import Ranked, post_keys
from ssmil_spark.review.verdicts import VERDICT
from ssmil_spark.users.blocks import KEY, column
from ssmil_spark.users.ordering import first_of_each

_MOST_TO_TEACH = 100
# What differs between a post and its copies: "RT", links, handles, punctuation and spacing.
_NOT_WORDING = r"^\s*rt\b|(?:https?://|www\.)\S+|@[\w.]+|[^\pL\pN]"


@dataclass(frozen=True)
class Candidates:
    queue: pa.Table  # user_id, place and tie
    teach: pa.Table  # user_id, place and wording
    watch: pa.Table  # a row for each wording of a post with a watched term
    waiting: int  # flagged users

    @classmethod
    def of(cls, ranked: Ranked, top: int) -> "Candidates":
        """`ranked` has the posts that no verdict covers."""
        tables = _queue(ranked), _instructive(ranked), _watched(ranked)
        return cls(*tables, int(ranked.flagged.sum()))._best(top)

    @classmethod
    def among(cls, blocks: Sequence["Candidates"], top: int) -> "Candidates":
        queue, teach, watch = (
            pa.concat_tables(getattr(block, name) for block in blocks)
            for name in ("queue", "teach", "watch")
        )
        return cls(queue, teach, watch, sum(block.waiting for block in blocks))._best(top)

    def _best(self, top: int) -> "Candidates":
        queue = _ascending(self.queue, "place", "tie", "user_id")[:top]
        teach = first_of_each(_ascending(self.teach, "place", "user_id"), ["wording"])
        teach = teach[: min(top, _MOST_TO_TEACH)]
        # Taking copies, where a slice would hold on to the whole.
        queue, teach = (table.take(np.arange(len(table))) for table in (queue, teach))
        return Candidates(queue, teach, _earliest_copies(self.watch), self.waiting)


@dataclass(frozen=True)
class Lists:
    queue: list[str]  # user ids
    teach: list[str]
    watch: list[dict[str, Any]]  # user_id, post_key, copies, authors and negated
    waiting: int  # flagged users that no verdict covers
    watch_total: int  # distinct wordings

    @classmethod
    def of(cls, blocks: Sequence[Candidates], top: int) -> "Lists":
        if not blocks:
            return cls([], [], [], 0, 0)
        best = Candidates.among(blocks, top)
        queue, teach = (table["user_id"].to_pylist() for table in (best.queue, best.teach))
        return cls(
            queue, teach, _rarest_first(best.watch)[:top].to_pylist(), best.waiting, len(best.watch)
        )


def _queue(ranked: Ranked) -> pa.Table:
    users, scores = (
        ranked.posts.select(["user_id", KEY]).take(ranked.users.starts),
        ranked.user_verdicts["score"],
    )
    # Posts often tie on the symptom list, and a hash spreads the ties over the input.
    ties = users[KEY] if ranked.scorer is None else np.zeros(len(users), dtype=int)
    queue = pa.table({"user_id": users["user_id"], "place": -scores, "tie": ties})
    return queue.filter(scores > 0) if ranked.scorer is None else queue


def _instructive(ranked: Ranked) -> pa.Table:
    """Those nearest the threshold, one to a wording. With no model, a sample that has negatives."""
    evidence = ranked.posts.select(["user_id", "text"]).take(ranked.tops)
    if ranked.scorer is None:
        place = wording = xxhash64(pa.repeat("sample", len(evidence)), evidence["user_id"])
    else:
        place = np.abs(ranked.user_verdicts["probability"] - ranked.scorer.threshold)
        wording = xxhash64(
            pc.utf8_lower(evidence["text"]), pa.array(ranked.scores[ranked.tops].view(int))
        )
    unlabelled = np.isnan(ranked.highest("label")) & np.isnan(ranked.highest(VERDICT))
    return pa.table({"user_id": evidence["user_id"], "place": place, "wording": wording}).filter(
        unlabelled
    )


def _watched(ranked: Ranked) -> pa.Table:
    rows = np.flatnonzero(ranked.watch.counts)
    posts, listed, found = ranked.posts.take(rows), ranked.watch.of, ranked.watch.found[rows]
    terms = pa.ListArray.from_arrays(found.indptr, found.indices)
    words = pc.replace_substring_regex(pc.utf8_lower(posts["text"]), _NOT_WORDING, "")
    wording = xxhash64(words, pc.binary_join(terms.cast(pa.list_(pa.string())), " "))
    authors = np.zeros(len(rows), dtype=int)
    authors[np.unique(wording ^ posts[KEY].to_numpy(), return_index=True)[1]] = 1
    # Negated groups sort after all affirmed ones.
    marks = listed.group_of[found.indices] + len(listed.groups) * listed.negated[found.indices]
    return pa.table(
        {
            "wording": wording,
            "created_at": posts["created_at"],
            "user_id": posts["user_id"],
            "post_key": post_keys(posts),
            "marks": pa.ListArray.from_arrays(found.indptr, marks),
            "negated": np.diff(found[:, np.flatnonzero(~listed.negated)].indptr) == 0,
            "first_negated": np.full(len(rows), len(listed.groups)),
            "copies": np.ones(len(rows), dtype=int),
            "authors": authors,
        }
    )


def _earliest_copies(posts: pa.Table) -> pa.Table:
    """Among copies, the earliest stands for all."""
    posts = _ascending(posts, "wording", "created_at", "user_id", "post_key")
    starts = Runs.of(posts["wording"].to_numpy()).starts
    earliest = posts.take(starts).drop_columns(["copies", "authors"])
    for name in ("copies", "authors"):
        earliest = earliest.append_column(
            name, pa.array(np.add.reduceat(posts[name].to_numpy(), starts))
        )
    return earliest


def _rarest_first(posts: pa.Table) -> pa.Table:
    """The groups take turns, newest post first, so that no common term crowds out a rare one."""
    posts = posts.sort_by([("created_at", "descending"), ("post_key", "ascending")])
    lists = column(posts, "marks")
    pairs = np.column_stack([lists.flatten().to_numpy(), pc.list_parent_indices(lists).to_numpy()])
    marks, rows = np.unique(pairs, axis=0).T
    sizes = Runs.of(marks).sizes
    turns, negated = (
        ranges(np.zeros(len(sizes), dtype=int), sizes),
        marks >= posts["first_negated"].to_numpy()[rows],
    )
    rows = rows[np.lexsort((marks, turns, negated))]
    firsts = rows[np.sort(np.unique(rows, return_index=True)[1])]
    return posts.take(firsts).select(["user_id", "post_key", "copies", "authors", "negated"])


def _ascending(table: pa.Table, *names: str) -> pa.Table:
    return table.sort_by([(name, "ascending") for name in names])
