"""Which posts have a verdict already, and what a card says of the verdicts on its user."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ssmil_spark.io.decisions import UNDATED, Decision, VerdictLog
from ssmil_spark.io.rules import Rule
from ssmil_spark.users.stretches import Stretches

REVIEWED, COVERED = "_reviewed", "_covered"
SAID = {1.0: "yes", 0.0: "no", None: ""}


@dataclass(frozen=True)
class Cover(Rule):
    """Adds whether the post's user is REVIEWED, and whether a verdict has COVERED the post."""

    judged: Stretches

    @classmethod
    def by(cls, log: VerdictLog) -> Cover:
        verdicts = (verdict for standing in log.users.values() for verdict in standing.verdicts)
        return cls(Stretches([(verdict.user_id, *verdict.bounds) for verdict in verdicts]))

    def apply(self, block: pa.Table, counts: Counter[str]) -> pa.Table:
        block = block.append_column(REVIEWED, pa.array(self.judged.have_users(block)))
        return block.append_column(COVERED, pa.array(self.judged.hold(block)))


def as_row(decision: Decision) -> dict[str, Any]:
    """With the names and spellings of a verdict file, and no ids."""
    return {
        **{name: getattr(decision, name) for name in ("reviewer", "note", "whose", "serious")},
        "label": SAID[decision.label],
        "decided_at": utc_text(decision.time),
        **stretch_columns(decision.start, decision.end, decision.undated),
    }


def stretch_columns(start: int | None, end: int | None, undated: bool) -> dict[str, str]:
    return {
        "reviewed_from": UNDATED if undated else utc_text(start),
        "reviewed_until": utc_text(end),
    }


def utc_text(microseconds: int | None) -> str:
    """A spelling that a spreadsheet leaves alone."""
    if microseconds is None:
        return ""
    return f"{np.datetime64(microseconds, 'us')}Z".replace(".000000Z", "Z")
