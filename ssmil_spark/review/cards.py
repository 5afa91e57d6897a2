"""The listed users as the page holds them. Every id passes through here."""

from dataclasses import dataclass
from typing import Any

from ssmil_spark.io.decisions import Decision, Standing, VerdictLog
from ssmil_spark.io.pseudonyms import Pseudonyms, short_name
from ssmil_spark.review.lists import Entry
from ssmil_spark.review.masking import without_phone_numbers
from ssmil_spark.review.verdicts import as_row, stretch_columns
from ssmil_spark.text.phones import mask

type Described = dict[str, Any]  # a user or a post, from `describe_users`
_OF_A_USER = ("probability", "flagged", "symptoms", "watch", "n_posts", "stretch", "label")
_OF_A_POST = ("date", "days", "pieces", "groups", "keywords", "watch")


@dataclass(frozen=True)
class Cards:
    pseudonyms: Pseudonyms
    show_ids: bool
    log: VerdictLog

    def of(self, lists: dict[str, list[Entry]], users: list[Described]) -> dict[str, Any]:
        """The lists, and the cards that they name. A disputed user's card has the judged posts,
        and any other the posts that wait. Users with none of those here are left off."""
        waiting, judged = (
            {user["user_id"]: user for user in users if user["covered"] == covered}
            for covered in (False, True)
        )
        cards: dict[str, Any] = {}
        shown: dict[str, list[Entry]] = {name: [] for name in lists}
        for name, entries in lists.items():
            described = judged if name == "disputed" else waiting
            for entry in (entry for entry in entries if entry["user_id"] in described):
                user = described[user_id := entry["user_id"]]
                key = self.pseudonyms.hide(user_id) + " disputed" * user["covered"]
                if key not in cards:
                    cards[key] = self._card(user, judged.get(user_id))
                shown[name].append({"user": key} | _without_ids(entry, user))
        return shown | {"users": dict(sorted(cards.items()))}

    def _card(self, user: Described, judged: Described | None) -> dict[str, Any]:
        card = self._names(user["user_id"], user["user_id"])
        card |= {name: user[name] for name in _OF_A_USER}
        posts = user["posts"]
        if standing := self.log.users.get(user["user_id"]):
            card["history"] = self._history(standing)
            if user["covered"]:
                last = standing.disputed[-1]
                card["stretch"] = _spanning(
                    [own for own in standing.disputed if own.concerns_the_posts_of(last)]
                )
                posts = sorted(posts, key=lambda post: post["post_id"] != last.message_id)
            elif judged and standing.confirming:
                named = {verdict.message_id for verdict in standing.confirming}
                confirmed = [post for post in judged["posts"] if post["post_id"] in named]
                card["confirmed"] = list(map(self._post, confirmed or judged["posts"][:1]))
        return card | {"posts": list(map(self._post, posts))}

    def _history(self, standing: Standing) -> list[dict[str, Any]]:
        rows = list(map(as_row, standing.history))
        free = () if self.show_ids else ("note", "whose", "serious")
        return [row | {name: mask(row[name]) for name in free} for row in rows]

    def _post(self, post: Described) -> dict[str, Any]:
        post = post if self.show_ids else without_phone_numbers(post)
        names = self._names(post["post_id"], post["message_id"])
        return names | {name: post[name] for name in _OF_A_POST}

    def _names(self, key: str, shown: str | None) -> dict[str, Any]:
        """The browser stores marks under pseudonyms, even for a page that shows ids."""
        pseudonym = self.pseudonyms.hide(key)
        if self.show_ids:
            return {"pseudonym": pseudonym, "id": key, "name": shown}
        return {"pseudonym": pseudonym, "name": shown and short_name(pseudonym)}


def _spanning(verdicts: list[Decision]) -> dict[str, str]:
    """The stretch on which a reviewer's new verdict replaces theirs among these."""
    starts = [own.start for own in verdicts if own.start is not None]
    ends = [own.end for own in verdicts if own.end is not None]
    undated = all(own.undated for own in verdicts)
    return stretch_columns(min(starts, default=None), max(ends, default=None), undated)


def _without_ids(entry: Entry, user: Described) -> Entry:
    shown = {name: value for name, value in entry.items() if name not in ("user_id", "post_key")}
    if "post_key" in entry:
        shown["post"] = [post["post_key"] for post in user["posts"]].index(entry["post_key"])
    return shown
