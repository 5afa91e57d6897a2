"""The audits in a verdict log, and how many users each labelled one stands for."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from ssmil_spark.core.arrays import Floats
from ssmil_spark.core.estimates import Estimate, Outcomes
from ssmil_spark.io.decisions import Decision, VerdictLog

AUDIT = "audit"
LEAST_VERDICTS = 10
_SKIPPED = 0.1  # the most of an audit, since some users cannot be judged
_MANY_PICKED = 0.1  # of the labelled users
_STRATUM = re.compile(r"(flagged|unflagged) \d+ of (\d+)")


def stratum_name(flagged: bool, number: int, strata: int) -> str:
    return f"{'flagged' if flagged else 'unflagged'} {number} of {strata}"


@dataclass(frozen=True)
class Audit:
    """A random draw from the users that waited for a verdict on one page."""

    members: list[Decision]
    began: int  # when the page got its first verdict

    @property
    def weights(self) -> Floats:
        """The users of each member's stratum, over its members."""
        drawn = Counter(own.stratum for own in self.members)
        return np.array([(own.stratum_size or 1) / drawn[own.stratum] for own in self.members])

    @property
    def users(self) -> int:
        return round(self.weights.sum())

    @property
    def estimate(self) -> Estimate:
        flagged = np.array([own.stratum.startswith("flagged") for own in self.members])
        labels = np.array([own.label for own in self.members])
        return Outcomes.of(flagged, labels, self.weights).estimate()

    def summary(self) -> dict[str, Any]:
        about = {"model": self.members[0].model, "date": str(np.datetime64(self.began, "us"))[:10]}
        return about | {"users": self.users} | asdict(self.estimate)


def audits_in(log: VerdictLog) -> list[Audit]:
    """Those with enough verdicts to speak for all of their strata, oldest first."""
    pages = defaultdict(list)
    for standing in log.users.values():
        for row in standing.decisions:
            if row.page and row.time is not None:
                pages[row.page].append(row)
    audits = [
        Audit(members, min(row.time or 0 for row in rows))
        for rows in pages.values()
        if (members := _members(rows, log))
    ]
    return sorted(audits, key=lambda audit: audit.began)


def left_out_of_audits(log: VerdictLog, audits: Sequence[Audit]) -> int:
    """The undisputed users who were marked on an Audit tab, and are in no estimate."""
    members = {member.user_id for audit in audits for member in audit.members}
    return sum(
        user not in members and not own.disputed and any(one.draw == AUDIT for one in own.verdicts)
        for user, own in log.users.items()
    )


def _members(rows: Sequence[Decision], log: VerdictLog) -> list[Decision]:
    """As far as a reviewer went down the audit and skipped few. Further on, only those who caught
    the eye or are high in the queue have a verdict, and they are no random draw."""
    drawn = [row for row in rows if row.audit_place and _STRATUM.fullmatch(row.stratum)]
    labels = {row.audit_place or 0: (row, _labels_on(row, log)) for row in drawn}
    places = sorted(place for place, (_, given) in labels.items() if given)
    on_the_tab = {row.audit_place for row in drawn if row.draw == AUDIT}
    reached = max(
        (
            place
            for marked, place in enumerate(places, 1)
            if place in on_the_tab and place - marked <= _SKIPPED * place
        ),
        default=0,
    )
    end = next(place for place in count(reached + 1) if place not in places)
    members = [
        replace(row, label=min(given))
        for row, given in (labels[place] for place in places if place < end)
        if len(given) == 1
    ]
    sizes = {own.stratum: own.stratum_size or 1 for own in members}
    whole = all(name.endswith(f" of {len(sizes)}") for name in sizes)
    return members if whole and len(members) >= min(LEAST_VERDICTS, sum(sizes.values())) else []


def _labels_on(row: Decision, log: VerdictLog) -> set[float]:
    """Those that now stand on the posts of a row, wherever they were given."""
    verdicts = log.users[row.user_id].verdicts
    return {own.label or 0.0 for own in verdicts if own.concerns_the_posts_of(row)}


def survey_weights(log: VerdictLog, labelled: Sequence[str]) -> Floats | None:
    """How many users of the input each of these stands for, if the log tells.

    An audit speaks for those who waited on its page, and users labelled before it speak for
    themselves. Whoever else its page or a later one picked is spoken for already, and gets 0.
    Several audits count in proportion to their verdicts. With none, and with many users picked
    from a page's lists, nobody stands for anyone.
    """
    if not (audits := audits_in(log)):
        picked = sum(any(own.draw for own in user.verdicts) for user in log.users.values())
        return np.zeros(len(labelled)) if picked >= _MANY_PICKED * len(labelled) else None
    places = {user: place for place, user in enumerate(labelled)}
    since = np.array([_labelled_since(log, user) for user in labelled])
    weights, verdicts = np.zeros(len(labelled)), sum(len(audit.members) for audit in audits)
    for audit in audits:
        before = since < audit.began
        # A page for another week, or one made without their verdicts, left out fewer of them.
        own = before * min(1.0, (audit.members[0].users_outside or 0) / max(int(before.sum()), 1))
        for member, weight in zip(audit.members, audit.weights, strict=True):
            if member.user_id in places:
                own[places[member.user_id]] = weight
        weights += own * len(audit.members) / verdicts
    return weights


def _labelled_since(log: VerdictLog, user: str) -> float:
    rows = log.users[user].decisions if user in log.users else []
    return min((own.time or -math.inf for own in rows if own.label is not None), default=-math.inf)
