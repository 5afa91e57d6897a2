"""What the cards show of listed users. Posts are cut down where they are: each may be huge."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ssmil_spark.core.arrays import Ints, Runs
from ssmil_spark.io.zones import Zone
from ssmil_spark.review.quoting import quote
from ssmil_spark.review.ranking import Ranked, columns_of, post_ids, post_keys
from ssmil_spark.review.verdicts import VERDICT
from ssmil_spark.text.masks import mask_addresses
from ssmil_spark.text.mentions import TIERS, Mentions
from ssmil_spark.users.blocks import DAYS, column

_BEST_POSTS = 4
_WATCHED_POSTS = 3  # beside those, so that no verdict is given without seeing them
_MOST_KEYWORDS = 6
_WEAKEST_KEYWORD = 0.2  # of the strongest one's contribution
_NO_TIME = np.iinfo(np.int64).min


def describe_users(
    ranked: Ranked, watch_hits: Collection[int], masked: bool, zone: Zone
) -> list[dict[str, Any]]:
    """Under their real ids. `watch_hits` are the keys of posts that must be among those shown."""
    users, rows = ranked.users, _shown_rows(ranked, watch_hits)
    times = ranked.posts["created_at"].cast(pa.int64()).fill_null(_NO_TIME).to_numpy()
    last_posts, ids = (
        np.maximum.reduceat(times, users.starts),
        ranked.posts["user_id"].take(users.starts),
    )
    numbers = {
        "probability": ranked.user_verdicts["probability"],
        "label": ranked.highest("label"),
        "verdict": ranked.highest(VERDICT),
    }
    flagged, symptoms = ranked.flagged, ranked.symptoms.of.groups
    watched = replace(found := ranked.watch.affirmed, posts=users.owners(found.posts))
    described: list[dict[str, Any]] = [
        {
            "user_id": user_id,
            **{
                name: None if np.isnan(own[user]) else float(own[user])
                for name, own in numbers.items()
            },
            "flagged": bool(flagged[user]),
            "symptoms": [symptoms[group] for group in columns_of(ranked.user_symptoms, user)],
            "watch": _watch_chips(watched.in_post(user)),
            "n_posts": int(users.sizes[user]),
            "until": None
            if last_posts[user] == _NO_TIME
            else utc_text(np.datetime64(int(last_posts[user]), "us")),
            "posts": [],
        }
        for user, user_id in enumerate(ids.to_pylist())
    ]
    for user, post in zip(
        users.owners(rows), _describe_posts(ranked, rows, masked, zone), strict=True
    ):
        described[user]["posts"].append(post)
    return described


def utc_text(moment: np.datetime64) -> str:
    """A spelling that a spreadsheet leaves alone."""
    return f"{moment.astype('datetime64[us]')}Z".replace(".000000Z", "Z")


def _shown_rows(ranked: Ranked, watch_hits: Collection[int]) -> Ints:
    users, order = ranked.users, ranked.order
    tiers = ranked.watch.best_tiers[order]
    watched = np.flatnonzero(tiers < len(TIERS))
    # Of each user's watched posts, their own reports are shown first.
    watched = watched[np.lexsort((tiers[watched], users.owners(watched)))]
    nth_watched = Runs.of(users.owners(watched)).places
    shown = users.places < _BEST_POSTS
    listed = np.isin(post_keys(ranked.posts.take(order[watched])), list(watch_hits))
    shown[watched] |= listed | (nth_watched < _WATCHED_POSTS)
    return order[shown]


def _describe_posts(ranked: Ranked, rows: Ints, masked: bool, zone: Zone) -> list[dict[str, Any]]:
    posts = ranked.posts.take(rows)
    written, keywords = posts["text"].to_pylist(), _strongest_keywords(ranked, rows)
    texts = mask_addresses(column(posts, "text")).to_pylist() if masked else written
    names = [[keyword for keyword, *_ in strongest] for strongest in keywords]
    negation = ranked.scorer.negation if ranked.scorer else None
    quotes = quote(texts, names, negation, ranked.symptoms.of, ranked.watch.of)
    dates = zone.clock_times(posts["created_at"]).cast(pa.date32()).cast(pa.string())
    known = {
        "post_key": post_keys(posts),
        "post_id": post_ids(posts),
        "message_id": posts["message_id"],
    }
    described = pa.table(known | {"date": dates, "days": posts[DAYS]}).to_pylist()
    for at, quoted in enumerate(quotes):
        # A keyword that is no longer in the text was part of something masked.
        intact = texts[at] == written[at]
        described[at] |= {
            "pieces": quoted.pieces,
            "keywords": [
                (word, round(part, 3), is_symptom)
                for word, part, is_symptom in keywords[at]
                if intact or word in quoted.found
            ],
            "watch": _watch_chips(ranked.watch.in_post(rows[at])),
        }
    return list(described)


def _watch_chips(found: Mentions) -> list[tuple[str, str]]:
    """Each group with its weightiest mention, as one of TIERS."""
    tiers = found.tiers
    chips = sorted((int(tiers[found.groups == group].min()), group) for group in set(found.groups))
    return [(found.of.groups[group], TIERS[tier]) for tier, group in chips]


def _strongest_keywords(ranked: Ranked, rows: Ints) -> list[list[tuple[str, float, bool]]]:
    """Each with its contribution, and whether it is a symptom."""
    if ranked.scorer is None or ranked.scored is None:
        return [[] for _ in rows]
    found = pa.table(ranked.scorer.evidence(ranked.scored[rows], ranked.tokens.only(rows)))
    return [
        [
            (
                one["keyword"],
                one["contribution"],
                one["keyword"] in post.get("symptom_keywords", ()),
            )
            for one in post["keywords"][:_MOST_KEYWORDS]
            if one["contribution"] >= _WEAKEST_KEYWORD * post["keywords"][0]["contribution"]
        ]
        for post in found.to_pylist()
    ]
