import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression

from ssmil_spark.evaluation import summary as metrics
from ssmil_spark.evaluation.comparison import count_alone
from ssmil_spark.evaluation.summary import HeldOut, fold_metrics, summarize
from ssmil_spark.selection.folds import stratified_folds, stratified_sample


def noisy_folds(users, seed=0):
    rng = np.random.default_rng(seed)
    labels = (rng.random(users) < 0.3).astype(float)
    scores = labels + rng.standard_normal(users)
    parts = np.array_split(np.arange(users), 5)
    return labels, [HeldOut(p, scores[p], scores[p] > 0.8, expit(scores[p])) for p in parts]


@settings(deadline=None, max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 1), st.integers(-3, 3)), max_size=30))
def test_metrics_match_scikit_learn_with_ties(pairs):
    labels, scores = np.array([(0, 0), (1, -1), *pairs], dtype=float).T
    flagged = scores > 1
    found = fold_metrics(labels, HeldOut(np.arange(len(labels)), scores, flagged, expit(scores)))
    assert found == pytest.approx(
        {
            "accuracy": reference.accuracy_score(labels, flagged),
            "precision": reference.precision_score(labels, flagged, zero_division=0),
            "recall": reference.recall_score(labels, flagged),
            "f1": reference.f1_score(labels, flagged),
            "auc": reference.roc_auc_score(labels, scores),
            "aupr": reference.average_precision_score(labels, scores),
            "brier": reference.brier_score_loss(labels, expit(scores)),
        }
    )


def test_curves_match_scikit_learn():
    labels, folds = noisy_folds(100)
    scores = np.concatenate([fold.scores for fold in folds])
    found = summarize(labels, np.ones(100), folds)
    false, true, _ = reference.roc_curve(labels, scores, drop_intermediate=False)
    assert found["roc"]["false_positive_rate"] == pytest.approx(false)
    assert found["roc"]["true_positive_rate"] == pytest.approx(true)
    precision, recall, _ = reference.precision_recall_curve(labels, scores)
    assert found["pr"]["precision"] == pytest.approx(precision[-2::-1])
    assert found["pr"]["recall"] == pytest.approx(recall[-2::-1])


@pytest.mark.parametrize(("users", "repeats"), [(1000, 1), (1000, 3), (40_000, 1)])
def test_accuracy_interval_is_the_binomial_one(users, repeats):
    labels, folds = noisy_folds(users)
    found = summarize(labels, np.ones(users), folds * repeats)
    low, high = found["intervals"]["accuracy"]
    error = np.sqrt(found["accuracy"] * (1 - found["accuracy"]) / users)
    assert low < found["accuracy"] < high
    assert high - low == pytest.approx(2 * 1.96 * error, rel=0.15)


def test_a_band_of_one_class_has_no_auc():
    labels, folds = noisy_folds(100)
    sizes = np.where(labels == 1, 150, 3)
    few, many = summarize(labels, sizes, folds)["by_messages"]
    assert (few["min_messages"], few["max_messages"], few["positives"]) == (2, 4, 0)
    assert many["users"] == labels.sum() and many["auc"] is None and many["precision"] == 1


def test_hit_rate_counts_eligible_users_only():
    fold = HeldOut(np.arange(4), np.zeros(4), np.zeros(4, bool), None, np.array([1, 0, np.nan, 1]))
    eligible = np.array([True, True, True, False])
    assert metrics.evidence_hit_rate([fold], eligible) == pytest.approx(1 / 3)


def test_count_alone_is_logistic_regression_on_the_log_count():
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 50, 400)
    labels = (rng.random(400) < sizes / 60).astype(float)
    fold = count_alone(sizes, labels, np.arange(300), np.arange(300, 400))
    logs = np.log(sizes)[:, None]
    model = LogisticRegression(alpha=1e-9, tol=1e-8).fit(logs[:300], labels[:300])
    assert fold.probabilities == pytest.approx(model.predict_proba(logs[300:])[:, 1], abs=1e-3)
    best = max(range(1, 50), key=lambda cut: reference.f1_score(labels[:300], sizes[:300] >= cut))
    assert list(fold.flagged) == list(sizes[300:] >= best)


def test_splits_keep_the_classes_in_proportion_and_skip_the_unlabelled():
    labels = np.array([1.0] * 10 + [0.0] * 40 + [np.nan] * 5)
    folds = stratified_folds(labels, 5, np.arange(len(labels)), seed=0)
    assert [np.nansum(labels[folds == fold]) for fold in range(5)] == [2] * 5
    assert [(labels[folds == fold] == 0).sum() for fold in range(5)] == [8] * 5
    for size, positives in ((20, 4), (2, 1), (99, 10)):
        sample = stratified_sample(labels, size, np.random.default_rng(0))
        assert (len(sample), labels[sample].sum()) == (min(size, 50), positives)
