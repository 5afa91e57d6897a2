"""What the five baselines share: their input, and the choice of their settings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.datasets.dataset import Dataset, dense
from ssmil_spark.evaluation.summary import area_under_roc
from ssmil_spark.selection.folds import stratified_folds, stratified_sample

_INNER_FOLDS = 5
_TUNING_USERS = 2000  # a kernel SVM's time is quadratic in the users, and a search fits hundreds
Settings = dict[str, Any]
Grid = Mapping[str, Sequence[Any]]  # each setting's choices, the published default first
# (users to fit, users to score, **classifier settings) -> scores, positive above 0
Scorer = Callable[..., Floats]


@dataclass(frozen=True)
class Problem:
    """Dense messages of the training users, then of the last `n_test` users, who have no labels."""

    data: Dataset
    n_test: int
    seed: int

    @property
    def n_train(self) -> int:
        return self.data.n_users - self.n_test

    @property
    def training_rows(self) -> Floats:
        return np.asarray(self.data.features[: self.data.offsets[self.n_train]])


@dataclass(frozen=True)
class Baseline:
    """`represent(problem, **settings)` does the work that needs no label, once for all folds."""

    represent: Callable[..., Scorer]
    representations: Grid
    classifiers: Grid
    standardizes: bool = False  # measurements only: keyword counts stay as they are
    uses_unlabelled: bool = False

    def score(
        self, train: Dataset, test: Dataset, seed: int = 0, tune: bool = True
    ) -> tuple[Floats, Settings]:
        """The test users' scores, and the settings that gave them."""
        problem = self._pose(train, test, seed)
        representation = next(_combinations(self.representations))
        classifier = next(_combinations(self.classifiers))
        rarer_class = min(np.sum(train.labels == 0), np.sum(train.labels == 1))
        if tune and rarer_class >= _INNER_FOLDS:
            representation, classifier = self._choose(problem)
        scorer = self.represent(problem, **representation)
        test_users = np.arange(problem.n_train, problem.data.n_users)
        return scorer(problem.data.labelled, test_users, **classifier), representation | classifier

    def _pose(self, train: Dataset, test: Dataset, seed: int) -> Problem:
        rows = np.vstack([dense(train.features), dense(test.features)])
        if self.standardizes and not train.holds_keywords:
            rows = StandardScaler().fit(rows[: train.offsets[-1]]).transform(rows)
        labels = np.concatenate([train.labels, np.full(test.n_users, np.nan)])
        data = Dataset.from_sizes(rows, np.concatenate([train.sizes, test.sizes]), labels)
        return Problem(data, test.n_users, seed)

    def _choose(self, problem: Problem) -> tuple[Settings, Settings]:
        rng = np.random.default_rng(problem.seed)
        sample = problem.data.take(stratified_sample(problem.data.labels, _TUNING_USERS, rng))
        folds = stratified_folds(sample.labels, _INNER_FOLDS, sample.keys, problem.seed)
        tried = []
        for representation in _combinations(self.representations):
            scorer = self.represent(Problem(sample, 0, problem.seed), **representation)
            for classifier in _combinations(self.classifiers):
                merit = _merit(scorer, classifier, sample.labels, folds)
                tried.append((merit, representation, classifier))
        return max(tried, key=lambda trial: trial[0])[1:]


def _merit(scorer: Scorer, classifier: Settings, labels: Floats, folds: Ints) -> float:
    """AUC plus accuracy: by AUC alone, a model that flags nobody could win."""
    merit = 0.0
    for fold in np.unique(folds):
        held_out = np.flatnonzero(folds == fold)
        scores = scorer(np.flatnonzero(folds != fold), held_out, **classifier)
        merit += area_under_roc(labels[held_out], scores)
        merit += np.mean((scores > 0) == labels[held_out])
    return merit


def _combinations(grid: Grid) -> Iterator[Settings]:
    return (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
