"""The part of `predict` that runs on each block."""

from collections import Counter
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.io.rules import Rule
from ssmil_spark.users.blocks import with_column
from ssmil_spark.users.ordering import Order, sorted_by
from ssmil_spark.users.profile import Profile
from ssmil_spark.users.scoring import Lists, Scorer

RANKING: Order = [("score", "descending"), ("user_id", "ascending")]


@dataclass(frozen=True)
class BlockRanking:
    counts: dict[str, int]
    leaders: pa.Table  # user_id, score and probability of the first `top` users
    likeliest: pa.Table  # the first `shown` users, whole
    profile: Profile


def rank_users(
    scorer: Scorer, lists: Lists, top: int, shown: int, block: pa.Table
) -> tuple[pa.Table, BlockRanking]:
    users, profile = scorer.profiled_users(block, lists)
    counts = {
        "users": len(users),
        "messages": len(block),
        "flagged": int(pc.sum(users["prediction"]).as_py()),
    }
    if lists.watch is not None:
        counts["watched"] = pc.sum(
            pc.greater(pc.list_value_length(users["watch_terms"]), 0)
        ).as_py()
    leaders = sorted_by(users.select(["user_id", "score", "probability"]), RANKING, top)
    return users, BlockRanking(counts, leaders, sorted_by(users, RANKING, shown), profile)


@dataclass(frozen=True)
class FlagDownTo(Rule):
    """Flag this user, and those who rank above them."""

    score: float
    user_id: str

    def apply(self, block: pa.Table, counts: Counter[str]) -> pa.Table:
        scores = block["score"]
        tied = pc.and_(pc.equal(scores, self.score), pc.less_equal(block["user_id"], self.user_id))
        flagged = pc.or_(pc.greater(scores, self.score), tied)
        return with_column(block, "prediction", flagged.cast(pa.float64()))
