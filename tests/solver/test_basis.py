"""Weights that share strength, against the same objective written out and given to SciPy."""

import numpy as np
import pytest
from problems import Problem
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

from ssmil_spark.core.arrays import Runs
from ssmil_spark.core.losses import Loss, Penalty, pool
from ssmil_spark.solver.basis import Basis, Factor
from ssmil_spark.solver.nssm import ExactMaxSolver
from ssmil_spark.solver.sssm import SmoothSolver
from ssmil_spark.solver.trace import Trace

L1, L2 = 0.4, 0.5


def posed(width, most):
    """A problem, its basis and penalty, and the matrix that takes δ and each γ to β."""
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, most + 1, 300)
    rows = np.repeat(np.arange(sizes.sum()), 6)
    x = sparse.csr_array((np.full(len(rows), 0.4), (rows, rng.zipf(1.3, len(rows)) % width)))
    x.resize(sizes.sum(), width)
    tops = np.maximum.reduceat(x @ rng.normal(size=width) * 2, np.cumsum(sizes) - sizes)
    labels = (tops + rng.logistic(size=300) > np.median(tops)).astype(int)
    factors = {
        "sparse": Factor(
            np.arange(0, width, 2),
            sparse.random_array((width // 2, 30), density=0.05, rng=1).tocsr(),
        ),
        "dense": Factor(np.arange(5, 35), rng.normal(size=(30, 4)) / 2),
    }
    identity = sparse.eye_array(width, format="csc")
    shared = [identity[:, f.columns] @ sparse.csr_array(f.loadings) for f in factors.values()]
    penalty = Penalty(np.r_[np.full(width, L1), np.zeros(35)], np.r_[np.full(width + 34, L2), 0])
    to_beta = sparse.hstack([identity, *shared]).tocsr()
    return Problem(x, sizes, labels), Basis(width, factors), penalty, to_beta


@pytest.mark.parametrize("width", [60, 6000], ids=["narrow", "through working sets"])
def test_a_convex_case_reaches_the_optimum_with_exact_zeros(width):
    problem, basis, penalty, to_beta = posed(width, most=1)
    x, y = problem.x @ to_beta, problem.labels

    def objective(z):  # δ is its positive part less its negative part, so that this is smooth
        theta = z[width:-1] - np.r_[z[:width], np.zeros(34)]
        scores = x @ theta + z[-1]
        slope = x.T @ (expit(scores) - y) + L2 * theta
        value = np.sum(np.logaddexp(0, scores) - y * scores) + L2 / 2 * theta @ theta
        gradient = np.r_[-slope[:width], slope, np.sum(expit(scores) - y)]
        gradient[: 2 * width] += L1
        return value + L1 * z[: 2 * width].sum(), gradient

    bounds = [(0, None)] * 2 * width + [(None, None)] * 35
    peer = minimize(objective, np.zeros(2 * width + 35), jac=True, bounds=bounds, tol=1e-12)
    solver = SmoothSolver(problem.workers(2), Loss(10, 10), np.zeros(basis.size), Trace(), basis)
    assert solver.solve(penalty, 1e-5, 500)
    assert solver.loss + penalty.value(solver.theta) == pytest.approx(peer.fun, rel=1e-7)
    delta = peer.x[width : 2 * width] - peer.x[:width]
    assert ((solver.theta[:width] == 0) == (delta == 0)).mean() > 0.98
    assert 0 < np.count_nonzero(solver.theta[:width]) < 0.7 * width
    np.testing.assert_allclose(basis.weights(solver.theta)[:-1], to_beta @ solver.theta[:-1])


def test_the_nssm_reports_the_objective_of_its_shared_weights_and_lowers_it():
    problem, basis, penalty, to_beta = posed(60, most=4)

    def objective(theta):
        loss = problem.objective(to_beta @ theta[:-1], theta[-1], a=None)
        return loss + L1 * np.abs(theta[:60]).sum() + L2 / 2 * theta[:-1] @ theta[:-1]

    workers, nonzeros = problem.workers(), np.append(np.diff(problem.x.tocsc().indptr), 1000)
    smooth = SmoothSolver(workers, Loss(10, 10), np.zeros(basis.size), Trace(), basis)
    smooth.solve(penalty, 1e-4, 500)
    exact = ExactMaxSolver(workers, 0.0, penalty, nonzeros, Trace())
    theta, reported, converged = exact.solve(smooth.theta, basis, 2e-4, 5000)
    assert converged and theta[60:-1].any()
    assert reported == pytest.approx(objective(theta)) and reported < objective(smooth.theta)


def test_the_mean_s_share_of_a_score_and_its_slopes():
    scores, users = np.random.default_rng(0).normal(size=9), Runs(np.array([4, 1, 4]))

    def naive(scores):
        bags = np.split(scores, [4, 5])
        return np.array([0.7 * logsumexp(2 * bag) / 2 + 0.3 * bag.mean() for bag in bags])

    pooled, shares, totals = pool(scores, users, 2.0, 0.3)
    slopes = [
        (naive(scores + step) - naive(scores - step)).sum() / 2e-6 for step in 1e-6 * np.eye(9)
    ]
    np.testing.assert_allclose(pooled, naive(scores))
    np.testing.assert_allclose(shares / users.spread(totals), slopes, atol=1e-8)
