"""The case list: each confirmed user, under their real id, with the post that was judged."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.engine.rows import UserRows
from ssmil_spark.io.tally import no_match_error
from ssmil_spark.io.zones import Zone
from ssmil_spark.progress import advance
from ssmil_spark.review.ranking import Ranking, columns_of, post_ids
from ssmil_spark.text.mentions import TermList
from ssmil_spark.users.blocks import DAYS, TYPES, as_mask
from ssmil_spark.users.lookup import UserLookup
from ssmil_spark.users.ordering import sorted_by

NOT_IN_INPUT = "user not in the input"
_OPTIONAL = ("message_id", "created_at", DAYS)
_TEXTS = pa.list_(pa.string())
_COLUMNS = {
    **{name: TYPES[name] for name in ("user_id", *_OPTIONAL, "text")},
    **dict.fromkeys(["symptoms", "watch_terms"], _TEXTS),
    **dict.fromkeys(["note", "model", "evidence"], pa.string()),
    "other_posts": _TEXTS,
}


def case_list(posts: UserRows, verdicts: pa.Table, terms: tuple[TermList, TermList]) -> pa.Table:
    """A row for every verdict of yes, oldest first. `evidence` says how its post was chosen."""
    advance("finding the confirmed users")
    confirmed = verdicts.filter(pc.field("label") == 1)
    blocks = posts.map(
        partial(_cases_in, UserLookup(confirmed), Ranking(None, *terms), posts.engine.zone)
    )
    found = {case["user_id"]: case for cases, _ in blocks for case in cases}
    if confirmed and not found:
        theirs = min(user for _, user in blocks)
        raise no_match_error("the confirmed verdicts", "user", confirmed["user_id"], theirs)
    given = confirmed.select(["user_id", "note", "model"]).to_pylist()
    rows = [row | found.get(row["user_id"], {"evidence": NOT_IN_INPUT}) for row in given]
    lacking = set(_OPTIONAL) - set(posts.schema.names)
    schema = pa.schema({name: kind for name, kind in _COLUMNS.items() if name not in lacking})
    order = [name for name in ("created_at", "user_id") if name not in lacking]
    return sorted_by(pa.Table.from_pylist(rows, schema), [(name, "ascending") for name in order])


def _cases_in(
    confirmed: UserLookup, ranking: Ranking, zone: Zone, block: pa.Table
) -> tuple[list[dict[str, Any]], str]:
    """The block's cases, and one of its users as an example."""
    example = pc.min(block["user_id"]).as_py()
    if not (block := confirmed.rows_in(block)):
        return [], example
    ranked = ranking.of(block)
    posts, users = ranked.posts, ranked.users
    judged = as_mask(pc.equal(post_ids(posts), confirmed.joined(posts)["message_id"]))
    mentioning = ranked.symptoms.counts + ranked.watch.counts > 0
    dates = zone.clock_times(posts["created_at"]).cast(pa.date32()).cast(pa.string())
    dated = pc.binary_join_element_wise(dates, posts["text"], ": ", null_handling="skip")
    further = pa.table({"created_at": posts["created_at"], "text": dated}).combine_chunks()
    symptoms, names = ranked.by_user(ranked.symptoms.affirmed.by_group()), ranking.watch.names
    watched = ranked.by_user(ranked.watch.by_post(ranked.watch.names, len(names)))
    shown, cases = posts.select(["user_id", *_OPTIONAL, "text"]).combine_chunks(), []
    for user, rows in enumerate(np.split(ranked.order, users.starts[1:])):
        first = rows[judged[rows].argmax()]
        others = further.take(rows[mentioning[rows] & (rows != first)])
        others = sorted_by(others, [("created_at", "ascending"), ("text", "ascending")])
        cases.append(
            shown[first : first + 1].to_pylist()[0]
            | {
                "symptoms": [
                    ranking.symptoms.groups[group] for group in columns_of(symptoms, user)
                ],
                "watch_terms": sorted(names[term].as_py() for term in columns_of(watched, user)),
                "evidence": "reviewed" if judged[first] else "most symptoms",
                "other_posts": others["text"].to_pylist(),
            }
        )
    return cases, example
