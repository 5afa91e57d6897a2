from dataclasses import replace

import numpy as np
import pytest
from problems import Problem, flu, planted
from scipy import sparse
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from ssmil_spark.core.bags import UNLABELLED
from ssmil_spark.datasets.planted import PlantedModel
from ssmil_spark.errors import InputError
from ssmil_spark.selection.settings import Settings
from ssmil_spark.solver.admm import SCHEDULES


def objective_of(problem, result, **terms):
    return problem.objective(result.model.coefficients, result.model.intercept, **terms)


def polished(problem, result, **terms):
    """The objective after a derivative-free search from the solver's answer."""
    start = np.append(result.model.coefficients, result.model.intercept)
    options = {"maxfev": 400, "initial_simplex": start + 0.02 * np.eye(len(start) + 1, len(start))}
    return minimize(
        lambda theta: problem.objective(theta[:-1], theta[-1], **terms),
        start,
        method="Nelder-Mead",
        options=options,
    ).fun


@pytest.mark.parametrize("solver", ["sssm", "nssm"])
@pytest.mark.parametrize(("l1", "l2", "dense"), [(1, 0, False), (2, 3, True), (0, 1, False)])
def test_one_message_each_is_logistic_regression(solver, l1, l2, dense):
    problem = planted(users=400, most=1, dense=dense, bias=-1)
    peer = LogisticRegression(
        alpha=l1 + l2, l1_ratio=l1 / (l1 + l2), solver="saga", tol=1e-10, max_iter=20_000
    ).fit(problem.x, problem.labels)
    result = problem.fit(solver=solver, l1=l1, l2=l2)
    expected = problem.objective(peer.coef_[0], peer.intercept_[0], l1=l1, l2=l2)
    assert result.report.converged
    assert result.report.objective == pytest.approx(expected, rel=1e-6)
    np.testing.assert_allclose(result.model.coefficients, peer.coef_[0], atol=5e-3)


@pytest.mark.parametrize("solver", ["sssm", "nssm"])
@pytest.mark.parametrize(
    ("most", "unlabelled"),
    [(1, 0.5), (5, 0.0), (5, 0.5)],
    ids=["semi-supervised", "multi-instance", "both"],
)
def test_the_answer_is_a_local_minimum_of_the_stated_objective(solver, most, unlabelled):
    problem = planted(users=90, width=4, most=most, unlabelled=unlabelled)
    terms = {"l1": 0.5, "l2": 0.1, "nu": 0.3, "a": 10.0 if solver == "sssm" else None}
    result = problem.fit(solver=solver, l1=0.5, l2=0.1, nu=0.3)
    assert result.report.converged
    assert result.report.objective == pytest.approx(objective_of(problem, result, **terms))
    assert polished(problem, result, **terms) > result.report.objective * (1 - 1e-4)


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("solver", ["sssm", "nssm"])
def test_the_printed_algorithms_reach_the_optimum_of_a_convex_case(solver, schedule):
    problem = planted(users=120, width=5, most=1, bias=-1)
    printed = problem.fit(solver=solver, l1=1, as_printed=True, rho_schedule=schedule, max_iter=400)
    assert printed.report.objective == pytest.approx(problem.fit(l1=1).report.objective, rel=1e-4)
    first, last = printed.report.history[0], printed.report.history[-1]
    assert max(last["r"], last["s"]) < max(first["r"], first["s"]) / 100


@pytest.mark.parametrize("solver", ["sssm", "nssm"])
def test_a_column_s_scale_and_offset_do_not_matter(solver):
    plain = planted(width=6, dense=True)
    scales, offsets = np.logspace(-6, 12, 6), np.array([0, 1e4, 1e9, 0, -1e15, 1e12])
    moved = replace(plain, x=plain.x * scales + offsets)
    expected, found = (p.fit(solver=solver, l1=1, standardization=True) for p in (plain, moved))
    assert found.report.converged
    assert found.report.objective == pytest.approx(expected.report.objective, rel=1e-4)
    np.testing.assert_allclose(
        moved.probabilities(found.model), plain.probabilities(expected.model), atol=5e-3
    )
    assert moved.fit(solver=solver, l1=1).report.converged


def test_standardization_penalises_in_standard_deviations():
    problem = planted()
    deviations = problem.x.std(axis=0, ddof=1)
    scaled = replace(problem, x=problem.x / deviations).fit(l1=3)
    found = problem.fit(l1=3, standardization=True)
    np.testing.assert_allclose(
        found.model.coefficients * deviations, scaled.model.coefficients, atol=2e-3
    )


@pytest.mark.parametrize("solver", ["sssm", "nssm"])
def test_constant_empty_and_duplicate_columns_change_nothing(solver):
    problem = planted(width=5)
    rows = len(problem.x)
    padded = np.column_stack([problem.x, np.full(rows, 0.1), np.zeros(rows), problem.x[:, 0]])
    found = replace(problem, x=padded).fit(solver=solver, l1=1)
    expected = problem.fit(solver=solver, l1=1)
    assert found.report.converged
    assert found.report.objective == pytest.approx(expected.report.objective, rel=1e-4)
    assert found.model.coefficients[5:7].tolist() == [0, 0]


