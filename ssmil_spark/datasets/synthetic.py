"""The paper's synthetic bags (section VI-A-1), and the best that any method can do on them."""

import numpy as np
from scipy.special import logit

from ssmil_spark.core.arrays import Floats
from ssmil_spark.datasets.dataset import Dataset

PAPER_BAGS, PAPER_DIMENSIONS = 10_000, 100
MAX_INSTANCES = 10
_SHIFT = 0.3
_SHIFTED_SHARE = 0.04  # of instances, which makes the paper's 20% of bags positive


def draw_bags(rng: np.random.Generator, bags: int, dimensions: int = PAPER_DIMENSIONS) -> Dataset:
    """Instances are N(0, I), or N(0.3, I) if shifted. One shifted instance makes a bag positive."""
    sizes = rng.integers(1, MAX_INSTANCES + 1, bags)
    shifted = rng.random(sizes.sum()) < _SHIFTED_SHARE
    features = rng.standard_normal((len(shifted), dimensions))
    features[shifted] += _SHIFT
    labels = np.maximum.reduceat(shifted, np.cumsum(sizes) - sizes).astype(np.float64)
    return Dataset.from_sizes(features, sizes, labels)


def bayes_probability(data: Dataset) -> Floats:
    """Each bag's true chance of being positive: 1 − Π (1 − P(shifted | x))."""
    dimensions = data.features.shape[1]
    log_ratio = _SHIFT * data.features.sum(axis=1) - dimensions * _SHIFT**2 / 2
    surprise = data.summing() @ np.logaddexp(0, log_ratio + logit(_SHIFTED_SHARE))
    return np.asarray(-np.expm1(-surprise))
