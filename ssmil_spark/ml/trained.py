"""Everything that a fit learned, and its stored form: a JSON object and a table."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ssmil_spark.ml.summary import TrainingSummary
from ssmil_spark.solver.linear import LinearModel, Pooling
from ssmil_spark.solver.scores import HeldOutScores


@dataclass(frozen=True)
class Trained:
    linear: LinearModel
    names: list[str]
    reads_text: bool
    encoder_fingerprint: str | None
    held_out: HeldOutScores | None
    summary: TrainingSummary

    def stored(self) -> tuple[dict[str, Any], pa.Table]:
        linear, held_out = self.linear, self.held_out
        facts = {
            "reads_text": self.reads_text,
            "weighting": linear.weighting,
            "intercept": linear.intercept,
            "pooling": asdict(linear.pooling),
            "encoder_fingerprint": self.encoder_fingerprint,
            "encoder_coefficients": linear.encoder_coefficients.tolist(),
            "held_out": held_out and {k: v.tolist() for k, v in asdict(held_out).items()},
            "summary": asdict(self.summary),
        }
        return facts, pa.table(
            {"name": self.names, "coefficient": linear.coefficients, "idf": linear.idf}
        )

    @classmethod
    def restored(cls, facts: dict[str, Any], table: pa.Table) -> "Trained":
        linear = LinearModel(
            facts["weighting"],
            table["idf"].to_numpy(),
            table["coefficient"].to_numpy(),
            np.array(facts["encoder_coefficients"], dtype=float),
            facts["intercept"],
            Pooling(**facts["pooling"]),
        )
        held_out = facts["held_out"]
        return cls(
            linear,
            table["name"].to_pylist(),
            facts["reads_text"],
            facts["encoder_fingerprint"],
            held_out and HeldOutScores(**{k: np.array(v) for k, v in held_out.items()}),
            TrainingSummary(**facts["summary"]),
        )
