"""Everything that a fit learned. The commands and every estimator work with this one model."""

import uuid
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from ssmil_spark.core.features import EMBEDDING, KEYWORDS
from ssmil_spark.core.linear import LinearModel, Screen
from ssmil_spark.core.pooling import Pooling, shifted
from ssmil_spark.model.storage import SavedStage
from ssmil_spark.model.summary import TrainingSummary
from ssmil_spark.selection.checks import Checks
from ssmil_spark.selection.held_out import HeldOutScores
from ssmil_spark.text.encoder_files import EncoderPin
from ssmil_spark.text.grammar import grammar_of
from ssmil_spark.text.highlights import Highlighter
from ssmil_spark.text.letters import RunWeights
from ssmil_spark.text.lists import symptoms_of
from ssmil_spark.text.mentions import TermList
from ssmil_spark.text.negation import Negation
from ssmil_spark.users.embedding import Embedder, Share
from ssmil_spark.users.scoring import Scorer

KIND = "SSMModel"
_CANDIDATES_PER_KEYWORD = 50
_RUN_WEIGHTS = "coefficient", "screen"


@dataclass(frozen=True)
class TrainedModel:
    linear: LinearModel
    names: list[str]
    negation: Negation | None  # by which it reads text; None if it reads features
    threshold: float
    held_out: HeldOutScores | None
    summary: TrainingSummary
    checks: Checks
    encoder: str | None = None  # where it is now
    encoder_pin: EncoderPin | None = None
    grammar: str | None = None  # the text of the user's own, if they gave one
    symptoms: str | None = None  # likewise
    spelling: RunWeights | None = None  # of the default model with a learned vocabulary
    uid: str = field(default_factory=lambda: f"{KIND}_{uuid.uuid4().hex[-12:]}")

    @property
    def reads_text(self) -> bool:
        return self.negation is not None

    @property
    def columns(self) -> list[str]:
        """Those that a message needs, to be scored."""
        needed = {
            "text": self.reads_text or self.encoder_pin,
            "features": not self.reads_text,
        }
        return [name for name in needed if needed[name]]

    def strongest_keywords(self, count: int = 10, raising: bool = True) -> list[tuple[str, float]]:
        weights = self.linear.keyword_weights
        toward = weights if raising else -weights
        ranked = np.argsort(-toward, kind="stable")[: np.count_nonzero(toward > 0)]
        if self._highlighter and len(ranked := ranked[: _CANDIDATES_PER_KEYWORD * count]):
            ranked = ranked[
                self._highlighter.stand_alone(pa.array([self.names[j] for j in ranked]))
            ]
        return [(self.names[j], float(weights[j])) for j in ranked[:count]]

    def with_odds_shifted(self, log_odds: float) -> TrainedModel:
        """It flags the same users."""
        pooling = replace(self.linear.pooling, offset=self.linear.pooling.offset + log_odds)
        linear = replace(self.linear, pooling=pooling)
        return replace(self, linear=linear, threshold=shifted(self.threshold, log_odds))

    def scorer(self, share: Share) -> Scorer:
        pin, names = self.encoder_pin, pa.array(self.names, pa.string())
        embedder = Embedder.named(self.encoder or pin.name, share, pin) if pin else None
        reading = self.negation, embedder, self.spelling, self._highlighter
        return Scorer(self.linear, self.threshold, names, *reading)

    @cached_property
    def _highlighter(self) -> Highlighter | None:
        """Where nearly every word has a weight, single terms would be poor evidence."""
        if self.spelling is None:
            return None
        return Highlighter(self.symptom_list, grammar_of(self.grammar))

    @cached_property
    def symptom_list(self) -> TermList:
        return TermList(symptoms_of(self.symptoms), grammar_of(self.grammar))

    def saved(self) -> SavedStage:
        linear, held_out, screen = self.linear, self.held_out, self.linear.screen
        learned = {
            "reads_text": self.reads_text,
            "negation": self.negation and self.negation.sections,
            "grammar": self.grammar,
            "symptoms": self.symptoms,
            "weighting": linear.weighting,
            "intercept": linear.intercept,
            "pooling": asdict(linear.pooling),
            "blank_score": linear.blank_score,
            "encoder": self.encoder_pin and asdict(self.encoder_pin),
            "screen": screen and {k: v for k, v in vars(screen).items() if k != "coefficients"},
            "encoder_coefficients": linear.weights.get(EMBEDDING, np.empty(0)).tolist(),
            "held_out": held_out
            and {k: v.tolist() for k, v in asdict(held_out).items() if v is not None},
            "checks": asdict(self.checks),
            "summary": asdict(self.summary),
        }
        params = {"threshold": self.threshold} | ({"encoder": self.encoder} if self.encoder else {})
        terms = pa.table(
            {"name": self.names, "coefficient": linear.coefficients, "idf": linear.idf}
        )
        if screen is not None:
            terms = terms.append_column("screen", [screen.coefficients])
        runs = self.spelling
        spelling = runs and pa.table([runs.hashes, *runs.weights.T], ["hash", *_RUN_WEIGHTS])
        return SavedStage(KIND, self.uid, params, learned, terms, spelling)

    @classmethod
    def restored(cls, saved: SavedStage) -> TrainedModel:
        learned, terms, held_out = saved.learned, saved.terms, saved.learned["held_out"]
        assert terms is not None
        weights = {KEYWORDS: terms["coefficient"].to_numpy()}
        if learned["encoder_coefficients"]:
            weights[EMBEDDING] = np.array(learned["encoder_coefficients"], dtype=float)
        linear = LinearModel(
            learned["weighting"],
            terms["idf"].to_numpy(),
            weights,
            learned["intercept"],
            Pooling(**learned["pooling"]),
            learned["screen"] and Screen(terms["screen"].to_numpy(), **learned["screen"]),
            learned["blank_score"],
        )
        spelling = None
        if (runs := saved.spelling) is not None:
            by_run = np.column_stack([runs[name].to_numpy() for name in _RUN_WEIGHTS])
            spelling = RunWeights(runs["hash"].to_numpy(), by_run)
        return cls(
            linear,
            terms["name"].to_pylist(),
            Negation(learned["negation"]) if learned["reads_text"] else None,
            saved.params.get("threshold", 0.5),
            held_out and HeldOutScores(**{k: np.array(v) for k, v in held_out.items()}),
            TrainingSummary(**learned["summary"]),
            Checks(**learned["checks"]),
            saved.params.get("encoder"),
            learned["encoder"] and EncoderPin(**learned["encoder"]),
            learned["grammar"],
            learned["symptoms"],
            spelling,
            saved.uid,
        )
