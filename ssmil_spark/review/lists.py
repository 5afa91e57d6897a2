"""Choosing whom a page lists: the queue, the users to learn from, and the watch list.

Each block puts forward its best candidates, and the same rules then choose among all of those.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.hashing import xxhash64
from ssmil_spark.review.ranking import Ranked
from ssmil_spark.review.stories import stories, watched_posts
from ssmil_spark.review.verdicts import VERDICT
from ssmil_spark.users.blocks import KEY
from ssmil_spark.users.ordering import first_of_each

_MOST_TO_TEACH = 100


@dataclass(frozen=True)
class Candidates:
    queue: pa.Table  # user_id, place and tie
    teach: pa.Table  # user_id, place and wording
    watch: pa.Table  # a row for each post with a watched term
    waiting: int  # flagged users

    @classmethod
    def of(cls, ranked: Ranked, top: int) -> Candidates:
        """`ranked` has the posts that no verdict covers."""
        tables = _queue(ranked), _instructive(ranked), watched_posts(ranked)
        return cls(*tables, int(ranked.flagged.sum()))._best(top)

    @classmethod
    def among(cls, blocks: Sequence[Candidates], top: int) -> Candidates:
        queue, teach, watch = (
            pa.concat_tables(getattr(block, name) for block in blocks)
            for name in ("queue", "teach", "watch")
        )
        return cls(queue, teach, watch, sum(block.waiting for block in blocks))._best(top)

    def _best(self, top: int) -> Candidates:
        queue = _ascending(self.queue, "place", "tie", "user_id")[:top]
        teach = first_of_each(_ascending(self.teach, "place", "user_id"), ["wording"])
        teach = teach[: min(top, _MOST_TO_TEACH)]
        # Taking copies, where a slice would hold on to the whole.
        queue, teach = (table.take(np.arange(len(table))) for table in (queue, teach))
        return Candidates(queue, teach, self.watch, self.waiting)


@dataclass(frozen=True)
class Lists:
    queue: list[str]  # user ids
    teach: list[str]
    watch: list[dict[str, Any]]  # user_id, post_key, copies, authors and tier
    waiting: int  # flagged users that no verdict covers
    watch_total: int  # posts

    @classmethod
    def of(cls, blocks: Sequence[Candidates], top: int) -> Lists:
        if not blocks:
            return cls([], [], [], 0, 0)
        best = Candidates.among(blocks, top)
        queue, teach = (table["user_id"].to_pylist() for table in (best.queue, best.teach))
        return cls(queue, teach, stories(best.watch, top), best.waiting, len(best.watch))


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


def _ascending(table: pa.Table, *names: str) -> pa.Table:
    return table.sort_by([(name, "ascending") for name in names])
