from dataclasses import replace

import numpy as np
import pytest
from problems import Problem, planted
from scipy.special import expit
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from ssmil_spark.selection.census import Census
from ssmil_spark.selection.folds import deal_folds
from ssmil_spark.selection.held_out import HeldOutScores, count_scores
from ssmil_spark.selection.validation import FoldScores
from ssmil_spark.solver.shard import SparseTheta
from ssmil_spark.solver.workers import total


def test_folds_are_stratified_and_cover_each_labelled_user_once():
    workers, theta = planted(users=300, unlabelled=0.3).workers(3), SparseTheta.of(np.zeros(13))
    deal_folds(workers, 5, seed=4)
    counts = np.array([total(workers.ask(FoldScores(theta, 1.0, fold))) for fold in range(5)])
    by_class = counts.reshape(5, 2, -1).sum(axis=2)
    assert by_class.sum(axis=0).tolist() == Census(workers).users[:2].tolist()
    assert np.ptp(by_class, axis=0).max() <= 2


def test_the_search_finds_no_signal_in_noise():
    problem = planted(users=300, width=400)
    noise = replace(problem, labels=np.random.default_rng(5).integers(0, 2, 300))
    assert noise.fit().held_out.auc < 0.62


def test_the_search_prefers_a_sparse_model_where_few_columns_matter():
    result = planted(users=1500, width=150, dense=True, most=2).fit()
    used = np.flatnonzero(result.model.coefficients)
    assert result.report.settings["l1"] > 0
    assert {0, 1, 2, 3} <= set(used) and len(used) < 75


def test_the_choice_does_not_depend_on_the_partitioning():
    problem = planted(users=300, unlabelled=0.3)
    one, three = (problem.fit(workers=count) for count in (1, 3))
    assert three.report.settings == pytest.approx(one.report.settings)
    np.testing.assert_allclose(three.model.coefficients, one.model.coefficients, atol=1e-4)


def test_given_values_are_kept_through_a_search():
    given = {"l2": 0.7, "nu": 0.2, "a": 3.0, "weighting": "presence", "size_term": False}
    chosen = planted(unlabelled=0.3).fit(**given).report.settings
    assert {name: chosen[name] for name in given} == given


def test_a_grid_gives_the_plain_fit_at_its_best_penalty():
    problem = planted(users=600, width=40, most=1, bias=-1)
    result = problem.fit(l1_grid=[0.01, 3, 300])
    assert result.report.settings["l1"] == 3
    assert result.report.objective == pytest.approx(problem.fit(l1=3).report.objective, rel=1e-6)


def test_large_data_is_searched_on_a_sample_and_fitted_whole():
    problem = planted(users=8000, most=1, bias=-0.7)
    result = problem.fit(l1_grid=[1, 10], search_messages=2500)
    assert "on 31% of the users" in result.report.search["reason"]
    # The threshold comes from one fold of all the users, not from the sample.
    assert (result.held_out.positives + result.held_out.negatives).sum() == pytest.approx(
        1600, abs=5
    )
    whole = problem.fit(l1=result.report.settings["l1"])
    assert result.report.objective == pytest.approx(whole.report.objective, rel=1e-6)


def test_the_threshold_and_probabilities_are_useful_when_positives_are_rare():
    problem = planted(users=6000, dense=True, most=3, bias=-6.5)
    training = np.arange(6000) < 3000
    result, new = problem.only(training).fit(), problem.only(~training)
    probabilities = new.probabilities(result.model)
    assert 0.03 < new.labels.mean() < 0.07
    assert probabilities.mean() == pytest.approx(new.labels.mean(), rel=0.25)
    assert f1_score(new.labels, probabilities >= result.threshold) > 0.45


def test_one_positive_among_mostly_unlabelled_users_gets_safe_values_and_advice(caplog):
    problem = planted(users=5000)
    few = [np.flatnonzero(problem.labels == 1)[0], *np.flatnonzero(problem.labels == 0)[:4]]
    result = problem.labelled_only_at(few).fit()
    assert (
        "label at least 9 more" in caplog.text and "safe values" in result.report.search["reason"]
    )
    assert result.report.converged and result.held_out is None
    assert 0.1 < (problem.probabilities(result.model) >= result.threshold).mean() < 0.3


def test_held_out_scores_match_scikit_learn_and_recover_the_calibration():
    rng = np.random.default_rng(0)
    scores = rng.normal(3, 4, 50_000).round(1)
    labels = (rng.random(len(scores)) < expit(0.5 * scores - 2)).astype(int)
    binned = HeldOutScores.of(count_scores(scores, labels))
    assert binned.auc == pytest.approx(roc_auc_score(labels, scores), abs=1e-4)
    assert binned.aupr == pytest.approx(average_precision_score(labels, scores), abs=1e-3)
    assert binned.calibration == pytest.approx((0.5, -2), rel=0.03)


@pytest.mark.parametrize("solver", ["sssm", "nssm"])
@pytest.mark.parametrize("seed", range(3))
def test_the_promised_precision_holds_where_most_users_have_no_keyword(solver, seed):
    rng = np.random.default_rng(seed)
    sizes, labels = rng.integers(1, 4, 3000), (rng.random(3000) < 0.3).astype(int)
    telling = np.flatnonzero(rng.random(3000) < np.where(labels, 0.5, 0.03))
    x = np.zeros((sizes.sum(), 20))
    x[np.cumsum(sizes)[telling] - 1, rng.integers(0, 20, len(telling))] = 1
    problem, training = Problem(x, sizes, labels), np.arange(3000) < 1000
    result, new = problem.only(training).fit(solver=solver), problem.only(~training)
    promised = result.held_out.precision[result.held_out.default_cut]
    flagged = new.probabilities(result.model) >= result.threshold
    assert new.labels[flagged].mean() == pytest.approx(promised, abs=0.15)


@pytest.mark.parametrize("picked", [False, True], ids=["at random", "for looking positive"])
def test_labels_are_guessed_unless_the_labelled_users_are_unlike_the_others(picked):
    problem = planted(users=3000, dense=True, most=2, bias=-5 if picked else -1)
    negatives, positives = (np.flatnonzero(problem.labels == kind)[:30] for kind in (0, 1))
    few = problem.labelled_only_at([*negatives, *positives] if picked else np.arange(60))
    assert few.fit().report.settings["guessed"] is not picked
