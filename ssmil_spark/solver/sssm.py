"""The sSSM solver: a quasi-Newton model on the driver, minimised by ADMM, then a line search."""

import math
from dataclasses import dataclass

import numpy as np

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.core.losses import Loss, Penalty
from ssmil_spark.solver import admm
from ssmil_spark.solver.basis import Basis
from ssmil_spark.solver.preconditioner import Preconditioner
from ssmil_spark.solver.quasi_newton import QuasiNewton
from ssmil_spark.solver.shard import Shard, SparseTheta
from ssmil_spark.solver.sssm_requests import Evaluate
from ssmil_spark.solver.trace import Trace
from ssmil_spark.solver.workers import Workers, total

# Up to this many columns are all in play. Past it, passes carry a working set only.
NARROW = 4096
_BACKTRACKS = 30
# The curvature costs two more products, so it is kept until the objective has fallen by this
# share, or for this many steps.
_REFRESH_SHARE, _REFRESH_AGE = 0.1, 10


@dataclass(frozen=True)
class _Point:
    """θ and what a pass found there, over the working set."""

    theta: Floats
    loss: float
    gradient: Floats
    moments: Floats

    def objective(self, penalty: Penalty) -> float:
        return self.loss + penalty.value(self.theta)

    def preconditioner(self, penalty: Penalty) -> Preconditioner:
        return Preconditioner.from_moments(self.moments[0], self.moments[1], penalty.l2)

    def violations(self, penalty: Penalty, preconditioner: Preconditioner) -> Floats:
        """The shortest subgradient of the objective, in the preconditioner's coordinates."""
        slope = preconditioner.gradient_in(self.gradient + penalty.smooth_gradient(self.theta))
        if penalty.is_smooth:
            return slope
        l1, signs = penalty.l1 / preconditioner.roots, np.sign(self.theta)
        return np.where(signs == 0, admm.soft_threshold(slope, l1), slope + signs * l1)


@dataclass(frozen=True)
class _WorkingSet:
    variables: Ints  # of θ
    basis: Basis  # from those to the weights of the next
    columns: Ints  # of X


