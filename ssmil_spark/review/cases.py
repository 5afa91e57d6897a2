"""The case list: confirmed and disputed users, under their real ids, with the judged post."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.engine.rows import UserRows
from ssmil_spark.io.decisions import Decision, Standing, VerdictLog
from ssmil_spark.io.tally import no_match_error
from ssmil_spark.io.zones import Zone
from ssmil_spark.progress import advance
from ssmil_spark.review.ranking import Ranking, columns_of, post_ids
from ssmil_spark.review.verdicts import SAID, utc_text
from ssmil_spark.text.mentions import TermList
from ssmil_spark.users.blocks import DAYS, TYPES
from ssmil_spark.users.lookup import UserLookup
from ssmil_spark.users.ordering import sorted_by

CONFIRMED, DISPUTED = "confirmed", "disputed"
NOT_IN_INPUT = "user not in the input"
_OPTIONAL = ("message_id", "created_at", DAYS)
_TEXTS = pa.list_(pa.string())
_COLUMNS = {
    **{name: TYPES[name] for name in ("user_id", *_OPTIONAL, "text")},
    **dict.fromkeys(["symptoms", "watch_terms"], _TEXTS),
    **dict.fromkeys(["note", "model", "evidence"], pa.string()),
    "other_posts": _TEXTS,
    **dict.fromkeys(["status", "verdicts", "whose", "serious"], pa.string()),
}


def case_list(posts: UserRows, log: VerdictLog, terms: tuple[TermList, TermList]) -> pa.Table:
    """Oldest first. `evidence` says how a row's post was chosen."""
    advance("finding the confirmed users")
    listed = {user: own for user, own in log.users.items() if own.confirming or own.disputed}
    named = {user: [one.message_id for one in _in_favour(own)] for user, own in listed.items()}
    blocks = posts.map(
        partial(_cases_in, UserLookup.of(listed), named, Ranking(None, *terms), posts.engine.zone)
    )
    found = {case["user_id"]: case for cases, _ in blocks for case in cases}
    if listed and not found:
        theirs = min(user for _, user in blocks)
        raise no_match_error("the confirmed verdicts", "user", pa.array(listed), theirs)
    rows = [
        _what_reviewers_said(standing)
        | found.get(user, {"user_id": user, "evidence": NOT_IN_INPUT})
        for user, standing in listed.items()
    ]
    lacking = set(_OPTIONAL) - set(posts.schema.names)
    schema = pa.schema({name: kind for name, kind in _COLUMNS.items() if name not in lacking})
    order = [name for name in ("created_at", "user_id") if name not in lacking]
    return sorted_by(pa.Table.from_pylist(rows, schema), [(name, "ascending") for name in order])


def _in_favour(standing: Standing) -> list[Decision]:
    return standing.confirming or [verdict for verdict in standing.disputed if verdict.label]


def _what_reviewers_said(standing: Standing) -> dict[str, str | None]:
    def signed(decision: Decision, text: str) -> str:
        return f"{decision.reviewer}: {text}" if decision.reviewer else text

    def distinct(name: str) -> str:
        remarks = [own for own in standing.last_words if own.is_remark]
        given = (getattr(own, name) for own in _in_favour(standing) + standing.disputed + remarks)
        return ", ".join(dict.fromkeys(filter(None, given)))

    notes, alone = standing.notes, len(standing.history) == 1
    said = {
        "status": CONFIRMED if standing.confirming else DISPUTED,
        "note": "\n".join(own.note if alone else signed(own, own.note) for own in notes),
        "verdicts": "\n".join(
            signed(own, f"{SAID[own.label]} {utc_text(own.time)}".strip())
            for own in standing.verdicts
        ),
        "model": _in_favour(standing)[0].model,
        **{name: distinct(name) for name in ("whose", "serious")},
    }
    return {name: text or None for name, text in said.items()}


def _cases_in(
    listed: UserLookup, named: dict[str, list[str]], ranking: Ranking, zone: Zone, block: pa.Table
) -> tuple[list[dict[str, Any]], str]:
    """The block's cases, and one of its users as an example."""
    example = pc.min(block["user_id"]).as_py()
    if not (block := listed.rows_in(block)):
        return [], example
    ranked = ranking.of(block)
    posts, users = ranked.posts, ranked.users
    pairs = zip(posts["user_id"].to_pylist(), post_ids(posts).to_pylist(), strict=True)
    judged = np.array([post in named[user] for user, post in pairs])
    mentioning = ranked.symptoms.counts + ranked.watch.counts + judged > 0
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
