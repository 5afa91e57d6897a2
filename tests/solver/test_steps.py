import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import planted
from scipy.optimize import minimize, minimize_scalar

from ssmil_spark.core.arrays import Runs
from ssmil_spark.core.losses import Loss, Penalty, labelled_terms, pool, unlabelled_terms
from ssmil_spark.solver import admm
from ssmil_spark.solver.splitting import epsilon_step, s_step
from ssmil_spark.solver.sssm import SmoothSolver
from ssmil_spark.solver.sssm_requests import Evaluate
from ssmil_spark.solver.trace import Trace
from ssmil_spark.solver.workers import total

seeded = settings(derandomize=True, deadline=None, max_examples=60)
# Few distinct values, so that ties are common.
values = st.integers(-8, 8).map(lambda n: n / 2)


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("a", [0.5, 10.0])
def test_a_pass_gives_the_loss_and_its_gradient(dense, a):
    problem = planted(users=40, width=5, unlabelled=0.4, dense=dense)
    theta = np.random.default_rng(1).normal(size=6) / 2
    request = {"a": a, "b": 3.0, "nu": 0.7}
    reply = total(problem.workers(3).ask(Evaluate(Loss(**request), theta)))

    def loss(at):
        return problem.objective(at[:-1], at[-1], **request)

    differences = [(loss(theta + step) - loss(theta - step)) / 2e-6 for step in 1e-6 * np.eye(6)]
    assert reply.loss == pytest.approx(loss(theta), rel=1e-12)
    np.testing.assert_allclose(reply.gradient, differences, atol=1e-6)


@pytest.mark.parametrize("dense", [False, True])
def test_a_pass_over_a_working_set_is_the_full_pass_at_its_columns(dense):
    workers = planted(unlabelled=0.3, dense=dense).workers(2)
    loss = Loss(a=3.0, b=10.0, nu=0.5)
    for columns in map(np.array, ([2, 12], [3, 12], [*range(11), 12], [12])):
        theta = np.zeros(13)
        theta[columns] = np.cos(columns)
        full = total(workers.ask(Evaluate(loss, theta, with_moments=True)))
        narrow = total(workers.ask(Evaluate(loss, theta[columns], columns, with_moments=True)))
        assert narrow.loss == pytest.approx(full.loss)
        np.testing.assert_allclose(narrow.gradient, full.gradient[columns])
        np.testing.assert_allclose(narrow.moments, full.moments[:, columns])


@pytest.mark.parametrize("weight", [-100.0, 100.0])
def test_the_solver_recovers_where_all_of_a_keyword_s_users_are_saturated(weight):
    problem, start = planted(users=400, most=1), np.zeros(13)
    start[0] = weight
    penalty = Penalty.of(1.0, 0.0, np.ones(12))
    solver = SmoothSolver(problem.workers(), Loss(10.0, 10.0), start, Trace(quiet=True))
    assert solver.solve(penalty, 1e-4, 200)
    reached = problem.objective(solver.theta[:-1], solver.theta[-1], l1=1.0)
    assert reached == pytest.approx(problem.fit(l1=1).report.objective, rel=1e-6)


def test_extreme_scores_stay_finite():
    pooled, _, _ = pool(np.array([1e6, -1e6, -1e6, -1e6]), Runs(np.array([2, 2])), 10.0)
    np.testing.assert_allclose(pooled, [1e6, -1e6 + np.log(2) / 10])
    np.testing.assert_allclose(labelled_terms(pooled, np.array([0.0, 1.0])).value, 1e6, rtol=1e-6)
    np.testing.assert_allclose(unlabelled_terms(pooled, 10.0).value, 0, atol=1e-20)


@seeded
@given(st.floats(-60, 60), st.sampled_from([0.0, 1.0]), st.floats(1e-3, 2e3))
def test_epsilon_step_matches_a_scalar_search(centre, label, strength):
    def cost(epsilon):
        return strength * (np.logaddexp(0, epsilon) - label * epsilon) + (epsilon - centre) ** 2 / 2

    (found,) = epsilon_step(np.array([centre]), np.array([label]), strength)
    assert found == pytest.approx(minimize_scalar(cost, tol=1e-12).x, abs=1e-4)


@seeded
@given(
    st.lists(st.tuples(values, st.lists(values, min_size=1, max_size=6)), min_size=1, max_size=4)
)
def test_s_step_matches_brute_force(users):
    t = np.array([target for target, _ in users])
    runs = Runs(np.array([len(phi) for _, phi in users]))
    phi = np.concatenate([phi for _, phi in users])
    s, tied = s_step(phi, t, runs, runs.argmax(phi), np.zeros(len(t)))

    np.testing.assert_allclose(tied, runs.max(s))
    levels = np.linspace(-4, 4, 4001)[:, None]
    for (target, own), found in zip(users, np.split(s, runs.starts[1:]), strict=True):
        # Try every level of the maximum, with each entry in turn as the one that reaches it.
        costs = []
        for top in range(len(own)):
            trial = np.minimum(own, levels)
            trial[:, top] = levels[:, 0]
            costs.append((target - levels[:, 0]) ** 2 + ((trial - own) ** 2).sum(axis=1))
        cost = (target - found.max()) ** 2 + ((found - own) ** 2).sum()
        assert cost == pytest.approx(np.min(costs), abs=1e-4)


def test_a_held_user_moves_the_held_message_only():
    phi = np.array([0.0, 5.0, 1.0])
    s, tied = s_step(phi, np.array([3.0]), Runs(np.array([3])), np.array([2]), np.ones(1))
    assert s.tolist() == [0.0, 5.0, 2.0] and tied.tolist() == [2.0]


def test_the_inner_admm_solves_a_lasso():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(9, 6)) / 3
    hessian, gradient, l1 = root.T @ root, rng.normal(size=6), np.full(6, 0.5)
    inverse = np.linalg.inv(hessian + np.eye(6))
    found = admm.minimise_model(inverse.dot, 1.0, gradient, np.zeros(6), l1, 1e-9)

    def split_cost(both):
        point = both[:6] - both[6:]
        return gradient @ point + point @ hessian @ point / 2 + 0.5 * both.sum()

    both = minimize(split_cost, np.zeros(12), bounds=[(0, None)] * 12, tol=1e-14).x
    np.testing.assert_allclose(found, both[:6] - both[6:], atol=1e-4)


def test_the_three_schedules():
    constant, adaptive, increasing = (admm.schedule(name, 20) for name in admm.SCHEDULES)
    assert constant(None, 0, 0) == constant(1.0, 9, 1) == adaptive(None, 0, 0) == 1
    assert [adaptive(2.0, r, s) for r, s in [(5, 1), (1, 5), (3, 1)]] == [4, 1, 2]
    assert [increasing(None, 0, 0), increasing(0.1, 1, 1)] == pytest.approx([0.1, 0.2])
