"""Everything that a page shows, as one JSON object."""

import logging
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ssmil_spark.io.messages import Messages
from ssmil_spark.report.aggregates import overview
from ssmil_spark.report.cards import Cards, utc_text
from ssmil_spark.report.masking import mask
from ssmil_spark.report.model_card import model_card
from ssmil_spark.report.scoring import Ranking
from ssmil_spark.report.selection import select

log = logging.getLogger(__name__)

_SKETCH_SIZE = 500


def page_content(
    messages: Messages,
    ranking: Ranking,
    cards: Cards | None,
    *,
    title: str,
    top: int,
    window: tuple[str | None, str | None],
) -> dict[str, Any]:
    """`messages` went through `with_verdicts`. With no `cards`, the page has aggregates only."""
    masked = cards is None or not cards.show_ids
    content = {
        "title": mask(title) if masked else title,
        "made": utc_text(datetime.now(UTC).replace(microsecond=0)),
        "masked": masked,
        "window": window,
        "left_out": messages.left_out,
        # Notes quote paths and cells, which no pattern could be trusted to mask.
        "notes": [] if masked else messages.notes,
        "notes_withheld": len(messages.notes) if masked else 0,
        "model": ranking.model and model_card(ranking.model, masked),
        "review": None,
    }
    with ExitStack() as caches:

        def cached(frame: DataFrame) -> DataFrame:
            caches.callback(frame.unpersist)
            return frame.persist()

        log.info("scoring messages")
        posts = ranking.posts(messages.frame)
        if cards is None:
            return content | {"overview": overview(ranking.users(posts))}
        posts = cached(
            posts.withColumn("post_key", F.xxhash64("user_id", "post_id", "created_at", "text"))
        )
        users = cached(ranking.users(posts))
        counts, sketch = overview(users), _sketch(posts, cards, title)
        if counts["totals"]["reviewed"]:
            posts = posts.where(~F.col("covered"))
            returned = ranking.users(posts.where(F.isnotnull("verdict")))
            users = cached(users.where(F.isnull("verdict")).unionByName(returned))
        log.info("choosing the users to list")
        chosen = select(posts, users, ranking.model, top)
        totals = {"waiting": chosen.waiting, "watch_total": chosen.watch_total, "sketch": sketch}
        return content | {"overview": counts, "review": cards.lists(posts, users, chosen) | totals}


def _sketch(posts: DataFrame, cards: Cards, title: str) -> list[str]:
    """A MinHash of the input. Pages share their marks if they have a title and posts in common."""
    hashes = posts.select(F.xxhash64("user_id", "created_at", "text").alias("hash"))
    smallest = hashes.orderBy("hash").take(_SKETCH_SIZE)
    return [cards.pseudonyms.digest(f"{row.hash} {title}") for row in smallest]
