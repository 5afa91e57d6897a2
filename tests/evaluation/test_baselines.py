from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.mixture import GaussianMixture

from ssmil_spark.datasets.dataset import Dataset
from ssmil_spark.errors import InputError
from ssmil_spark.evaluation.baselines import PAPER_BASELINES, RIVAL, check_size, migraph
from ssmil_spark.evaluation.baselines.cce import group_bits
from ssmil_spark.evaluation.baselines.encodings import fisher_vectors, vlad_vectors
from ssmil_spark.evaluation.baselines.methods import method_named
from ssmil_spark.evaluation.baselines.wellsvm import WellSVM
from ssmil_spark.evaluation.comparison import Prediction, hold_out
from ssmil_spark.selection.folds import stratified_folds


def small_bags(users=12, seed=0):
    """Small integers, so that rows repeat within and between users."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 7, users)
    rows = rng.integers(0, 3, (sizes.sum(), 3)).astype(float)
    return Dataset.from_sizes(rows, sizes, np.arange(users) % 2.0)


def bags_of(data):
    return [data.features[start:end] for start, end in pairwise(data.offsets)]


def signed_root(values):
    return np.sign(values) * np.sqrt(np.abs(values))


def test_graph_kernel_matches_its_definition(monkeypatch):
    monkeypatch.setattr(migraph, "_BLOCK_ROWS", 4)
    data, gamma = small_bags(), 0.37

    def weights(bag):
        distances = 1 - rbf_kernel(bag, gamma=gamma)
        inverse = 1 / ((distances < distances.mean()) | (distances < 1e-12)).sum(axis=1)
        return inverse / inverse.sum()

    expected = [
        [weights(a) @ rbf_kernel(a, b, gamma=gamma) @ weights(b) for b in bags_of(data)]
        for a in bags_of(data)
    ]
    np.testing.assert_allclose(migraph.graph_kernel(data, gamma), expected, rtol=1e-5)


def test_fisher_vectors_match_their_definition():
    data = small_bags()
    mixture = GaussianMixture(2, covariance_type="diag", reg_covar=0.1, random_state=0)
    mixture.fit(data.features)
    for bag, found in zip(bags_of(data), fisher_vectors(data, mixture), strict=True):
        parts = []
        for k, share in enumerate(mixture.predict_proba(bag).T):
            z = (bag - mixture.means_[k]) / np.sqrt(mixture.covariances_[k])
            scale = len(bag) * np.sqrt(mixture.weights_[k])
            parts += [share @ z / scale, share @ (z**2 - 1) / scale / np.sqrt(2)]
        expected = signed_root(np.concatenate(parts))
        np.testing.assert_allclose(found, expected / np.linalg.norm(expected), atol=1e-6)


def test_vlad_and_cce_encodings_of_a_worked_example():
    data = Dataset.from_sizes(np.array([[1.0], [7.0], [6.0], [-4.0]]), np.array([3, 1]), np.ones(2))
    centres, groups = np.array([[0.0], [10.0]]), np.array([0, 1, 1, 0])
    np.testing.assert_allclose(
        vlad_vectors(data, centres, groups, summed=False), [[1, -np.sqrt(3.5)], [-2, 0]]
    )
    np.testing.assert_allclose(
        vlad_vectors(data, centres, groups, summed=True),
        [np.array([1, -(7**0.5)]) / 8**0.5, [-1, 0]],
    )
    assert group_bits(data, groups, 2).tolist() == [[1, 1], [1, 0]]


def test_wellsvm_with_all_labels_solves_the_simplex_problem():
    rng = np.random.default_rng(0)
    kernel, labels = rbf_kernel(rng.standard_normal((15, 2))), np.tile([-1.0, 1, 1], 5)
    matrix = kernel * np.outer(labels, labels) + np.eye(15) / 10
    expected = minimize(
        lambda a: a @ matrix @ a,
        np.full(15, 1 / 15),
        bounds=[(0, 1)] * 15,
        constraints={"type": "eq", "fun": lambda a: a.sum() - 1},
        tol=1e-12,
    ).x
    np.testing.assert_allclose(WellSVM(kernel, labels, 10).fit(rng), expected * labels, atol=1e-3)


def test_wellsvm_follows_the_gap_between_unlabelled_clusters():
    rng = np.random.default_rng(0)
    side = np.tile([1.0, -1.0], 60)
    points = np.column_stack([rng.uniform(-3, 3, 120), side + 0.1 * rng.standard_normal(120)])
    points[:2] = [[1.5, 1], [-1.5, -1]]  # alone, these two suggest a slanted boundary
    kernel = rbf_kernel(points, gamma=1)
    supervised = kernel[:, :2] @ WellSVM(kernel[:2, :2], side[:2], 1).fit(rng)
    semi_supervised = kernel @ WellSVM(kernel, side[:2], 1).fit(rng)
    assert np.mean(np.sign(supervised) == side) < 0.8
    assert np.mean(np.sign(semi_supervised) == side) > 0.95


@pytest.mark.parametrize("name", [*PAPER_BASELINES, RIVAL])
def test_each_method_finds_a_telling_message(name):
    rng = np.random.default_rng(0)
    data = small_bags(70)
    texts = np.array([" ".join(rng.choice(["tea", "bus", "rain"], 2)) for _ in data.owners], object)
    telling = data.offsets[1:][data.labels == 1] - 1
    texts[telling] = "fever chills"
    message_labels = np.isin(np.arange(len(texts)), telling).astype(float)
    data = replace(data, texts=texts).keeping_labels(np.arange(60))
    fold = hold_out(method_named(name), data, np.arange(20), message_labels)
    assert roc_auc_score(data.labels[:20], fold.scores) > 0.95
    assert np.mean(fold.flagged == data.labels[:20]) > 0.8
    if name == RIVAL:
        assert list(fold.evidence) == list(data.labels[:20])


def test_a_method_never_sees_held_out_labels():
    def peek(train, test):
        assert train.n_users == 9 and np.isnan(test.labels).all()
        return Prediction(test.sizes, test.sizes > 1)

    data, test = small_bags(), np.array([1, 4, 5])
    assert list(hold_out(peek, data, test).scores) == list(data.sizes[test])


def test_large_data_is_refused_by_name():
    check_size("miFV", users=50_000, messages=100_000, width=100)
    with pytest.raises(InputError, match=r"miGraph .* at most 12,000 users, not 50,000"):
        check_size("miGraph", users=50_000, messages=100_000, width=100)


@pytest.mark.parametrize("name", ["miFV", "miGraph"])
def test_accuracy_on_the_classic_benchmarks(real_data, name):
    correct = []
    for benchmark in ("musk1", "elephant", "tiger"):
        table = pd.read_parquet(real_data / "mil" / f"{benchmark}.parquet")
        table = table.sort_values("user_id", kind="stable")
        users = table.groupby("user_id")["label"]
        labels = users.max().to_numpy(float)
        rows = np.stack(table["features"]).astype(float)
        data = Dataset.from_sizes(rows, users.size().to_numpy(), labels)
        folds = stratified_folds(labels, 5, data.keys, seed=0)
        for fold in range(5):
            said = hold_out(method_named(name), data, np.flatnonzero(folds == fold))
            correct.append(np.mean(said.flagged == labels[said.users]))
    # miFV has 0.80 to 0.82, by the folds and by how the processor rounds.
    assert np.mean(correct) >= 0.78
