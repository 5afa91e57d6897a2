"""CCE, the constructive clustering ensemble (Zhou and Zhang, 2007)."""

import numpy as np

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.core.features import Matrix
from ssmil_spark.datasets.dataset import Dataset
from ssmil_spark.evaluation.baselines.geometry import Codebooks, gaussian_kernel, kernel_svm
from ssmil_spark.evaluation.baselines.tuning import Baseline, Problem, Scorer

_GROUPS = (20, 40, 60, 80, 100)


def group_bits(data: Dataset, groups: Ints, n_groups: int) -> Matrix:
    """(users, groups): 1 where the user has a message in the group."""
    bits = np.zeros((data.n_users, n_groups), np.float32)
    bits[data.owners, groups] = 1
    return bits


def _represent(problem: Problem) -> Scorer:
    data = problem.data
    codebooks = Codebooks(data.features, len(problem.training_rows), problem.seed)
    kernels = []
    for size in _GROUPS:
        centres, groups = codebooks.assign(size)
        bits = group_bits(data, groups, len(centres))
        kernels.append(gaussian_kernel(bits, 1 / len(centres)))

    def score(train: Ints, test: Ints, cost: float) -> Floats:
        # The mean decision value stands in for the vote, whose six levels would cap the AUC.
        members = [kernel_svm(kernel, data.labels, train, test, cost) for kernel in kernels]
        return np.asarray(np.mean(members, axis=0))

    return score


CCE = Baseline(_represent, {}, {"cost": (1, 0.1, 10, 100)}, standardizes=True)
