"""Everything that a page shows, as one JSON object."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from ssmil_spark.engine.rows import UserRows
from ssmil_spark.errors import InputError
from ssmil_spark.io.audits import LEAST_VERDICTS, audits_in
from ssmil_spark.io.decisions import VerdictLog
from ssmil_spark.io.rules import Window
from ssmil_spark.model.expectation import on_scored_users
from ssmil_spark.model.prediction import scorer_for
from ssmil_spark.model.trained import TrainedModel
from ssmil_spark.progress import advance
from ssmil_spark.review.aggregates import overview
from ssmil_spark.review.cards import Cards
from ssmil_spark.review.lists import LISTS, Candidates, Entry, Listing
from ssmil_spark.review.model_card import model_card
from ssmil_spark.review.near_misses import near_misses, worded_posts
from ssmil_spark.review.quoted_posts import Quoting
from ssmil_spark.review.ranking import Ranking
from ssmil_spark.review.survey import SKETCH_SIZE, Survey, describe, survey
from ssmil_spark.review.verdicts import utc_text
from ssmil_spark.text.mentions import TermList
from ssmil_spark.text.phones import mask
from ssmil_spark.users.lookup import UserLookup

_NO_MODEL = "symptom list"


def page_content(
    posts: UserRows,
    model: TrainedModel | None,
    terms: tuple[TermList, TermList],
    cards: Cards | None,
    *,
    title: str,
    top: int,
    window: tuple[str | None, str | None],
) -> dict[str, Any]:
    """`posts` have the rule `Cover`. With no `cards`, the page has aggregates only."""
    if model is None and "text" not in posts.schema.names:
        raise InputError("the input has no text to look for symptoms in: give `model`")
    posts, scorer = scorer_for(posts, model) if model else (posts, None)
    ranking, masked = Ranking(scorer, *terms), cards is None or not cards.show_ids
    listing, zone = Listing(top, model.uid if model else _NO_MODEL), posts.engine.zone
    advance("scoring messages")
    surveys = posts.map(partial(survey, ranking, listing if cards else None, zone))
    counts = overview((own.counts for own in surveys), Window.between(*window, zone), zone)
    profiles, totals = [own.profile for own in surveys if own.profile], counts["totals"]
    return {
        "title": mask(title) if masked else title,
        "made": utc_text(time.time_ns() // 10**6 * 1000),
        "masked": masked,
        "window": window,
        "left_out": posts.ledger.left_out,
        # Notes quote paths and cells, which no pattern could be trusted to mask.
        "notes": [] if masked else posts.ledger.notes,
        "notes_withheld": len(posts.ledger.notes) if masked else 0,
        "model": model
        and model_card(model, on_scored_users(model, profiles, totals["flagged"]), masked),
        "overview": counts,
        "review": cards
        and _Review(posts, ranking, listing, cards).of(surveys, title, totals["users"]),
    }


@dataclass(frozen=True)
class _Review:
    posts: UserRows
    ranking: Ranking
    listing: Listing
    cards: Cards

    def of(self, surveys: Sequence[Survey], title: str, users: int) -> dict[str, Any]:
        blocks, log = [own.candidates for own in surveys if own.candidates], self.cards.log
        best = Candidates.among(blocks, self.listing) if blocks else None
        lists = {name: list[Entry]() for name in LISTS} | (best.lists(self.listing) if best else {})
        lists |= {"disputed": _entries(log.disputed), "notes": _entries(log.only_noted)}
        if self.ranking.scorer is None and lists["teach"]:
            advance("looking for near misses")
            worded = self._theirs(lists["queue"], lists["teach"]).map(
                partial(worded_posts, self.ranking)
            )
            lists["teach"] = near_misses(pa.concat_tables(worded), self.listing.short)
        lists = {name: entries[: self.listing.top] for name, entries in lists.items()}
        drawn = self.listing.model, lists["audit"][:1], best and best.audit.sizes.tolist()
        digest = self.cards.pseudonyms.digest
        hashes = sorted(int(one) for own in surveys if own.sketch is not None for one in own.sketch)
        return (
            self.cards.of(lists, self._described(lists))
            | {
                "waiting": best.waiting if best else 0,
                "watch_total": len(best.watch) if best else 0,
                "sketch": [digest(f"{value} {title}") for value in hashes[:SKETCH_SIZE]],
                "model": self.listing.model,
                # By its first part, a page knows a verdict of its own study.
                "page": f"{digest(title)}-{digest(repr(drawn))}",
                "users_outside": users - int(best.audit.sizes.sum()) if best else users,
            }
            | _about_the_verdicts(log)
        )

    def _described(self, lists: dict[str, list[Entry]]) -> list[dict[str, Any]]:
        advance("quoting the listed users")
        entries, log = [entry for own in lists.values() for entry in own], self.cards.log
        standings = [log.users[own["user_id"]] for own in entries if own["user_id"] in log.users]
        quoting = Quoting(
            {entry["post_key"] for entry in entries if "post_key" in entry},
            sorted({verdict.message_id for own in standings for verdict in own.verdicts}),
            not self.cards.show_ids,
            self.posts.engine.zone,
        )
        blocks = self._theirs(entries).map(partial(describe, self.ranking, quoting))
        return [user for users in blocks for user in users]

    def _theirs(self, *lists: list[Entry]) -> UserRows:
        users = {entry["user_id"] for entries in lists for entry in entries}
        return self.posts.of_users(UserLookup.of(users))


def _entries(users: Iterable[str]) -> list[Entry]:
    return [{"user_id": user} for user in users]


def _about_the_verdicts(log: VerdictLog) -> dict[str, Any]:
    return {
        "disputed_total": len(log.disputed),
        "notes_total": len(log.only_noted),
        "agreement": log.agreement and str(log.agreement),
        "audits": [audit.summary() for audit in audits_in(log)],
        "least_audited": LEAST_VERDICTS,
    }
