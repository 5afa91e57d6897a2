"""The listed users as the page holds them. Every id passes through here."""

from dataclasses import dataclass
from typing import Any

from ssmil_spark.io.pseudonyms import Pseudonyms, short_name
from ssmil_spark.review.lists import Lists
from ssmil_spark.review.masking import without_phone_numbers


@dataclass(frozen=True)
class Cards:
    pseudonyms: Pseudonyms
    show_ids: bool

    def of(self, lists: Lists, users: list[dict[str, Any]]) -> dict[str, Any]:
        """The three lists, and the users that they name, from `describe_users`."""
        hide = self.pseudonyms.hide
        posts = {user["user_id"]: [post["post_key"] for post in user["posts"]] for user in users}
        watch = [
            {
                "user": hide(hit["user_id"]),
                "post": posts[hit["user_id"]].index(hit["post_key"]),
                **{name: hit[name] for name in ("copies", "authors", "tier")},
            }
            for hit in lists.watch
        ]
        return {
            "users": dict(sorted((card["pseudonym"], card) for card in map(self._card, users))),
            "queue": [{"user": hide(user)} for user in lists.queue],
            "teach": [{"user": hide(user)} for user in lists.teach],
            "watch": watch,
            "waiting": lists.waiting,
            "watch_total": lists.watch_total,
        }

    def _card(self, user: dict[str, Any]) -> dict[str, Any]:
        given = user["posts"] if self.show_ids else map(without_phone_numbers, user["posts"])
        posts = [
            self._names(post["post_id"], post["message_id"])
            | {name: post[name] for name in ("date", "days", "pieces", "keywords", "watch")}
            for post in given
        ]
        shown = (
            "probability",
            "flagged",
            "symptoms",
            "watch",
            "n_posts",
            "until",
            "label",
            "verdict",
        )
        names = self._names(user["user_id"], user["user_id"])
        return names | {name: user[name] for name in shown} | {"posts": posts}

    def _names(self, key: str, shown: str | None) -> dict[str, Any]:
        """The browser stores marks under pseudonyms, even for a page that shows ids."""
        pseudonym = self.pseudonyms.hide(key)
        if self.show_ids:
            return {"pseudonym": pseudonym, "id": key, "name": shown}
        return {"pseudonym": pseudonym, "name": shown and short_name(pseudonym)}
