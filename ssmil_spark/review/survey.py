"""The two passes behind a page, as they run on each block."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ssmil_spark.core.arrays import Ints
from ssmil_spark.core.hashing import xxhash64
from ssmil_spark.io.zones import Zone
from ssmil_spark.review.aggregates import Counts, count_block
from ssmil_spark.review.lists import Candidates, Listing
from ssmil_spark.review.quoted_posts import Quoting, describe_users
from ssmil_spark.review.ranking import Ranking
from ssmil_spark.review.verdicts import COVERED
from ssmil_spark.users.blocks import as_mask
from ssmil_spark.users.profile import Profile

SKETCH_SIZE = 500


@dataclass(frozen=True)
class Survey:
    counts: Counts
    profile: Profile | None
    candidates: Candidates | None = None
    # The least hashes of the posts: a MinHash. Pages share their marks if they share one of these.
    sketch: Ints | None = None


def survey(ranking: Ranking, listing: Listing | None, zone: Zone, block: pa.Table) -> Survey:
    """Over all users. With no `listing`, nobody is listed."""
    ranked = ranking.of(block)
    counts, posts = count_block(ranked, zone), ranked.posts
    scorer, scored = ranked.scorer, ranked.scored
    profile = scorer.profile(ranked.users, scored) if scorer and scored else None
    if listing is None:
        return Survey(counts, profile)
    sketch = np.sort(xxhash64(posts["user_id"], posts["created_at"], posts["text"]))[:SKETCH_SIZE]
    waiting = ~as_mask(posts[COVERED])
    candidates = Candidates.of(ranked.only(waiting), listing) if waiting.any() else None
    return Survey(counts, profile, candidates, sketch.copy())


def describe(ranking: Ranking, quoting: Quoting, block: pa.Table) -> list[dict[str, Any]]:
    """Over the listed users. A user's posts that wait, and those with a verdict, come apart."""
    ranked, covered = ranking.of(block), as_mask(block[COVERED])
    return [
        user | {"covered": judged}
        for judged in (False, True)
        if (own := covered == judged).any()
        for user in describe_users(ranked.only(own), quoting)
    ]
