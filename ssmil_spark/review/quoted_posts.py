"""What the cards show of listed users. Posts are cut down where they are: each may be huge."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Ints, Mask, Runs
from ssmil_spark.io.zones import Zone
from ssmil_spark.review.quoting import quote
from ssmil_spark.review.ranking import NO_TIME, Ranked, columns_of, post_ids, post_keys
from ssmil_spark.review.verdicts import COVERED, stretch_columns
from ssmil_spark.text.masks import mask_addresses
from ssmil_spark.text.mentions import TIERS, Mentions
from ssmil_spark.users.blocks import DAYS, as_mask, column

_BEST_POSTS = 4
_WATCHED_POSTS = 3  # beside those, so that no verdict is given without seeing them
_MOST_KEYWORDS = 6
_WEAKEST_KEYWORD = 0.2  # of the strongest one's contribution


@dataclass(frozen=True)
class Quoting:
    leading: Collection[int]  # the keys of posts that lead a card
    judged: Collection[str]  # the ids of posts that a verdict names
    masked: bool
    zone: Zone


def describe_users(ranked: Ranked, quoting: Quoting) -> list[dict[str, Any]]:
    """Under their real ids."""
    users, rows = ranked.users, _shown_rows(ranked, quoting)
    times = ranked.posts["created_at"].cast(pa.int64()).fill_null(~NO_TIME).to_numpy()
    firsts, lasts = np.minimum.reduceat(times, users.starts).tolist(), ranked.last_times.tolist()
    numbers = {"probability": ranked.user_verdicts["probability"], "label": ranked.labels}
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
            "stretch": stretch_columns(None, None, True)
            if lasts[user] == NO_TIME
            else stretch_columns(firsts[user], lasts[user], False),
            "posts": [],
        }
        for user, user_id in enumerate(ranked.user_ids.to_pylist())
    ]
    for user, post in zip(users.owners(rows), _describe_posts(ranked, rows, quoting), strict=True):
        described[user]["posts"].append(post)
    return described


def _shown_rows(ranked: Ranked, quoting: Quoting) -> Ints:
    users, order = ranked.users, ranked.order
    tiers = ranked.watch.best_tiers[order]
    watched = np.flatnonzero(tiers < len(TIERS))
    # Of each user's watched posts, their own reports are shown first.
    watched = watched[np.lexsort((tiers[watched], users.owners(watched)))]
    shown = (users.places < _BEST_POSTS) | _named(ranked.posts, quoting)[order]
    shown[watched] |= Runs.of(users.owners(watched)).places < _WATCHED_POSTS
    # Each group in a card's heading has a post to show for it.
    felt = np.flatnonzero(ranked.telling[order])
    for found, places in ((ranked.symptoms, felt), (ranked.watch, watched)):
        places = places[np.argsort(~shown[places], kind="stable")]
        posts, groups = found.affirmed.by_group()[order[places]].nonzero()
        pairs = users.owners(places[posts]) * len(found.of.groups) + groups
        shown[places[posts[np.unique(pairs, return_index=True)[1]]]] = True
    return order[shown]


def _named(posts: pa.Table, quoting: Quoting) -> Mask:
    if as_mask(posts[COVERED]).any():
        return as_mask(pc.is_in(post_ids(posts), pa.array(quoting.judged, pa.string())))
    return np.isin(post_keys(posts), list(quoting.leading))


def _describe_posts(ranked: Ranked, rows: Ints, quoting: Quoting) -> list[dict[str, Any]]:
    posts = ranked.posts.take(rows)
    written, keywords = posts["text"].to_pylist(), _strongest_keywords(ranked, rows)
    texts = mask_addresses(column(posts, "text")).to_pylist() if quoting.masked else written
    names = [[keyword for keyword, *_ in strongest] for strongest in keywords]
    negation = ranked.scorer.negation if ranked.scorer else None
    quotes = quote(texts, names, negation, ranked.symptoms.of, ranked.watch.of)
    dates = quoting.zone.clock_times(posts["created_at"]).cast(pa.date32()).cast(pa.string())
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
            "groups": quoted.groups,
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
