"""The audits in a verdict log, and how many users each labelled one stands for."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import count
from typing import Any

import numpy as np

from ssmil_spark.core.arrays import Floats
from ssmil_spark.core.estimates import Estimate, Outcomes
from ssmil_spark.io.decisions import Decision, VerdictLog

AUDIT = "audit"
LEAST_VERDICTS = 10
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
        for verdict in standing.verdicts:
            if verdict.page and verdict.time is not None:
                pages[verdict.page].append((verdict, verdict in standing.disputed))
    audits = []
    for verdicts in pages.values():
        if members := _members([own for own, disputed in verdicts if not disputed]):
            audits.append(Audit(members, min(own.time or 0 for own, _ in verdicts)))
    return sorted(audits, key=lambda audit: audit.began)


def _members(verdicts: Sequence[Decision]) -> list[Decision]:
    """As far as a reviewer went down the audit. Further on, only those who are also high in the
    queue have a verdict, and they are no random draw."""
    drawn = [own for own in verdicts if own.audit_place and _STRATUM.fullmatch(own.stratum)]
    by_place = {own.audit_place or 0: own for own in drawn}
    reached = max((own.audit_place or 0 for own in drawn if own.draw == AUDIT), default=0)
    end = next(place for place in count(reached + 1) if place not in by_place)
    members = [by_place[place] for place in sorted(by_place) if place < end]
    sizes = {own.stratum: own.stratum_size or 1 for own in members}
    whole = all(name.endswith(f" of {len(sizes)}") for name in sizes)
    return members if whole and len(members) >= min(LEAST_VERDICTS, sum(sizes.values())) else []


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
    verdicts = log.users[user].verdicts if user in log.users else []
    return min((own.time or -math.inf for own in verdicts), default=-math.inf)
