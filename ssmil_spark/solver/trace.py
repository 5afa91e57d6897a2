"""The record of a fit, iteration by iteration."""

from dataclasses import dataclass, field

from ssmil_spark.progress import advance


@dataclass
class Trace:
    quiet: bool = False
    passes: int = 0
    history: list[dict[str, float | None]] = field(default_factory=list)

    @property
    def iterations(self) -> int:
        return len(self.history)

    def record(
        self, objective: float | None, r: float, s: float | None = None, rho: float | None = None
    ) -> None:
        """r and s are ADMM's residuals. The fast sSSM gives its optimality residual as r."""
        self.history.append({"objective": objective, "r": r, "s": s, "rho": rho})
        if not self.quiet:
            advance("fitting", f"pass {self.passes}, residual {max(r, s or 0.0):.2g}")
