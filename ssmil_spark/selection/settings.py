"""What a user can set about a fit. None leaves a value to the search, or to its default."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ssmil_spark.core.features import WEIGHTINGS
from ssmil_spark.errors import InputError
from ssmil_spark.solver.admm import SCHEDULES

SOLVERS = ("sssm", "nssm")
PAPER_SHARPNESS = 10.0
_PAPER_ITERATIONS = {"sssm": 20, "nssm": 2000}
_ITERATIONS = {"sssm": 3000, "nssm": 10_000}


@dataclass(frozen=True)
class Settings:
    solver: str = "sssm"
    l1: float | None = None
    l2: float | None = None
    nu: float | None = None
    a: float | None = None
    mean_weight: float | None = None
    b: float = PAPER_SHARPNESS
    weighting: str | None = None
    standardization: bool | None = None
    size_term: bool | None = None
    l1_grid: Sequence[float] | None = None
    search_messages: int = 500_000
    seed: int = 0
    as_printed: bool = False
    rho_schedule: str = "constant"
    tol: float = 2e-4
    max_iter: int | None = None

    def __post_init__(self) -> None:
        choices = {"solver": SOLVERS, "weighting": WEIGHTINGS, "rho_schedule": SCHEDULES}
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in (None, *allowed):
                raise InputError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")
        penalties = [(name, getattr(self, name)) for name in ("l1", "l2", "nu")]
        for name, value in [*penalties, *(("l1_grid", l1) for l1 in self.l1_grid or ())]:
            if value is not None and not 0 <= value < math.inf:
                raise InputError(f"{name} must be zero or a positive number, not {value}")
        for name in ("a", "b", "tol", "max_iter", "search_messages"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"{name} must be a positive number, not {value}")
        if self.mean_weight is not None and not 0 <= self.mean_weight < 1:
            raise InputError(f"mean_weight must be at least 0 and below 1, not {self.mean_weight}")
        if self.mean_weight and self.solver == "nssm":
            raise InputError("the nssm pools by the maximum alone: leave out mean_weight")
        if self.l1_grid and self.l1 is not None:
            raise InputError("give l1 or l1_grid, not both")
        if self.as_printed and self.l1 is None:
            raise InputError("as_printed has no search: give l1 (the paper has 1)")

    @property
    def plain(self) -> bool:
        """Whether the model is the paper's own: a weight for each column, and nothing shared."""
        return self.l1 is not None or bool(self.l1_grid)

    @property
    def weighs_unlabelled(self) -> bool:
        """Whether the paper's term for unlabelled users may be on, which takes all of them."""
        return self.plain if self.nu is None else self.nu > 0

    @property
    def iteration_limit(self) -> int:
        return self.max_iter or (_PAPER_ITERATIONS if self.as_printed else _ITERATIONS)[self.solver]


@dataclass(frozen=True)
class Hyperparameters:
    """The values that define one objective."""

    weighting: str
    standardization: bool
    size_term: bool
    encoder_weight: float
    l1: float
    l2: float
    nu: float
    a: float
    b: float
    guessed: bool = False  # unlabelled users count with pseudo-labels
    mean_weight: float = 0.0
    symptom_list: bool = False  # listed symptoms share a weight
    examples: bool = False  # likeness to the example sentences has a weight
