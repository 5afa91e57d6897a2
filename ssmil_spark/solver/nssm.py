"""The driver's half of Algorithm 1: the β-step, the residuals, and the rounds around them."""

import math
from dataclasses import asdict

import numpy as np

from ssmil_spark.solver import admm
from ssmil_spark.solver.arrays import Floats, Ints
from ssmil_spark.solver.least_squares import LeastSquaresStep
from ssmil_spark.solver.losses import Loss, Penalty
from ssmil_spark.solver.sssm import SmoothSolver
from ssmil_spark.solver.trace import Trace
from ssmil_spark.solver.workers import Workers, sparse_form, total

# A and B of the sSSM fits that lead up to the maximum.
_SHARPNESS = (30.0, 100.0)
_RHO = 0.25
# Multiples of the tolerance: for those fits, for a round's r and s, and for a round's gain.
_LOOSE, _TIGHT, _NO_GAIN = 10, 0.5, 0.05


class ExactMaxSolver:
    def __init__(
        self, workers: Workers, nu: float, penalty: Penalty, nonzeros: Ints, trace: Trace
    ) -> None:
        self._workers, self._nu, self._penalty, self._trace = workers, nu, penalty, trace
        self._nonzeros = nonzeros
        self._step: LeastSquaresStep | None = None

    def solve(
        self, theta: Floats, tolerance: float, max_iterations: int
    ) -> tuple[Floats, float, bool]:
        """From an sSSM fit, sharpen A and B, then run convex rounds while they pay."""
        limit = self._trace.iterations + max_iterations
        for sharpness in _SHARPNESS:
            loss = Loss(sharpness, sharpness, self._nu)
            smooth = SmoothSolver(self._workers, loss, theta, self._trace)
            smooth.solve(self._penalty, _LOOSE * tolerance, (limit - self._trace.iterations) // 4)
            theta = smooth.theta
        objective = self._objective(theta)
        enough = _TIGHT * tolerance * math.sqrt(max(objective, 1.0))
        while True:
            candidate, converged = self._iterate(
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
        return self._iterate(start, next_rho, tolerance, max_iterations, warm_a=0.0)

    def _iterate(
        self, start: Floats, next_rho: admm.Schedule, enough: float, limit: int, warm_a: float
    ) -> tuple[Floats, bool]:
        rho, theta, converged, lost = next_rho(None, 0.0, 0.0), start.copy(), False, True
        while not converged and self._trace.iterations < limit:
            if lost:
                step, gap, v2 = self._begin(theta, rho, warm_a)
                values = theta[step.columns]
            theta[step.columns] = values = step(values, -(gap + v2), rho)
            self._trace.passes += 1
            request = {"values": values, "columns": step.columns, "nu": self._nu, "rho": rho}
            reply = total(self._workers.ask("split_step", **request))
            if lost := bool(reply["lost"]):
                continue
            primal, tied_move = math.sqrt(reply["primal_squared"]), reply["tied_move_squared"]
            # The paper's s depends on the columns' units; the default form's does not.
            move = step.in_unit_columns(reply["move"]) if warm_a else reply["move"][:-1]
            dual = rho * math.sqrt(tied_move + move @ move)
            self._trace.record(None, primal, dual, rho)
            converged = max(primal, dual) <= enough
            previous_rho, rho = rho, next_rho(rho, primal, dual)
            gap = reply["gap"]
            v2 = (v2 + gap) * (previous_rho / rho)
        return theta, converged

    def _begin(
        self, theta: Floats, rho: float, warm_a: float
    ) -> tuple[LeastSquaresStep, Floats, Floats]:
        """Start a round: its β-step, with Xᵀ(S − Xθ) and Xᵀv₂ over that step's columns."""
        self._trace.passes += 1
        request = {"nu": self._nu, "rho": rho, "warm_a": warm_a, **sparse_form(theta)}
        pulls = total(self._workers.ask("begin_round", **request))
        # A held round frees the columns in use, and those that the duals nearly pull in.
        wanted = (theta != 0) | (rho * np.abs(pulls["v2"]) >= 0.7 * self._penalty.l1) | (not warm_a)
        columns = np.flatnonzero(wanted)
        if self._step is None or not np.isin(columns, self._step.columns).all():
            self._trace.passes += 1
            self._step = LeastSquaresStep(
                self._workers, self._nu, columns, self._nonzeros, self._penalty
            )
        return self._step, pulls["gap"][self._step.columns], pulls["v2"][self._step.columns]

    def _objective(self, theta: Floats) -> float:
        self._trace.passes += 1
        return objective(self._workers, Loss(math.inf, math.inf, self._nu), self._penalty, theta)


def objective(workers: Workers, loss: Loss, penalty: Penalty, theta: Floats) -> float:
    request = {"curvature": False, "full_reply": True, **sparse_form(theta), **asdict(loss)}
    replies = workers.ask("evaluate", **request)
    return float(total(replies)["loss"]) + penalty.value(theta)
