"""The audit's draw: users taken at random within bands of the score."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import logit

from ssmil_spark.core.arrays import Floats, Ints, Mask, Runs
from ssmil_spark.core.hashing import xxhash64
from ssmil_spark.io.audits import stratum_name
from ssmil_spark.review.ranking import Ranked

# The lower ends of the bands, from the top: in log odds above the threshold, and in symptom groups.
# The first two bands are the flagged users.
_BY_MODEL, _BY_SYMPTOMS, _FLAGGED_BANDS = (1.5, 0, -1, -2.5), (2, 1, 1e-9), 2
_BANDS = len(_BY_MODEL) + 1
# Rough shares of positives with no model. They only spread the effort, and no estimate uses them.
_GUESSES = np.array([0.5, 0.3, 0.05, 0.02])
_NEAR_CERTAIN = 1 - 1e-12


@dataclass(frozen=True)
class Draw:
    """The users with the least hashes in each band, so the draws of several blocks make one."""

    users: pa.Table  # user_id, band and hash
    sizes: Ints  # of the bands
    positives: Floats  # as many as each band is thought to hold

    @classmethod
    def of(cls, ranked: Ranked, eligible: Mask, salt: str, count: int) -> Draw:
        bands, chances = _bands(ranked)
        bands, chances = bands[eligible], chances[eligible]
        # With their last post in the hash, each week draws other users.
        hashes = xxhash64(
            pa.repeat(salt, len(ranked.users)), ranked.user_ids, pa.array(ranked.last_times)
        )
        users = {
            "user_id": ranked.user_ids.filter(eligible),
            "band": bands,
            "hash": hashes[eligible],
        }
        sizes = np.bincount(bands, minlength=_BANDS)
        return cls(_least(pa.table(users), count), sizes, np.bincount(bands, chances, _BANDS))

    @classmethod
    def among(cls, draws: list[Draw], count: int) -> Draw:
        users = _least(pa.concat_tables(draw.users for draw in draws), count)
        sizes, positives = (
            np.sum([getattr(draw, name) for draw in draws], axis=0)
            for name in ("sizes", "positives")
        )
        return cls(users, sizes, positives)

    def in_order(self, count: int) -> list[dict[str, Any]]:
        """Such that a reviewer may stop anywhere. Each band has one of the first places, and then
        its turns in proportion to the root of its positives, as Sainte-Laguë gives out seats."""
        bands, used = self.users["band"].to_numpy(), np.flatnonzero(self.sizes).tolist()
        turns = Runs.of(bands).places
        due = np.where(turns, turns + 0.5, 0) / np.sqrt(self.positives[bands].round(6) + 1)
        chosen = self.users.take(np.argsort(due, kind="stable")[:count]).to_pylist()
        return [
            {
                "user_id": user["user_id"],
                "stratum": stratum_name(
                    user["band"] < _FLAGGED_BANDS, used.index(user["band"]) + 1, len(used)
                ),
                "stratum_size": int(self.sizes[user["band"]]),
                "audit_place": place,
            }
            for place, user in enumerate(chosen, 1)
        ]


def _bands(ranked: Ranked) -> tuple[Ints, Floats]:
    """Each user's band, and their chance of being positive."""
    if ranked.scorer is None:
        bands = np.digitize(ranked.user_verdicts["score"], _BY_SYMPTOMS)
        return bands, _GUESSES[bands]
    chances = ranked.user_verdicts["probability"]
    own, cut = (
        logit(np.clip(share, 1 - _NEAR_CERTAIN, _NEAR_CERTAIN))
        for share in (chances, ranked.scorer.threshold)
    )
    bands = np.digitize(own - cut, _BY_MODEL)
    return np.where(ranked.flagged, bands, np.maximum(bands, _FLAGGED_BANDS)), chances


def _least(users: pa.Table, count: int) -> pa.Table:
    order = np.lexsort((users["hash"].to_numpy(), bands := users["band"].to_numpy()))
    return users.take(order[Runs.of(bands[order]).places < count])
