"""The two passes behind a page, as they run on each block."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ssmil_spark.core.arrays import Ints
from ssmil_spark.core.hashing import xxhash64
from ssmil_spark.io.zones import Zone
from ssmil_spark.review.aggregates import Counts, count_block
from ssmil_spark.review.lists import Candidates
from ssmil_spark.review.quoted_posts import describe_users
from ssmil_spark.review.ranking import Ranking
from ssmil_spark.review.verdicts import COVERED
from ssmil_spark.users.blocks import as_mask, only

SKETCH_SIZE = 500


@dataclass(frozen=True)
class Survey:
    counts: Counts
    candidates: Candidates | None = None
    # The least hashes of the posts: a MinHash. Pages share their marks if they share one of these.
    sketch: Ints | None = None


def survey(ranking: Ranking, top: int | None, zone: Zone, block: pa.Table) -> Survey:
    """Over all users. With no `top`, nobody is listed."""
    ranked = ranking.of(block)
    counts, posts = count_block(ranked, zone), ranked.posts
    if top is None:
        return Survey(counts)
    sketch = np.sort(xxhash64(posts["user_id"], posts["created_at"], posts["text"]))[:SKETCH_SIZE]
    waiting = ~as_mask(posts[COVERED])
    return Survey(
        counts, Candidates.of(ranked.only(waiting), top) if waiting.any() else None, sketch.copy()
    )


def describe(
    ranking: Ranking, watch_hits: Collection[int], masked: bool, zone: Zone, block: pa.Table
) -> list[dict[str, Any]]:
    """Over the listed users, each of whom has a post that no verdict covers."""
    return describe_users(
        ranking.of(only(block, ~as_mask(block[COVERED]))), watch_hits, masked, zone
    )
