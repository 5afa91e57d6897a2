"""Hard negatives for a first round: posts with no symptom that read like the queue's.

The queue's posts share more than symptoms, such as "got my second dose". A model that has not
seen those words in a negative user takes them for the event.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.review.ranking import Ranking, post_keys
from ssmil_spark.review.wording import as_matrix, content_words

_POSTS_OF_A_USER = 20
_FADING = 0.8  # of a word's worth, with each chosen post that has it


def worded_posts(ranking: Ranking, block: pa.Table) -> pa.Table:
    """The evidence of each user with a symptom, and some posts of each other user."""
    ranked = ranking.of(block)
    users, flagged = ranked.users, ranked.users.spread(ranked.flagged)
    chosen = users.places < np.where(flagged, 1, _POSTS_OF_A_USER)
    posts = ranked.posts.take(rows := ranked.order[chosen])
    return pa.table(
        {
            "user_id": posts["user_id"],
            "post_key": post_keys(posts),
            "flagged": flagged[chosen],
            "words": content_words(ranked, rows),
        }
    )


def near_misses(posts: pa.Table, count: int) -> list[dict[str, Any]]:
    """Users with no symptom, each with the post that is most like the evidence of the others."""
    posts = posts.sort_by("post_key")
    words, flagged = as_matrix(posts["words"].combine_chunks()), posts["flagged"].to_numpy()
    plain, own = posts.filter(~flagged).select(["user_id", "post_key"]), words[~flagged]
    # A word is worth as much as it is commoner in the evidence.
    shares = (part.sum(axis=0) / max(part.shape[0], 1) for part in (words[flagged], own))
    worth = np.maximum(np.subtract(*shares), 0)
    authors = pc.rank(plain["user_id"], tiebreaker="dense").to_numpy()
    lengths, waiting = np.sqrt(np.maximum(np.diff(own.indptr), 1)), np.ones(len(plain), dtype=bool)
    chosen: list[int] = []
    while waiting.any() and len(chosen) < count:
        chosen.append(post := int(np.where(waiting, own @ worth / lengths, -1).argmax()))
        waiting &= authors != authors[post]
        worth[own[[post]].indices] *= _FADING
    return list(plain.take(pa.array(chosen, pa.int64())).to_pylist())
