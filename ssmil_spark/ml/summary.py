"""How a fit went."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class TrainingSummary:
    solver: str
    objective: float
    converged: bool
    iterations: int
    iteration_limit: int
    passes: int  # over the data, by the final fit; the search counts its own
    history: list[dict[str, float | None]]  # objective, r, s and rho at each iteration
    users: dict[str, int]  # negative, positive and unlabelled
    messages: int
    settings: dict[str, Any]  # the values that were used, given or chosen
    search: dict[str, Any]  # reason, passes and trials
    workers: int
    relaunches: int
    seconds: dict[str, float]  # load, executors, channel, driver and total
    peak_worker_bytes: int  # of the largest Python worker, since it started
    spilled_bytes: int

    @property
    def outcome(self) -> str:
        if self.converged:
            return f"converged in {self.passes:,} passes"
        if self.iterations >= self.iteration_limit:
            return (
                f"did NOT converge: it reached the limit of {self.iteration_limit:,} iterations "
                "(raise max_iter, or the penalties)"
            )
        return f"did NOT converge: no step lowered the objective after {self.passes:,} passes"
