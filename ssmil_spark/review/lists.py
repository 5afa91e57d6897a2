"""Choosing whom a page lists.

Each block puts forward its best candidates, and the same rules then choose among all of those.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Mask
from ssmil_spark.core.hashing import xxhash64
from ssmil_spark.review.ranking import Ranked
from ssmil_spark.review.sampling import Draw
from ssmil_spark.review.stories import stories, watched_posts
from ssmil_spark.review.verdicts import REVIEWED
from ssmil_spark.users.blocks import KEY, as_mask
from ssmil_spark.users.ordering import first_of_each

LISTS = ("queue", "teach", "watch", "audit", "returned", "disputed", "notes")
SHORT_LIST = 100  # the longest that Teach and Audit get
_SAMPLED_FOR_NEAR_MISSES = 1500

type Entry = dict[str, Any]  # user_id, post_key if the card leads with that post, and more to show


@dataclass(frozen=True)
class Listing:
    top: int
    model: str  # its name

    @property
    def short(self) -> int:
        return min(self.top, SHORT_LIST)


@dataclass(frozen=True)
class Candidates:
    queue: pa.Table  # user_id, place and tie
    returned: pa.Table  # the same
    teach: pa.Table  # user_id, place and wording
    watch: pa.Table  # a row for each post with a watched term
    audit: Draw
    waiting: int  # flagged users
    most_to_teach: int

    @classmethod
    def of(cls, ranked: Ranked, listing: Listing) -> Candidates:
        """`ranked` has the posts that no verdict covers."""
        returned = as_mask(ranked.posts[REVIEWED].take(ranked.users.starts))
        unknown, by_rank = np.isnan(ranked.labels) & ~returned, _by_rank(ranked)
        return cls(
            by_rank if ranked.scorer else by_rank.filter(pc.field("place") < 0),
            by_rank.filter(returned),
            _instructive(ranked, unknown),
            watched_posts(ranked),
            Draw.of(ranked, unknown | returned, listing.model, listing.short),
            int(ranked.flagged.sum()),
            listing.short if ranked.scorer else _SAMPLED_FOR_NEAR_MISSES,
        )._best(listing.top)

    @classmethod
    def among(cls, blocks: Sequence[Candidates], listing: Listing) -> Candidates:
        queue, returned, teach, watch = (
            pa.concat_tables(getattr(block, name) for block in blocks)
            for name in ("queue", "returned", "teach", "watch")
        )
        audit = Draw.among([block.audit for block in blocks], listing.short)
        waiting = sum(block.waiting for block in blocks)
        merged = cls(queue, returned, teach, watch, audit, waiting, blocks[0].most_to_teach)
        return merged._best(listing.top)

    def lists(self, listing: Listing) -> dict[str, list[Entry]]:
        return {
            **{
                name: getattr(self, name).select(["user_id"]).to_pylist()
                for name in ("queue", "teach", "returned")
            },
            "watch": stories(self.watch, listing.top),
            "audit": self.audit.in_order(listing.short),
        }

    def _best(self, top: int) -> Candidates:
        queue, returned = (
            _first(_ascending(users, "place", "tie", "user_id"), top)
            for users in (self.queue, self.returned)
        )
        teach = first_of_each(_ascending(self.teach, "place", "user_id"), ["wording"])
        return replace(
            self, queue=queue, returned=returned, teach=_first(teach, self.most_to_teach)
        )


def _by_rank(ranked: Ranked) -> pa.Table:
    # Posts often tie on the symptom list, and a hash spreads the ties over the input.
    keys = ranked.posts[KEY].take(ranked.users.starts)
    ties = keys if ranked.scorer is None else np.zeros(len(keys), dtype=int)
    return pa.table(
        {"user_id": ranked.user_ids, "place": -ranked.user_verdicts["score"], "tie": ties}
    )


def _instructive(ranked: Ranked, unknown: Mask) -> pa.Table:
    """Those nearest the threshold, one to a wording. With no model, a sample of those with no
    symptom, to take the near misses from."""
    if ranked.scorer is None:
        place = wording = xxhash64(pa.repeat("sample", len(unknown)), ranked.user_ids)
        unknown = unknown & ~ranked.flagged
    else:
        place = np.abs(ranked.user_verdicts["probability"] - ranked.scorer.threshold)
        texts = pc.utf8_lower(ranked.posts["text"].take(ranked.tops))
        wording = xxhash64(texts, pa.array(ranked.scores[ranked.tops].view(int)))
    return pa.table({"user_id": ranked.user_ids, "place": place, "wording": wording}).filter(
        unknown
    )


def _ascending(table: pa.Table, *names: str) -> pa.Table:
    return table.sort_by([(name, "ascending") for name in names])


def _first(table: pa.Table, count: int) -> pa.Table:
    """A copy, where a slice would hold on to the whole."""
    return table.take(np.arange(min(len(table), count)))
