"""The paper's cohort (section VI-A-2): users who mention a topic, and their posts in the days
after a vaccination."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.cohort.doses import Doses, DosesByPhrase, DosesFromTable
from ssmil_spark.core.arrays import Ints, Mask
from ssmil_spark.engine.rows import UserRows
from ssmil_spark.io.tally import no_match_error
from ssmil_spark.io.zones import Zone
from ssmil_spark.progress import advance
from ssmil_spark.text.mentions import TermList
from ssmil_spark.text.words import tokenize
from ssmil_spark.users import blocks
from ssmil_spark.users.blocks import DAYS, KEY, TYPES


@dataclass(frozen=True)
class Criteria:
    """Keep the users with a post that matches `query` (None keeps all), and of those with a
    vaccination, the posts from it until the end of day `days`, its own day being day 0."""

    query: TermList | None
    doses: Doses
    days: int
    dated_only: bool

    @property
    def reasons(self) -> tuple[str, str, str]:
        return (
            "posts of users who do not match the query",
            "posts of users with no vaccination date",
            f"posts not within {self.days} days after a vaccination",
        )


def select_cohort(posts: UserRows, criteria: Criteria) -> tuple[UserRows, dict[str, int]]:
    """The posts kept, with DAYS; and the numbers of users, dated_users and messages."""
    fields = {field.name: field for field in posts.schema if field.name != DAYS}
    fields |= {name: pa.field(name, TYPES[name]) for name in ("created_at", DAYS)}
    advance("selecting the cohort")
    kept, blocks_seen = posts.transform(
        partial(_select, criteria, posts.engine.zone), pa.schema(fields.values())
    )
    posts.blocks.release()
    counts = sum((own for own, _ in blocks_seen), Counter[str]())
    if isinstance(criteria.doses, DosesFromTable) and not counts["doses in the table"]:
        theirs = min(user for _, user in blocks_seen)
        raise no_match_error(
            "the vaccination dates", "user", criteria.doses.doses["user_id"], theirs
        )
    for reason in sorted(criteria.reasons):
        kept.ledger.leave_out(reason, counts[reason])
    kept.ledger.note("undated posts of vaccinated users, kept", counts["undated"])
    return kept, {name: counts[name] for name in ("users", "dated_users", "messages")}


def _select(
    criteria: Criteria, zone: Zone, block: pa.Table
) -> tuple[pa.Table, tuple[Counter[str], str]]:
    block = blocks.completed(block, "created_at")
    users, times, counts = (
        blocks.users_of(block),
        blocks.column(block, "created_at"),
        Counter[str](),
    )
    reads_text = criteria.query is not None or isinstance(criteria.doses, DosesByPhrase)
    tokens = tokenize(blocks.texts_of(block)) if reads_text else None
    selected = np.ones(len(block), dtype=bool)
    if criteria.query is not None and tokens is not None:
        selected = users.spread(users.any(criteria.query.find(tokens).counts > 0))
    doses = block.select([KEY, "created_at"])[:0]
    if selected.any():
        doses = criteria.doses.find(block, selected, tokens).drop_null()
    if isinstance(criteria.doses, DosesFromTable):
        counts["doses in the table"] = len(criteria.doses.of_users(block))

    dated, has_time = np.isin(block[KEY], doses[KEY]), blocks.as_mask(times.is_valid())
    latest = _latest_doses(block, doses)
    days = zone.days(times) - zone.days(doses["created_at"].take(pa.array(latest, mask=latest < 0)))
    outside = dated & has_time & ~(days <= criteria.days)
    kept: Mask = np.ones(len(block), dtype=bool)
    for reason, rows in zip(
        criteria.reasons, (~selected, ~dated & criteria.dated_only, outside), strict=True
    ):
        counts[reason] = int(np.sum(kept & rows))
        kept &= ~rows
    counts["messages"], counts["undated"] = int(kept.sum()), int(np.sum(kept & dated & ~has_time))
    counts["users"], counts["dated_users"] = (
        int(users.any(rows).sum()) for rows in (kept, kept & dated)
    )
    since = pa.array(days, from_pandas=True).cast(TYPES[DAYS])
    return blocks.with_column(block, DAYS, since).filter(kept), (
        counts,
        pc.min(block["user_id"]).as_py(),
    )


def _latest_doses(block: pa.Table, doses: pa.Table) -> Ints:
    """For each post, its user's last dose that is not after it, or -1."""
    events = pa.concat_tables([doses, block.select(doses.column_names)])
    keys, times = (
        events[KEY].to_numpy(),
        events["created_at"].cast(pa.int64()).fill_null(0).to_numpy(),
    )
    order = np.lexsort((times, keys))  # it is stable, so a dose precedes a post of the same moment
    before = np.maximum.accumulate(np.where(order < len(doses), np.arange(len(order)), -1))
    latest = np.empty(len(order), dtype=int)
    latest[order] = np.where(
        (before >= 0) & (keys[order[before]] == keys[order]), order[before], -1
    )
    return latest[len(doses) :]
