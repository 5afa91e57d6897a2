"""What the page holds about each listed user. Every id and post passes through here."""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, Row, Window
from pyspark.sql import functions as F

from ssmil_spark.io.posts import DAYS
from ssmil_spark.io.pseudonyms import Pseudonyms, short_name
from ssmil_spark.report.quoted_posts import quote_posts
from ssmil_spark.report.scoring import evidence_order
from ssmil_spark.report.selection import Selection

_BEST_POSTS = 4
_WATCHED_POSTS = 3  # beside those, so that no verdict is given without seeing them
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Cards:
    pseudonyms: Pseudonyms
    show_ids: bool

    def lists(self, posts: DataFrame, users: DataFrame, chosen: Selection) -> dict[str, Any]:
        """The three lists, and the users that they name."""
        listed = {*chosen.queue, *chosen.teach, *(hit.user_id for hit in chosen.watch)}
        ids = pa.table({"user_id": pa.array(sorted(listed), pa.string())})
        wanted = F.broadcast(users.sparkSession.createDataFrame(ids))
        quoted = defaultdict(list)
        for post in self._quoted(posts.join(wanted, "user_id"), chosen.watch):
            quoted[post.user_id].append(post)
        facts = users.join(wanted, "user_id").withColumn("last_post", F.unix_micros("last_post"))
        cards = [
            self._user(row, quoted[row.user_id])
            for row in facts.drop("evidence", "weeks").collect()
        ]
        watch = [
            {
                "user": self.pseudonyms.hide(hit.user_id),
                "post": [post.post_key for post in quoted[hit.user_id]].index(hit.post_key),
                **{name: hit[name] for name in ("copies", "authors", "negated")},
            }
            for hit in chosen.watch
        ]
        return {
            "users": dict(sorted((card["pseudonym"], card) for card in cards)),
            "queue": [{"user": self.pseudonyms.hide(user)} for user in chosen.queue],
            "teach": [{"user": self.pseudonyms.hide(user)} for user in chosen.teach],
            "watch": watch,
        }

    def _quoted(self, posts: DataFrame, hits: list[Row]) -> list[Row]:
        """Posts are cut down on the executors, since each may be megabytes long."""
        best = Window.partitionBy("user_id").orderBy(*evidence_order())
        watched = F.size("watch") > 0
        posts = posts.withColumns(
            {"rank": F.row_number().over(best), "nth_watched": F.count_if(watched).over(best)}
        )
        shown = posts.where(
            (F.col("rank") <= _BEST_POSTS)
            | (watched & (F.col("nth_watched") <= _WATCHED_POSTS))
            | F.col("post_key").isin([hit.post_key for hit in hits])
        ).withColumn("date", F.date_format("created_at", "yyyy-MM-dd"))
        kept = shown.select("user_id", "rank", "post_key", "post_id", "message_id", "date", DAYS)
        task = partial(quote_posts, kept.columns, not self.show_ids)
        rows = shown.select(*kept.columns, "text", "keywords", "symptoms", "watch").mapInArrow(
            lambda batches: task(batches), kept.withColumn("quote", F.lit("")).schema
        )
        return sorted(rows.collect(), key=lambda post: post.rank)

    def _user(self, user: Row, posts: list[Row]) -> dict[str, Any]:
        until = user.last_post
        return self._names(user.user_id, user.user_id) | {
            "probability": user.probability,
            "flagged": user.flagged,
            "symptoms": user.symptoms,
            "watch": user.watch,
            "n_posts": user.n_messages,
            "until": None if until is None else utc_text(_EPOCH + timedelta(microseconds=until)),
            "label": user.label,
            "verdict": user.verdict,
            "posts": [
                self._names(post.post_id, post.message_id)
                | {"date": post.date, "days": post[DAYS], **json.loads(post.quote)}
                for post in posts
            ],
        }

    def _names(self, key: str, shown: str | None) -> dict[str, Any]:
        """The browser stores marks under pseudonyms, even for a page that shows ids."""
        pseudonym = self.pseudonyms.hide(key)
        if self.show_ids:
            return {"pseudonym": pseudonym, "id": key, "name": shown}
        return {"pseudonym": pseudonym, "name": shown and short_name(pseudonym)}


def utc_text(moment: datetime) -> str:
    """A spelling that a spreadsheet leaves alone."""
    return moment.isoformat().replace("+00:00", "Z")
