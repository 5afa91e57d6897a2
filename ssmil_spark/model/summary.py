"""How a fit went."""

from dataclasses import dataclass

from ssmil_spark.selection.fit import FitReport


@dataclass(frozen=True)
class TrainingSummary(FitReport):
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
