"""A block's posts, each scored once, and its users as the page ranks them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ssmil_spark.core.arrays import Floats, Ints, Mask, Runs, offsets_of
from ssmil_spark.core.features import Matrix
from ssmil_spark.core.hashing import xxhash64
from ssmil_spark.core.linear import MessageScores
from ssmil_spark.text.attribution import WHOSE
from ssmil_spark.text.mentions import Mentions, TermList
from ssmil_spark.text.words import Tokens, tokenize
from ssmil_spark.users import blocks
from ssmil_spark.users.scoring import Scorer, evidence_order, top_rows

# Without a model, a symptom group counts 1, and a negated one this much.
_NEGATED_SYMPTOM = 0.01
NO_TIME = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Ranking:
    """By a model or, where there is none yet, by the number of symptom groups in a post."""

    scorer: Scorer | None
    symptoms: TermList
    watch: TermList

    def of(self, block: pa.Table) -> Ranked:
        block = blocks.completed(block, "text", "label", "message_id", "created_at", blocks.DAYS)
        block = blocks.with_column(block, "text", blocks.texts_of(block))
        tokens = tokenize(blocks.column(block, "text"))
        symptoms, watch = self.symptoms.find(tokens), self.watch.find(tokens)
        scored = self.scorer.score(block, tokens, blocks.users_of(block)) if self.scorer else None
        scores = scored.totals if scored else _symptom_scores(symptoms)
        return Ranked(self.scorer, block, tokens, scores, scored, symptoms, watch)


@dataclass(frozen=True)
class Ranked:
    scorer: Scorer | None
    posts: pa.Table
    tokens: Tokens
    scores: Floats
    scored: MessageScores | None
    symptoms: Mentions
    watch: Mentions

    def only(self, chosen: Mask) -> Ranked:
        if chosen.all():
            return self
        rows = np.flatnonzero(chosen)
        scored = self.scored and self.scored[rows]
        kept = (
            self.posts.take(rows),
            self.tokens.only(rows),
            self.scores[rows],
            scored,
            self.symptoms.in_posts(chosen),
            self.watch.in_posts(chosen),
        )
        return Ranked(self.scorer, *kept)

    @cached_property
    def users(self) -> Runs:
        return blocks.users_of(self.posts)

    @cached_property
    def tops(self) -> Ints:
        """Each user's evidence."""
        return top_rows(self.posts, self.users, self.scores, self._keywords)

    @cached_property
    def order(self) -> Ints:
        """All posts by user, each user's best first."""
        rows = np.arange(len(self.scores))
        return evidence_order(self.posts, self.users, self.scores, rows, self._keywords)

    @cached_property
    def user_verdicts(self) -> dict[str, Floats]:
        """score, probability and prediction."""
        if self.scorer is None:
            return self._verdicts(self.users.max(self.scores))
        return self._verdicts(self.scorer.model.pooling.user_scores(self.scores, self.users))

    def flagged_apart(self, rows: Ints, parts: Runs) -> Mask:
        """Whether each part of these posts would be flagged if its user had no others."""
        if self.scorer is None:
            return self._flags(parts.max(self.scores[rows]))
        scores = self.scores[rows]
        if self.scorer.model.screen is not None and not np.array_equal(
            parts.sizes, self.users.sizes
        ):
            # Which posts the encoder reads depends on the posts beside them.
            scores = self.scorer.score(self.posts.take(rows), self.tokens.only(rows), parts).totals
        return self._flags(self.scorer.model.pooling.user_scores(scores, parts))

    @property
    def flagged(self) -> Mask:
        return self._flags(self.user_verdicts["score"])

    @cached_property
    def telling(self) -> Mask:
        """The posts whose symptoms are their user's."""
        if self.scorer is None:
            return self._flags(self.scores)
        return self.scorer.telling(self.scores, self.tops)

    @cached_property
    def user_symptoms(self) -> Matrix:
        """Users by groups."""
        return self.by_user(self.symptoms.affirmed.by_group(), self.telling)

    @cached_property
    def user_watch(self) -> list[Matrix]:
        """For each of WHOSE, users by groups."""
        found = self.watch.affirmed
        return [self.by_user(found[found.whose == kind].by_group()) for kind in range(len(WHOSE))]

    def by_user(self, matrix: Matrix, counted: Mask | None = None) -> Matrix:
        """Whether any of a user's posts, or of the `counted` ones, has each column."""
        rows = np.arange(len(self.scores)) if counted is None else np.flatnonzero(counted)
        bounds = np.searchsorted(rows, offsets_of(self.users.sizes))
        shape = len(self.users), len(self.scores)
        return sparse.csr_array((np.ones(len(rows), bool), rows, bounds), shape) @ matrix

    @cached_property
    def labels(self) -> Floats:
        """Each user's, NaN where they have none."""
        return np.asarray(np.fmax.reduceat(self.posts["label"].to_numpy(), self.users.starts))

    @cached_property
    def user_ids(self) -> pa.ChunkedArray:
        return self.posts["user_id"].take(self.users.starts)

    @cached_property
    def last_times(self) -> Ints:
        """Each user's, in microseconds. NO_TIME where none of their posts has a date."""
        times = self.posts["created_at"].cast(pa.int64()).fill_null(NO_TIME).to_numpy()
        return np.asarray(np.maximum.reduceat(times, self.users.starts))

    def _flags(self, scores: Floats) -> Mask:
        return np.asarray(self._verdicts(scores)["prediction"] == 1)

    def _verdicts(self, scores: Floats) -> dict[str, Floats]:
        if self.scorer is not None:
            return self.scorer.verdicts(scores)
        unknown = np.full(len(scores), np.nan)
        return {"score": scores, "probability": unknown, "prediction": (scores >= 1).astype(float)}

    @property
    def _keywords(self) -> Matrix | None:
        return self.scored and self.scored.keywords


def _symptom_scores(found: Mentions) -> Floats:
    affirmed, mentioned = (np.diff(own.by_group().indptr) for own in (found.affirmed, found))
    return np.asarray(affirmed + _NEGATED_SYMPTOM * (mentioned - affirmed))


def columns_of(matrix: Matrix, row: int) -> list[int]:
    return sorted(matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]].tolist())


def post_ids(posts: pa.Table) -> pa.Array:
    """By which a verdict names its post. One with no message id is known by its time and text."""
    hashes = xxhash64(posts["created_at"], posts["text"]).view(np.uint64).tolist()
    made_up = pa.array([f"post#{value:X}" for value in hashes], pa.string())
    return pc.coalesce(blocks.column(posts, "message_id"), made_up)


def post_keys(posts: pa.Table) -> Ints:
    """Tells any two posts apart that differ at all."""
    return xxhash64(*(posts[name] for name in ("user_id", "message_id", "created_at", "text")))
