"""Scoring on the executors: messages one by one, or users with their evidence."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from ssmil_spark.cluster import rows
from ssmil_spark.cluster.grouping import blocks_of_users, chunks_of
from ssmil_spark.cluster.spill import Store
from ssmil_spark.solver.arrays import Floats, Ints, Runs, offsets_of, ranges, run_starts
from ssmil_spark.solver.features import Matrix
from ssmil_spark.solver.linear import LinearModel
from ssmil_spark.text.vocabulary import Vocabulary
from ssmil_spark.text.words import Tokens, tokenize

_MOST_KEYWORDS = 10
# Among a user's equally scored messages the earliest wins, then the lowest id, then the text.
_TIE_BREAKERS = ("created_at", "message_id", rows.TEXT)


@dataclass(frozen=True)
class Scorer:
    model: LinearModel
    threshold: float
    vocabulary: Vocabulary | None  # None for a model of given features
    names: pa.Array

    def messages(
        self, own_columns: int, batches: Iterable[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        """Each row's first `own_columns`, then its score, verdict and keywords."""
        for table in chunks_of(batches):
            features = self._features(table, self._tokens(table))
            scores, *parts = self.model.score_parts(features, *rows.embeddings_of(table))
            added = self._verdicts(scores) | self._evidence(features, parts)
            own = table.columns[:own_columns]
            names = [*table.column_names[:own_columns], *added]
            yield from pa.table([*own, *added.values()], names).to_batches()

    def users(
        self, watch: Vocabulary | None, budget: int, batches: Iterable[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        """A row per user. Columns whose names start with no underscore come from the top row."""
        for table in blocks_of_users(batches, Store(budget)):
            users, tokens = rows.users_of(table), self._tokens(table, needed=watch is not None)
            features = self._features(table, tokens)
            scores, *parts = self.model.score_parts(features, *rows.embeddings_of(table))
            tops = _top_rows(table, users, scores, features)
            shown = [name for name in table.column_names if name[0] != "_" or name == rows.TEXT]
            columns = {name: table[name].take(tops) for name in shown}
            columns |= self._verdicts(self.model.pooling.user_scores(scores, users))
            columns |= {"n_messages": users.sizes}
            columns |= self._evidence(features[tops], [part[tops] for part in parts])
            if watch is not None and tokens is not None:
                columns |= _watch_hits(table, users, tokens, watch)
            yield from pa.table(columns).to_batches()

    def _tokens(self, table: pa.Table, needed: bool = False) -> Tokens | None:
        return tokenize(rows.texts_of(table)) if needed or self.vocabulary is not None else None

    def _features(self, table: pa.Table, tokens: Tokens | None) -> Matrix:
        if self.vocabulary is None or tokens is None:
            return self.model.weigh(rows.features_of(table, len(self.names)))
        return self.model.weigh(self.vocabulary.count(tokens))

    def _verdicts(self, scores: Floats) -> dict[str, Floats]:
        probabilities = self.model.pooling.probabilities(scores)
        flagged = (probabilities >= self.threshold).astype(float)
        return {"score": scores, "probability": probabilities, "prediction": flagged}

    def _evidence(self, features: Matrix, parts: list[Floats]) -> dict[str, pa.Array]:
        """For each row, the keywords that raised its score, the strongest first."""
        features = sparse.csr_array(features)
        contributions = features.data * self.model.coefficients[features.indices]
        raising = np.flatnonzero(contributions > 0)
        sizes = np.diff(np.searchsorted(raising, features.indptr))
        # One sort on one key: the row's number, plus a fraction that falls as contributions rise.
        keys = np.repeat(np.arange(len(sizes)), sizes) + 1 / (2 + contributions[raising])
        kept = np.minimum(sizes, _MOST_KEYWORDS)
        chosen = raising[np.argsort(keys, kind="stable")[ranges(offsets_of(sizes)[:-1], kept)]]
        entries = pa.StructArray.from_arrays(
            [self.names.take(features.indices[chosen]), contributions[chosen]],
            ["keyword", "contribution"],
        )
        evidence = {"keywords": pa.ListArray.from_arrays(offsets_of(kept), entries)}
        if len(self.model.encoder_coefficients):
            evidence |= dict(zip(("keyword_score", "encoder_score"), parts, strict=True))
        return evidence


def _top_rows(table: pa.Table, users: Runs, scores: Floats, features: Matrix) -> Ints:
    tied = np.flatnonzero(scores == users.spread(users.max(scores)))
    if len(tied) == len(users):
        return tied
    owners = np.searchsorted(users.starts, tied, side="right")
    keys = {"owner": owners}
    keys |= {name: table[name].take(tied) for name in _TIE_BREAKERS if name in table.column_names}
    keys |= {"features": np.round(features[tied] @ np.cos(np.arange(features.shape[1])), 9)}
    ranked = pa.table(keys | {"row": tied}).sort_by([(name, "ascending") for name in keys])
    return np.asarray(ranked["row"].to_numpy()[run_starts(owners)])


def _watch_hits(
    table: pa.Table, users: Runs, tokens: Tokens, watch: Vocabulary
) -> dict[str, pa.Array]:
    """Every watched term in any of a user's messages, and beside each its message's id."""
    messages, terms = watch.mentions(rows.texts_of(table), tokens)
    owners = np.searchsorted(users.starts, messages, side="right")
    hits = {"owner": owners, "watch_terms": watch.terms.take(terms)}
    if "message_id" in table.column_names:
        hits["watch_message_ids"] = table["message_id"].take(messages).cast(pa.string())
    ordered = pa.table(hits).sort_by([(name, "ascending") for name in hits])
    offsets = np.searchsorted(owners, np.arange(len(users) + 1), side="right")
    return {
        name: pa.ListArray.from_arrays(offsets, rows.column(ordered, name))
        for name in list(hits)[1:]
    }
