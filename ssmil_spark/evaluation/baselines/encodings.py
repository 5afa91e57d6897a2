"""miVLAD and miFV (Wei, Wu and Zhou): one vector per user, then a linear SVM."""

import numpy as np
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import MinMaxScaler, normalize
from sklearn.svm import LinearSVC

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.datasets.dataset import Dataset
from ssmil_spark.evaluation.baselines.geometry import Codebooks, distinct_rows
from ssmil_spark.evaluation.baselines.tuning import Baseline, Problem, Scorer

_VARIANCE_FLOOR = 1e-4  # keyword counts have nearly constant columns
_COMPONENTS = (2, 1, 3, 4, 5)
_COSTS = {"cost": (0.05, 1)}


def vlad_vectors(data: Dataset, centres: Floats, groups: Ints, summed: bool) -> Floats:
    """Per centre, the residuals of the user's messages nearest to it.

    The authors' code takes their mean. `summed` gives the published form: their sum, at length 1.
    """
    blocks = []
    for group, centre in enumerate(centres):
        members = data.summing((groups == group).astype(np.float64))
        counts = members.sum(axis=1)[:, None]
        residuals = members @ data.features - counts * centre
        blocks.append(residuals if summed else residuals / np.maximum(counts, 1))
    vectors = _signed_root(np.hstack(blocks))
    return np.asarray(normalize(vectors)) if summed else vectors


def fisher_vectors(data: Dataset, mixture: GaussianMixture) -> Floats:
    """Per component, the gradients of the user's mean log likelihood in its mean and spread."""
    shares = mixture.predict_proba(data.features) / np.repeat(data.sizes, data.sizes)[:, None]
    squares = data.features**2
    blocks = []
    for share, weight, mean, variance in zip(
        shares.T, mixture.weights_, mixture.means_, mixture.covariances_, strict=True
    ):
        members = data.summing(share)
        mass, first = members.sum(axis=1)[:, None], members @ data.features
        second = members @ squares - 2 * mean * first + mass * mean**2
        blocks.append((first - mass * mean) / np.sqrt(variance * weight))
        blocks.append((second / variance - mass) / np.sqrt(2 * weight))
    return np.asarray(normalize(_signed_root(np.hstack(blocks))))


def _signed_root(values: Floats) -> Floats:
    return np.asarray(np.sign(values) * np.sqrt(np.abs(values)))


def _linear_svm(problem: Problem, vectors: Floats) -> Scorer:
    scaled = MinMaxScaler().fit(vectors[: problem.n_train]).transform(vectors)

    def score(train: Ints, test: Ints, cost: float) -> Floats:
        svm = LinearSVC(C=cost, fit_intercept=False, dual=False, tol=1e-3)
        svm.fit(scaled[train], problem.data.labels[train])
        return np.asarray(svm.decision_function(scaled[test]))

    return score


def _represent_vlad(problem: Problem, components: int, summed: bool) -> Scorer:
    codebooks = Codebooks(problem.data.features, len(problem.training_rows), problem.seed)
    return _linear_svm(problem, vlad_vectors(problem.data, *codebooks.assign(components), summed))


def _represent_fisher(problem: Problem, components: int) -> Scorer:
    rows = problem.training_rows
    mixture = GaussianMixture(
        min(components, len(distinct_rows(rows)[0])),
        covariance_type="diag",
        reg_covar=_VARIANCE_FLOOR,
        random_state=problem.seed,
    )
    return _linear_svm(problem, fisher_vectors(problem.data, mixture.fit(rows)))


MIVLAD = Baseline(_represent_vlad, {"components": _COMPONENTS, "summed": (False, True)}, _COSTS)
MIFV = Baseline(_represent_fisher, {"components": _COMPONENTS}, _COSTS)
