"""The driver's half of Algorithm 1: the β-step, the residuals, and the rounds around them."""

import math
from collections.abc import Iterator

import numpy as np

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.core.losses import Loss, Penalty
from ssmil_spark.solver import admm
from ssmil_spark.solver.basis import Basis
from ssmil_spark.solver.least_squares import LeastSquaresStep
from ssmil_spark.solver.nssm_requests import BeginRound, SplitStep
from ssmil_spark.solver.shard import Shard, SparseTheta
from ssmil_spark.solver.sssm import SmoothSolver
from ssmil_spark.solver.sssm_requests import Evaluate
from ssmil_spark.solver.trace import Trace
from ssmil_spark.solver.workers import Workers, total

# A and B of the sSSM fits that lead up to the maximum.
_SHARPNESS = (30.0, 100.0)
_RHO = 0.25
# Multiples of the tolerance: for those fits, for a round's r and s, and for a round's gain.
_LOOSE, _TIGHT, _NO_GAIN = 10, 0.5, 0.05


class ExactMaxSolver:
    def __init__(
        self, workers: Workers[Shard], nu: float, penalty: Penalty, nonzeros: Ints, trace: Trace
    ) -> None:
        self._workers, self._nu, self._penalty, self._trace = workers, nu, penalty, trace
        self._nonzeros = nonzeros
        self._step: LeastSquaresStep | None = None
        self._held = np.zeros(len(nonzeros))  # the part of β that the rounds leave as it is

    def solve(
        self, theta: Floats, basis: Basis, tolerance: float, max_iterations: int
    ) -> tuple[Floats, float, bool]:
        """From an sSSM fit, sharpen A and B, then run convex rounds while they pay. The rounds
        move δ and β0, and any γ stays where the sharpest sSSM put it."""
        limit, whole = self._trace.iterations + max_iterations, self._penalty
        for sharpness in _SHARPNESS:
            loss = Loss(sharpness, sharpness, self._nu)
            smooth = SmoothSolver(self._workers, loss, theta, self._trace, basis)
            smooth.solve(whole, _LOOSE * tolerance, (limit - self._trace.iterations) // 4)
            theta = smooth.theta
        moving, shared = np.append(np.arange(basis.width), -1), theta.copy()
        shared[moving] = 0.0
        self._penalty, self._held = whole[moving], basis.weights(shared)
        shared_penalty = whole.value(shared)
        shared[moving], objective, converged = self._rounds(theta[moving], tolerance, limit)
        return shared, objective + shared_penalty, converged

    def _rounds(self, theta: Floats, tolerance: float, limit: int) -> tuple[Floats, float, bool]:
        objective = self._objective(theta)
        enough = _TIGHT * tolerance * math.sqrt(max(objective, 1.0))
        while True:
            candidate, converged = self._round(
                theta, lambda *_: _RHO, enough, limit, warm_a=_SHARPNESS[-1]
            )
            gain = objective - self._objective(candidate)
            if gain > 0:
                theta, objective = candidate, objective - gain
            if not converged or gain <= _NO_GAIN * tolerance * max(objective, 1.0):
                return theta, objective, converged

    def solve_as_printed(
        self, schedule: str, tolerance: float, max_iterations: int
    ) -> tuple[Floats, bool]:
        """Algorithm 1 from zero: the same loop with nothing held."""
        next_rho = admm.schedule(schedule, max_iterations)
        start = np.zeros(len(self._penalty.l1))
        return self._round(start, next_rho, tolerance, max_iterations, warm_a=None)

    def _round(
        self,
        theta: Floats,
        next_rho: admm.Schedule,
        enough: float,
        limit: int,
        warm_a: float | None,
    ) -> tuple[Floats, bool]:
        """Iterate until r and s are `enough`. After the loss of a worker, begin again from θ."""
        theta, rho = theta.copy(), next_rho(None, 0.0, 0.0)
        while self._trace.iterations < limit:
            for primal, dual, used in self._iterations(theta, rho, next_rho, warm_a):
                self._trace.record(None, primal, dual, used)
                if (converged := max(primal, dual) <= enough) or self._trace.iterations >= limit:
                    return theta, converged
                rho = next_rho(used, primal, dual)
        return theta, False

    def _iterations(
        self, theta: Floats, rho: float, next_rho: admm.Schedule, warm_a: float | None
    ) -> Iterator[tuple[float, float, float]]:
        """Algorithm 1, which moves `theta` in place. Gives r, s and ρ, until a worker is lost."""
        beta_step, gap, v2 = self._begin(theta, rho, warm_a)
        columns = beta_step.columns
        while True:
            # On the driver: the β-step, from Xᵀ(S − Xθ) and Xᵀv₂.
            theta[columns] = beta_step(theta[columns], -(gap + v2), rho)
            weights = theta[columns] + self._held[columns]

            # On the workers: the ε-step, the S-step and the dual updates.
            self._trace.passes += 1
            replies = self._workers.ask(SplitStep(weights, columns, self._nu, rho))
            if len(answers := [reply for reply in replies if reply is not None]) < len(replies):
                return
            found = total(answers)

            # The residuals. The paper's s depends on the columns' units; the default form's not.
            move = beta_step.in_unit_columns(found.move) if warm_a else found.move[:-1]
            primal = math.sqrt(found.primal_squared)
            dual = rho * math.sqrt(found.tied_move_squared + move @ move)
            yield primal, dual, rho

            # Xᵀv₂ follows the workers' dual update, and is rescaled with ρ as theirs is.
            previous, rho = rho, next_rho(rho, primal, dual)
            gap, v2 = found.gap, (v2 + found.gap) * (previous / rho)

    def _begin(
        self, theta: Floats, rho: float, warm_a: float | None
    ) -> tuple[LeastSquaresStep, Floats, Floats]:
        """Start a round: its β-step, with Xᵀ(S − Xθ) and Xᵀv₂ over that step's columns."""
        self._trace.passes += 1
        weights = SparseTheta.of(theta + self._held)
        pulls = total(self._workers.ask(BeginRound(weights, self._nu, rho, warm_a)))
        # A held round frees the columns in use, and those that the duals nearly pull in.
        wanted = (theta != 0) | (rho * np.abs(pulls.v2) >= 0.7 * self._penalty.l1) | (not warm_a)
        columns = np.flatnonzero(wanted | (self._held != 0))
        if self._step is None or not np.isin(columns, self._step.columns).all():
            self._trace.passes += 1
            self._step = LeastSquaresStep(
                self._workers, self._nu, columns, self._nonzeros, self._penalty
            )
        return self._step, pulls.gap[self._step.columns], pulls.v2[self._step.columns]

    def _objective(self, theta: Floats) -> float:
        self._trace.passes += 1
        loss = Loss(math.inf, math.inf, self._nu)
        return loss_at(self._workers, loss, theta + self._held) + self._penalty.value(theta)


def loss_at(workers: Workers[Shard], loss: Loss, weights: Floats) -> float:
    return float(total(workers.ask(Evaluate(loss, SparseTheta.of(weights)))).loss)
