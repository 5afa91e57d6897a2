"""The β/η/v loop of Algorithm 2, and the paper's three schedules for ρ."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ssmil_spark.core.arrays import Floats

SCHEDULES = ("constant", "adaptive", "increasing")

# (ρ, r, s) of one iteration -> ρ of the next. It is first called with ρ = None.
Schedule = Callable[[float | None, float, float], float]

_MODEL_ITERATIONS = 200


class Iterate(NamedTuple):
    eta: Floats
    primal: float  # r
    dual: float  # s
    rho: float


def schedule(name: str, max_iterations: int) -> Schedule:
    def next_rho(rho: float | None, primal: float, dual: float) -> float:
        if name == "increasing":
            return (rho or 0.0) + 2 / max_iterations
        if rho is None or name == "constant":
            return 1.0
        if primal > 4 * dual:
            return 2 * rho
        return rho / 2 if 4 * primal < dual else rho

    return next_rho


def soft_threshold(values: Floats, by: Floats) -> Floats:
    return values - np.minimum(np.maximum(values, -by), by)


def iterate(
    beta_step: Callable[[Floats, float], Floats],
    l1: Floats,
    eta: Floats,
    v: Floats,
    next_rho: Schedule,
) -> Iterator[Iterate]:
    """Minimise h(β) + Σ l1 |η| subject to β = η.

    `beta_step(target, ρ)` minimises h(β) + (ρ / 2) ‖β − target‖².
    """
    rho = next_rho(None, 0.0, 0.0)
    while True:
        beta = beta_step(eta - v, rho)
        previous, eta = eta, soft_threshold(beta + v, l1 / rho)
        gap = beta - eta
        state = Iterate(eta, norm(gap), rho * norm(eta - previous), rho)
        yield state
        rho = next_rho(rho, state.primal, state.dual)
        v = (v + gap) * (state.rho / rho)


def minimise_model(
    solve: Callable[[Floats], Floats],
    rho: float,
    gradient: Floats,
    start: Floats,
    l1: Floats,
    accuracy: float,
) -> Floats:
    """Minimise gradient·d + ½ dᵀHd + Σ l1 |start + d|, given `solve(x)` = (H + ρI)⁻¹x.

    Returns start + d once the residuals are below `accuracy` times the length of d.
    """
    states = iterate(
        lambda target, _: start + solve(rho * (target - start) - gradient),
        l1,
        start,
        np.where(start == 0, np.clip(-gradient, -l1, l1), np.sign(start) * l1) / rho,
        lambda *_: rho,
    )
    for count, state in enumerate(states, 1):
        residual = max(state.primal, state.dual / rho)
        if count == _MODEL_ITERATIONS or residual <= accuracy * norm(state.eta - start):
            break
    return state.eta


def norm(vector: Floats) -> float:
    return float(np.sqrt(vector @ vector))
