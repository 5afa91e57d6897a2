"""What training notices about its labels, which limits what can be claimed for the model."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import bdtr

from ssmil_spark.core.arrays import Floats, Ints, offsets_of
from ssmil_spark.core.bags import NEGATIVE, POSITIVE
from ssmil_spark.core.features import KEYWORDS, nonzeros_by_column
from ssmil_spark.core.metrics import Curve
from ssmil_spark.selection.census import Census
from ssmil_spark.selection.design import Design
from ssmil_spark.solver.shard import Shard
from ssmil_spark.solver.workers import Request, total

_COMPARED_KEYWORDS = 2000
# A keyword tells the two groups apart if chance would do so this rarely, over all keywords, and
# if its share of their users differs by so much.
_FALSE_ALARMS, _LEAST_GAP = 0.01, 0.1


@dataclass(frozen=True)
class Checks:
    mean_length: float  # of the training users' timelines, as `Census` has it
    count_auc: float | None = None  # of the number of posts alone, among the labelled users
    picked: bool = False  # the labelled users are unlike the others, and no audit makes up for it


def count_auc(census: Census) -> float | None:
    """Whichever of more or fewer posts is the sign."""
    if not census.has_both_classes:
        return None
    true, false = (np.cumsum(census.lengths[label], dtype=float) for label in (POSITIVE, NEGATIVE))
    auc = float(Curve(np.arange(len(true), dtype=float), true, false).auc)
    return max(auc, 1 - auc)


def keywords_set_labelled_apart(design: Design) -> bool:
    """Whether some keyword is clearly commoner among labelled users than among the others, or
    rarer. A queue picks by keywords, and the model's own scores need not show that."""
    census = design.census
    if census.value_kind == "numbers":
        return False
    common = np.sort(np.argsort(-census.frequencies, kind="stable")[:_COMPARED_KEYWORDS])
    counts = total(design.workers.ask(_CountWriters(common)))
    writers, users = counts[:, :-1], counts[:, -1:]
    if not users.all():
        return False
    # Given a keyword's writers, this is the chance of so few of them in one group.
    chances = bdtr(writers, writers.sum(axis=0), users / users.sum()).min(axis=0)
    gaps = np.abs(np.subtract(*writers / users))
    return bool(((chances < _FALSE_ALARMS / 2 / len(common)) & (gaps >= _LEAST_GAP)).any())


@dataclass(frozen=True)
class _CountWriters(Request[Shard, Ints]):
    """For unlabelled and for labelled users: how many wrote each keyword, and how many they are."""

    columns: Ints

    def answer(self, shard: Shard) -> Ints:
        counts = np.zeros((2, len(self.columns) + 1), dtype=np.int64)
        for bags in (block.bags for block in shard.blocks):
            values: Floats = np.ones(bags.users.total)
            by_user = sparse.csr_array(
                (values, np.arange(len(values)), offsets_of(bags.users.sizes))
            )
            writers = nonzeros_by_column(by_user @ bags.features.groups[KEYWORDS][:, self.columns])
            counts[int(bags.labelled)] += np.append(writers, len(bags.users))
        return counts