@pytest.mark.parametrize("settings", [{"l1": 0}, {"l1": 1}, {"l1": 1, "solver": "nssm"}, {}])
def test_separable_classes_give_finite_right_answers(settings):
    labels = np.arange(60) % 2
    problem = Problem(np.repeat(np.eye(2)[labels], 2, axis=0), np.full(60, 2), labels)
    result = problem.fit(**settings)
    assert np.isfinite(result.model.coefficients).all()
    assert ((problem.probabilities(result.model) >= result.threshold) == labels).all()


@pytest.mark.parametrize("solver", ["sssm", "nssm"])
def test_a_wide_vocabulary_reaches_the_optimum_through_working_sets(solver):
    rng = np.random.default_rng(0)
    users, width = 3000, 20_000
    columns = np.minimum(rng.zipf(1.2, 8 * users), width) - 1
    x = sparse.csr_array((np.ones(8 * users), (np.repeat(np.arange(users), 8), columns)))
    labels = (x @ rng.normal(size=width) + rng.logistic(size=users) > 0).astype(int)
    result = Problem(x, np.ones(users, dtype=int), labels).fit(solver=solver, l1=0.3)

    beta = result.model.coefficients
    gradient = x.T @ (1 / (1 + np.exp(-x @ beta - result.model.intercept)) - labels)
    assert result.report.converged and np.count_nonzero(beta) > 600
    assert np.abs(gradient[beta == 0]).max() < 0.31
    np.testing.assert_allclose(gradient[beta != 0], -0.3 * np.sign(beta[beta != 0]), atol=0.15)


@pytest.mark.parametrize("solver", ["sssm", "nssm"])
def test_the_iteration_limit_is_reported(solver):
    report = planted().fit(solver=solver, l1=1, max_iter=3).report
    assert not report.converged and report.iterations == 3


def test_one_class_is_refused():
    with pytest.raises(InputError, match="all 200 labelled users are negative"):
        replace(planted(), labels=np.zeros(200, dtype=int)).fit(l1=1)


@pytest.mark.parametrize(
    "bad", [{"l1": -1}, {"nu": np.nan}, {"a": 0}, {"solver": "svm"}, {"as_printed": True}]
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        Settings(**bad)


def test_flu_sssm_converges_in_few_passes(real_data):
    report = flu(real_data).fit(l1=1, nu=0).report
    assert report.converged and report.objective <= 671.45 and report.passes <= 45


def test_flu_nssm_converges(real_data):
    problem = flu(real_data)
    result = problem.fit(solver="nssm", l1=1, nu=1)
    assert result.report.converged
    assert objective_of(problem, result, l1=1, nu=1, a=None) <= 953


def test_flu_unlabelled_users_do_no_harm_to_fifty_labels(real_data):
    problem, losses, flagged = flu(real_data), [], []
    for seed in range(20):
        order = np.random.default_rng(seed).permutation(
            np.flatnonzero(problem.labels != UNLABELLED)
        )
        training = problem.labels == UNLABELLED
        training[order[:50]] = True
        held_out = problem.only(~training)
        both = [problem.only(training).fit(l1=1, nu=nu).model for nu in (None, 0)]
        losses.append([log_loss(held_out.labels, held_out.probabilities(m)) for m in both])
        flagged.append((held_out.probabilities(both[0]) >= 0.5).mean())
    with_them, without = np.mean(losses, axis=0)
    assert with_them <= 1.05 * without
    assert 0.05 <= np.mean(flagged) <= 0.70


@pytest.mark.parametrize("l1", [1, 100])
def test_a_keyword_in_one_of_a_hundred_messages_is_found(l1):
    users = 60 * l1
    labels, x = np.arange(users) % 2, np.zeros((100 * users, 1))
    x[np.flatnonzero(labels) * 100] = 1
    problem = Problem(x, np.full(users, 100), labels)
    result = problem.fit(l1=l1)
    assert ((problem.probabilities(result.model) >= 0.5) == labels).all()


@pytest.mark.parametrize("penalty", [{"l1": 4.0}, {"l1_grid": (100.0, 4.0)}])
def test_long_timelines_do_not_trap_an_l1_fit_at_the_empty_model(penalty):
    source, rng = PlantedModel(messages_per_user=400, keywords=1000), np.random.default_rng(0)
    data, unseen = source.draw_counts(rng, 3000), source.draw_counts(rng, 1000)
    model = Problem(data.features, data.sizes, data.labels).fit(**penalty).model
    assert roc_auc_score(unseen.labels, unseen.maxima(unseen.features @ model.coefficients)) > 0.6
