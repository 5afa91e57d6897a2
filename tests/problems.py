"""Small seeded problems, and the objective written the slow, obvious way."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from ssmil_spark.core.arrays import Runs, mix
from ssmil_spark.core.bags import UNLABELLED, Bags
from ssmil_spark.core.features import KEYWORDS, Features, compact
from ssmil_spark.selection.fit import fit
from ssmil_spark.selection.settings import Settings
from ssmil_spark.solver.shard import Shard
from ssmil_spark.solver.workers import LocalWorkers


@dataclass(frozen=True)
class Problem:
    x: object  # a row per message
    sizes: np.ndarray
    labels: np.ndarray  # 0, 1 or UNLABELLED

    @property
    def bags(self):
        keys = mix(np.arange(1, len(self.sizes) + 1, dtype=np.uint64))
        features = Features({KEYWORDS: compact(self.x.astype(float))})
        return Bags(features, Runs(self.sizes), self.labels.astype(np.int8), keys)

    def workers(self, count=1):
        bags, owner = self.bags, np.arange(len(self.sizes)) % count
        widths = bags.features.widths
        return LocalWorkers([Shard([bags.select(owner == k)], widths) for k in range(count)])

    def fit(self, workers=1, **settings):
        return fit(self.workers(workers), Settings(**settings))

    def only(self, chosen):
        rows = np.flatnonzero(np.repeat(chosen, self.sizes))
        return Problem(self.x[rows], self.sizes[chosen], self.labels[chosen])

    def labelled_only_at(self, users):
        labels = np.full(len(self.labels), UNLABELLED)
        labels[users] = self.labels[users]
        return replace(self, labels=labels)

    def probabilities(self, model):
        scores = model.pooling.user_scores(
            model.score(self.bags.features.groups[KEYWORDS]).totals, Runs(self.sizes)
        )
        return model.pooling.calibration.probabilities(scores)

    def objective(self, beta, intercept, *, l1=0.0, l2=0.0, nu=0.0, a=10.0, b=10.0):
        """`a=None` is the nSSM."""
        value = l1 * np.abs(beta).sum() + l2 / 2 * beta @ beta
        bags = np.split(self.x @ beta + intercept, np.cumsum(self.sizes)[:-1])
        for scores, label in zip(bags, self.labels, strict=True):
            pooled = scores.max() if a is None else logsumexp(a * scores) / a
            if label != UNLABELLED:
                value += np.logaddexp(0, pooled) - label * pooled
            else:
                larger = max(pooled, 0) if a is None else np.logaddexp(0, b * pooled) / b
                value += nu * (np.logaddexp(0, pooled) - larger)
        return value

    def frame(self, spark, order=None):
        from pyspark.ml.linalg import Vectors

        x = sparse.csr_array(self.x)
        owners = np.repeat(np.arange(len(self.sizes)), self.sizes)
        rows = []
        for row in range(len(owners)) if order is None else order:
            span = slice(x.indptr[row], x.indptr[row + 1])
            label = self.labels[owners[row]]
            vector = Vectors.sparse(x.shape[1], x.indices[span], x.data[span])
            known = None if label == UNLABELLED else float(label)
            rows.append((f"u{owners[row]:05}", int(row), vector, known))
        return spark.createDataFrame(rows, ["user_id", "message_id", "features", "label"])


def planted(users=200, width=12, most=5, unlabelled=0.0, dense=False, seed=0, bias=-2.0):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, most + 1, users)
    shape = sizes.sum(), width
    x = rng.normal(size=shape) if dense else rng.poisson(min(0.25, 5 / width), shape)
    scores = x[:, :4] @ [2.0, 1.5, -1.5, 1.0] + bias
    tops = np.maximum.reduceat(scores, np.cumsum(sizes) - sizes)
    labels = (tops + rng.logistic(size=users) > 0).astype(int)
    labels[rng.random(users) < unlabelled] = UNLABELLED
    return Problem(x.astype(float), sizes, labels)


def flu(folder):
    from ssmil_spark.datasets.flu import read_flu

    data = read_flu(folder / "flu" / "data.mat")
    return Problem(
        data.features, data.sizes, np.nan_to_num(data.labels, nan=UNLABELLED).astype(int)
    )
