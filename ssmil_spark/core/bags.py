"""A block of users with all their messages."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ssmil_spark.core.arrays import Floats, Hashes, Ints, Mask, Runs, mix
from ssmil_spark.core.features import Features

NEGATIVE, POSITIVE, UNLABELLED = 0, 1, 2
DRAW_BITS = 14
# The default model's statistics count no more of one user's messages, so that a bot cannot lead.
MOST_COUNTED = 100
LONGEST_COUNTED = 255  # messages, where timelines are compared by length
_ENTRIES_PER_COLUMN = 16
_ENTRIES_WORTH_A_BLOCK = 1 << 20
_HEAVIEST = 3.0


@dataclass(frozen=True)
class Bags:
    features: Features  # a row per message, each user's rows together
    users: Runs
    labels: NDArray[np.int8]  # per user: NEGATIVE, POSITIVE or UNLABELLED
    keys: Hashes  # per user: a hash of the id, from which folds and samples are drawn
    stands_for: Floats | None = None  # per user: how many users, where an audit tells

    @property
    def labelled(self) -> bool:
        """Meaningful for the blocks that `by_labelling` gives."""
        return bool(self.labels[0] != UNLABELLED)

    def draws(self, seed: int) -> Ints:
        """A random number of DRAW_BITS for each user, the same on any worker."""
        salt = mix(np.array([seed + 1]).astype(np.uint64))
        return (mix(self.keys ^ salt) >> np.uint64(64 - DRAW_BITS)).astype(int)

    def sampled(self, share: float, salt: int = 0) -> Mask:
        """This share of the users, the same on any worker. Each salt gives another sample."""
        draws = mix(~self.keys + np.uint64(salt)) >> np.uint64(11)
        return np.asarray(draws < share * 2.0**53)

    @cached_property
    def counted(self) -> Mask:
        """Each user's first MOST_COUNTED messages."""
        return self.users.places < MOST_COUNTED

    @property
    def population_weights(self) -> Floats:
        """Each user counts at least for themselves."""
        return (
            np.ones(len(self.users)) if self.stands_for is None else np.maximum(self.stands_for, 1)
        )

    @cached_property
    def loss_weights(self) -> Floats:
        """Before scaling. They are bounded, or a few users would decide the fit."""
        return np.minimum(self.population_weights, _HEAVIEST)

    def select(self, chosen: Mask) -> Bags:
        if chosen.all():
            return self
        rows = np.flatnonzero(self.users.spread(chosen))
        return Bags(
            self.features.map(lambda part: part[rows]),
            Runs(self.users.sizes[chosen]),
            self.labels[chosen],
            self.keys[chosen],
            None if self.stands_for is None else self.stands_for[chosen],
        )

    def by_labelling(self) -> list[Bags]:
        """Labelled and unlabelled users apart, so that a pass with ν = 0 skips the latter."""
        unlabelled = self.labels == UNLABELLED
        return [self.select(kind) for kind in (~unlabelled, unlabelled) if kind.any()]


def coalesced(blocks: Iterable[Bags]) -> Iterator[Bags]:
    """Small blocks of one kind joined, since a pass pays for a full-width vector in each."""
    pending: dict[bool, list[Bags]] = {True: [], False: []}
    for bags in blocks:
        enough = min(_ENTRIES_PER_COLUMN * bags.features.width, _ENTRIES_WORTH_A_BLOCK)
        if bags.features.entries >= enough:
            yield bags
            continue
        (own := pending[bags.labelled]).append(bags)
        if sum(one.features.entries for one in own) >= enough:
            yield _joined(own)
            own.clear()
    yield from (_joined(own) for own in pending.values() if own)


def _joined(blocks: list[Bags]) -> Bags:
    if len(blocks) == 1:
        return blocks[0]
    weights = [bags.stands_for for bags in blocks if bags.stands_for is not None]
    return Bags(
        Features.stacked([bags.features for bags in blocks]),
        Runs(np.concatenate([bags.users.sizes for bags in blocks])),
        np.concatenate([bags.labels for bags in blocks]),
        np.concatenate([bags.keys for bags in blocks]),
        np.concatenate(weights) if weights else None,
    )
