"""Everything that a fit learned. The commands and every estimator work with this one model."""

import uuid
from dataclasses import asdict, dataclass, field

import numpy as np
import pyarrow as pa

from ssmil_spark.core.features import EMBEDDING, KEYWORDS
from ssmil_spark.core.linear import LinearModel, Pooling
from ssmil_spark.errors import InputError
from ssmil_spark.model.storage import SavedStage
from ssmil_spark.model.summary import TrainingSummary
from ssmil_spark.selection.held_out import HeldOutScores
from ssmil_spark.text.negation import Negation
from ssmil_spark.users.embedding import Embedder, Share
from ssmil_spark.users.scoring import Scorer

KIND = "SSMModel"


@dataclass(frozen=True)
class TrainedModel:
    linear: LinearModel
    names: list[str]
    negation: Negation | None  # by which it reads text; None if it reads features
    threshold: float
    held_out: HeldOutScores | None
    summary: TrainingSummary
    encoder: str | None = None
    encoder_fingerprint: str | None = None
    grammar: str | None = None  # the text of the user's own, if they gave one
    uid: str = field(default_factory=lambda: f"{KIND}_{uuid.uuid4().hex[-12:]}")

    @property
    def reads_text(self) -> bool:
        return self.negation is not None

    @property
    def columns(self) -> list[str]:
        """Those that a message needs, to be scored."""
        needed = {
            "text": self.reads_text or self.encoder_fingerprint,
            "features": not self.reads_text,
        }
        return [name for name in needed if needed[name]]

    def strongest_keywords(self, count: int = 10, raising: bool = True) -> list[tuple[str, float]]:
        weights = self.linear.coefficients
        toward = weights if raising else -weights
        ranked = np.argsort(-toward, kind="stable")[:count]
        return [(self.names[j], float(weights[j])) for j in ranked if toward[j] > 0]

    def scorer(self, share: Share) -> Scorer:
        embedder = None
        if self.encoder_fingerprint is not None:
            embedder = Embedder.named(self.encoder or "", share)
            if embedder.fingerprint != self.encoder_fingerprint:
                raise InputError(
                    f"{embedder.name} is not the encoder that this model was trained with"
                )
        names = pa.array(self.names, pa.string())
        return Scorer(self.linear, self.threshold, names, self.negation, embedder)

    def saved(self) -> SavedStage:
        linear, held_out = self.linear, self.held_out
        learned = {
            "reads_text": self.reads_text,
            "negation": self.negation and self.negation.sections,
            "grammar": self.grammar,
            "weighting": linear.weighting,
            "intercept": linear.intercept,
            "pooling": asdict(linear.pooling),
            "encoder_fingerprint": self.encoder_fingerprint,
            "encoder_coefficients": linear.weights.get(EMBEDDING, np.empty(0)).tolist(),
            "held_out": held_out and {k: v.tolist() for k, v in asdict(held_out).items()},
            "summary": asdict(self.summary),
        }
        params = {"threshold": self.threshold} | ({"encoder": self.encoder} if self.encoder else {})
        terms = pa.table(
            {"name": self.names, "coefficient": linear.coefficients, "idf": linear.idf}
        )
        return SavedStage(KIND, self.uid, params, learned, terms)

    @classmethod
    def restored(cls, saved: SavedStage) -> TrainedModel:
        learned, terms, held_out = saved.learned, saved.terms, saved.learned["held_out"]
        assert terms is not None
        weights = {KEYWORDS: terms["coefficient"].to_numpy()}
        if learned["encoder_coefficients"]:
            weights[EMBEDDING] = np.array(learned["encoder_coefficients"], dtype=float)
        pooling, idf = Pooling(**learned["pooling"]), terms["idf"].to_numpy()
        return cls(
            LinearModel(learned["weighting"], idf, weights, learned["intercept"], pooling),
            terms["name"].to_pylist(),
            Negation(learned["negation"]) if learned["reads_text"] else None,
            saved.params.get("threshold", 0.5),
            held_out and HeldOutScores(**{k: np.array(v) for k, v in held_out.items()}),
            TrainingSummary(**learned["summary"]),
            saved.params.get("encoder"),
            learned["encoder_fingerprint"],
            learned["grammar"],
            saved.uid,
        )
