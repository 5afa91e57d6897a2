"""One worker's users: as they were given, and in the form that a fit works on.

Every reply about them is a sum over users, of a size that does not depend on their number.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ssmil_spark.core.arrays import Floats, Ints, Mask
from ssmil_spark.core.bags import Bags
from ssmil_spark.core.features import Features, Keep, in_memory
from ssmil_spark.core.losses import Terms, pool, unlabelled_terms
from ssmil_spark.solver.splitting import Splitting

# A copy without each fold spares a fifth of every pass, and takes four times the room.
_MOST_ENTRIES_TO_COPY = 1 << 22


@dataclass(frozen=True)
class SparseTheta:
    """θ by its non-zeros, which is how a request carries it."""

    values: Floats
    columns: Ints
    width: int

    @classmethod
    def of(cls, theta: Floats) -> SparseTheta:
        used = np.flatnonzero(theta)
        return cls(theta[used], used, len(theta))

    def dense(self) -> Floats:
        theta = np.zeros(self.width)
        theta[self.columns] = self.values
        return theta


class Block:
    """Bags in their working form, with what one request leaves for the next."""

    def __init__(self, bags: Bags, keep: Keep) -> None:
        self.bags, self._keep = replace(bags, features=bags.features.kept(keep)), keep
        self.folds: Ints | None = None
        self.without_fold: dict[int, Block | None] = {}
        self.pseudo_labelled: Block | None = None
        self.splitting: Splitting | None = None
        self._narrowed: tuple[Ints, Features] | None = None

    def over(self, columns: Ints | None) -> Features:
        """The features of a working set, which ends with the intercept. Passes repeat a set, so
        the latest is kept, and they cost in proportion to its non-zeros."""
        features = self.bags.features
        if columns is None or len(columns) > features.width:
            return features
        if self._narrowed is None or not np.array_equal(columns, self._narrowed[0]):
            self._narrowed = None  # to free its memory first
            self._narrowed = columns, features.narrowed(columns[:-1]).kept(self._keep)
        return self._narrowed[1]

    def user_scores(self, theta: Floats, a: float, mean_weight: float) -> Floats:
        return pool(self.bags.features.scores(theta), self.bags.users, a, mean_weight)[0]


class Shard:
    def __init__(
        self, bags: Iterable[Bags], widths: dict[str, int], keep: Keep = in_memory
    ) -> None:
        self.keep = keep
        self.fold_rule: tuple[int, Ints] | None = None  # a seed, and the fold of each draw
        self.weight_scale = 1.0  # at which the labelled users' weights have a mean of 1
        self.hold(bags, widths)

    def hold(self, bags: Iterable[Bags], widths: dict[str, int]) -> None:
        """`widths` has the number of columns in each group of features. Users who were spared the
        encoder lack a group: they are `bystanders`, who count in the words' statistics only."""
        self.widths, self.given, self.bystanders = widths, list[Bags](), list[Bags]()
        self.work_on(kind for block in self._complete(bags) for kind in block.by_labelling())
        self.given = [block.bags for block in self.blocks]

    def _complete(self, blocks: Iterable[Bags]) -> Iterator[Bags]:
        for bags in blocks:
            if bags.features.groups.keys() == self.widths.keys():
                yield bags
            else:
                self.bystanders.append(replace(bags, features=bags.features.kept(self.keep)))

    @property
    def everyone(self) -> list[Bags]:
        return [*self.given, *self.bystanders]

    def work_on(self, bags: Iterable[Bags]) -> None:
        self.blocks: list[Block] = []  # to free the last ones first
        self.blocks = [Block(own, self.keep) for own in bags]
        self._labelled_entries = sum(
            own.bags.features.entries for own, _ in self.weighted_blocks(0)
        )

    def weighted_blocks(self, nu: float) -> Iterator[tuple[Block, float]]:
        for block in self.blocks:
            if block.bags.labelled or nu > 0:
                yield block, 1.0 if block.bags.labelled else nu

    def weights_of(self, bags: Bags) -> Floats | float:
        """What each user's loss is multiplied by."""
        weighted = bags.labelled and bags.stands_for is not None
        return self.weight_scale * bags.loss_weights if weighted else 1.0

    def folds_of(self, block: Block) -> Ints:
        if block.folds is None:
            assert self.fold_rule is not None
            seed, fold_of_draw = self.fold_rule
            block.folds = fold_of_draw[block.bags.labels, block.bags.draws(seed)]
        return block.folds

    def training_part(self, block: Block, held_out: int) -> tuple[Block | None, Mask | bool]:
        """A labelled block without a fold: what to pass over, and which users of it count."""
        if held_out < 0:
            return block, True
        if held_out not in block.without_fold:
            training = self.folds_of(block) != held_out
            if self._labelled_entries > _MOST_ENTRIES_TO_COPY:
                return block, training
            copy = Block(block.bags.select(training), self.keep) if training.any() else None
            block.without_fold[held_out] = copy
        return block.without_fold[held_out], True

    def unlabelled_terms(self, pooled: Floats, b: float) -> Terms:
        return unlabelled_terms(pooled, b)