class SmoothSolver:
    """Minimises one loss. It keeps its place and its model from one penalty to the next."""

    def __init__(
        self,
        workers: Workers[Shard],
        loss: Loss,
        start: Floats,
        trace: Trace,
        basis: Basis | None = None,
    ) -> None:
        self._workers, self._loss, self._trace = workers, loss, trace
        self._width, self._basis = len(start), basis or Basis(len(start) - 1)
        self._working: _WorkingSet | None = None
        self._model = QuasiNewton()
        self._point = self._evaluate(start, None)

    @property
    def theta(self) -> Floats:
        if self._working is None:
            return self._point.theta
        return SparseTheta(self._point.theta, self._working.variables, self._width).dense()

    @property
    def loss(self) -> float:
        return self._point.loss

    def solve(self, penalty: Penalty, tolerance: float, max_iterations: int) -> bool:
        """Move to the minimum. False if the iterations ran out, or no step helped."""
        limit = self._trace.iterations + max_iterations
        if self._width <= NARROW or penalty.is_smooth:
            self._widen()
            return self._descend(penalty, tolerance, limit)
        while True:
            self._widen()
            here = self._point
            violations = here.violations(penalty, here.preconditioner(penalty))
            residual = _residual(violations, here.objective(penalty))
            if residual <= tolerance or self._trace.iterations >= limit:
                return residual <= tolerance
            working = self._narrow(violations, penalty)
            before = self._trace.iterations
            self._descend(penalty[working], max(0.7 * tolerance, 0.05 * residual), limit)
            if self._trace.iterations == before:
                return False

    def _descend(self, penalty: Penalty, tolerance: float, limit: int) -> bool:
        objective, preconditioner = (
            self._point.objective(penalty),
            self._point.preconditioner(penalty),
        )
        refreshed_at, age, restarted = math.inf, 0, False
        while (
            residual := _residual(self._point.violations(penalty, preconditioner), objective)
        ) > tolerance:
            if self._trace.iterations >= limit:
                return False
            refresh = refreshed_at - objective > _REFRESH_SHARE * objective or age == _REFRESH_AGE
            refreshed_at, age = (objective, 0) if refresh else (refreshed_at, age + 1)
            if (lowered := self._step(penalty, preconditioner, objective, refresh)) is not None:
                objective, preconditioner = (
                    lowered,
                    self._point.preconditioner(penalty) if refresh else preconditioner,
                )
                self._trace.record(objective, residual)
            elif restarted:
                return False
            else:
                self._model, self._point = QuasiNewton(), self._evaluate(self._point.theta, None)
                preconditioner, refreshed_at = self._point.preconditioner(penalty), math.inf
            restarted = lowered is None
        return True

    def _step(
        self, penalty: Penalty, preconditioner: Preconditioner, objective: float, refresh: bool
    ) -> float | None:
        """Move toward the model's minimum, and give the new objective if it is lower."""
        here, length = self._point, 1.0
        gradient = here.gradient + penalty.smooth_gradient(here.theta)
        target = self._model.propose(here.theta, gradient, penalty, preconditioner)
        direction = target - here.theta
        promised = float(gradient @ direction)
        promised += penalty.l1_term(target) - penalty.l1_term(here.theta)
        for _ in range(_BACKTRACKS if promised < 0 else 0):
            there = self._evaluate(target, None if refresh else here.moments)
            change = (lowered := there.objective(penalty)) - objective
            if change <= 1e-4 * length * promised and change < 0:
                pair = there.theta - here.theta, there.gradient - here.gradient
                self._model.add(*pair, -promised * length**2, preconditioner)
                self._point = there
                return lowered
            # The minimum of the parabola through what is known, within reason.
            shrink = -length * promised / (2 * (change - length * promised))
            length *= min(shrink, 0.5) if shrink > 0.05 else 0.05
            target = here.theta + length * direction
        return None

    def _evaluate(self, theta: Floats, moments: Floats | None) -> _Point:
        """One pass. With no `moments` to carry over, it measures them too."""
        working = self._working
        basis, columns = (working.basis, working.columns) if working else (self._basis, None)
        weights = basis.weights(theta)
        mostly_zero = working is None and 2 * np.count_nonzero(weights) < len(weights)
        sent = SparseTheta.of(weights) if mostly_zero else weights
        self._trace.passes += 1
        found = total(self._workers.ask(Evaluate(self._loss, sent, columns, moments is None)))
        if moments is None:
            moments = basis.moments(found.moments)
        return _Point(theta, found.loss, basis.gradient(found.gradient), moments)

    def _widen(self) -> None:
        if self._working is not None:
            theta, self._working, self._model = self.theta, None, QuasiNewton()
            self._point = self._evaluate(theta, None)

    def _narrow(self, violations: Floats, penalty: Penalty) -> Ints:
        """Keep the columns in use, and twice as many of those that violate optimality most."""
        here = self._point
        chosen = (here.theta != 0) | (penalty.l1 == 0) & (violations != 0)
        candidates = np.flatnonzero(~chosen & (np.abs(here.gradient) > 0.8 * penalty.l1))
        room = max(NARROW, 2 * int(chosen[: self._basis.width].sum() + chosen[-1]))
        chosen[candidates[np.argsort(-np.abs(violations[candidates]), kind="stable")[:room]]] = True
        chosen[-1] = True
        working = np.flatnonzero(chosen)
        occurring = here.moments[1, : self._basis.width] > 0
        self._working = _WorkingSet(working, *self._basis.narrowed(working, occurring))
        self._model = QuasiNewton()
        self._point = _Point(
            here.theta[working], here.loss, here.gradient[working], here.moments[:, working]
        )
        return working


def _residual(violations: Floats, objective: float) -> float:
    """Its square is about twice the share of the objective that is left to gain."""
    return admm.norm(violations) / math.sqrt(max(objective, 1.0))


def solve_as_printed(
    workers: Workers[Shard],
    loss: Loss,
    penalty: Penalty,
    schedule: str,
    tolerance: float,
    max_iterations: int,
    trace: Trace,
) -> tuple[Floats, bool]:
    """Algorithm 2 from zero: the same ADMM loop, with the true loss in the β-step."""
    zeros = np.zeros(len(penalty.l1))
    inner_trace = Trace(quiet=True)
    solver = SmoothSolver(workers, loss, zeros, inner_trace)

    def beta_step(target: Floats, rho: float) -> Floats:
        ridge = np.append(penalty.l2[:-1] + rho, 0.0)
        anchor = np.append(rho * target[:-1] / ridge[:-1], 0.0)
        solver.solve(Penalty(zeros, ridge, anchor), 1e-5, 200)
        return solver.theta

    states = admm.iterate(
        beta_step, penalty.l1, zeros, zeros, admm.schedule(schedule, max_iterations)
    )
    for count, state in enumerate(states, 1):
        trace.record(solver.loss + penalty.value(state.eta), state.primal, state.dual, state.rho)
        converged = max(state.primal, state.dual) <= tolerance
        if converged or count == max_iterations:
            break
    trace.passes += inner_trace.passes
    return state.eta, converged
