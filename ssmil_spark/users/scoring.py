"""Scoring a block: its messages one by one, or its users with their evidence."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ssmil_spark.core import features as groups
from ssmil_spark.core.arrays import Floats, Ints, Runs, offsets_of, ranges, run_starts
from ssmil_spark.core.bags import UNLABELLED
from ssmil_spark.core.features import KEYWORDS, Features, Matrix
from ssmil_spark.core.linear import LinearModel, MessageScores, Pooling
from ssmil_spark.text.attribution import WHOSE
from ssmil_spark.text.mentions import Mentions, TermList
from ssmil_spark.text.negation import Negation
from ssmil_spark.text.vocabulary import Vocabulary
from ssmil_spark.text.words import Tokens, tokenize
from ssmil_spark.users import blocks
from ssmil_spark.users.embedding import Embedder
from ssmil_spark.users.vectors import features_of

LABELLED_SCORES = pa.schema([("score", pa.float64()), ("label", pa.int8())])
_MOST_KEYWORDS = 10
_KEYWORDS = pa.list_(pa.struct([("keyword", pa.string()), ("contribution", pa.float64())]))
# With several groups of features, each one's part of the score is shown.
_PARTS = {KEYWORDS: "keyword_score", groups.EMBEDDING: "encoder_score"}
_USER_COLUMNS = (
    *("user_id", "probability", "prediction", "n_messages", "message_id", "text", "keywords"),
    *("created_at", "score", *_PARTS.values(), "watch_terms", "watch_message_ids", "watch_whose"),
)
_OF_THE_TOP_MESSAGE = ("user_id", "message_id", "text", "created_at")


@dataclass(frozen=True)
class Scorer:
    model: LinearModel
    threshold: float
    names: pa.Array
    negation: Negation | None  # None if the model reads features, not text
    embedder: Embedder | None = None

    @cached_property
    def _vocabulary(self) -> Vocabulary | None:
        return Vocabulary(self.names, self.negation) if self.negation else None

    @property
    def message_schema(self) -> pa.Schema:
        """Of the columns that `messages` gives."""
        numbers = [(name, pa.float64()) for name in ("score", "probability", "prediction")]
        parts = [(name, pa.float64()) for name in self._shown_parts.values()]
        return pa.schema([*numbers, ("keywords", _KEYWORDS), *parts])

    def user_schema(self, given: pa.Schema, watching: bool) -> pa.Schema:
        """Of the table that `users` gives for messages with these columns."""
        types = {field.name: field.type for field in self.message_schema}
        types |= {field.name: field.type for field in given if field.name in _OF_THE_TOP_MESSAGE}
        types["n_messages"] = pa.int64()
        if watching:
            types["watch_terms"] = types["watch_whose"] = pa.list_(pa.string())
            if "message_id" in types:
                types["watch_message_ids"] = pa.list_(pa.string())
        return pa.schema([(name, types[name]) for name in _USER_COLUMNS if name in types])

    def score(self, block: pa.Table, tokens: Tokens | None = None) -> MessageScores:
        if self._vocabulary is not None:
            found = self._vocabulary.count(tokens or tokenize(blocks.texts_of(block)))
        else:
            found = features_of(block, len(self.names))
        features = {KEYWORDS: found}
        if self.embedder is not None:
            features[groups.EMBEDDING] = blocks.embeddings_of(self.embedder.embed(block))
        return self.model.score(Features(features))

    def messages(self, table: pa.Table) -> pa.Table:
        """Each message's score, verdict and keywords, as if it were its user's only one."""
        scored = self.score(table)
        return pa.table(self.verdicts(scored.totals) | self.evidence(scored, np.arange(len(table))))

    def users(self, block: pa.Table, watch: TermList | None = None) -> pa.Table:
        """A row per user, with their KEY."""
        users = blocks.users_of(block)
        tokens = None if watch is None else tokenize(blocks.texts_of(block))
        scored = self.score(block, tokens)
        tops = top_rows(block, users, scored.totals, scored.features.groups[KEYWORDS])
        shown = [name for name in (blocks.KEY, *_OF_THE_TOP_MESSAGE) if name in block.column_names]
        columns = {name: block[name].take(tops) for name in shown}
        columns |= self.verdicts(self.model.pooling.user_scores(scored.totals, users))
        columns |= {"n_messages": users.sizes} | self.evidence(scored, tops)
        if watch is not None and tokens is not None:
            columns |= _watch_hits(block, users, watch.find(tokens))
        return pa.table({n: columns[n] for n in (*_USER_COLUMNS, blocks.KEY) if n in columns})

    def verdicts(self, scores: Floats) -> dict[str, Floats]:
        probabilities = self.model.pooling.calibration.probabilities(scores)
        flagged = (probabilities >= self.threshold).astype(float)
        return {"score": scores, "probability": probabilities, "prediction": flagged}

    def evidence(self, scored: MessageScores, rows: Ints) -> dict[str, pa.Array]:
        """For these rows, the keywords that raised the score, the strongest first."""
        features = sparse.csr_array(scored.features.groups[KEYWORDS][rows])
        contributions = features.data * self.model.coefficients[features.indices]
        raising = np.flatnonzero(contributions > 0)
        sizes = np.diff(np.searchsorted(raising, features.indptr))
        # One sort on one key: the row's number, plus a fraction that falls as contributions rise.
        keys = np.repeat(np.arange(len(sizes)), sizes) + 1 / (2 + contributions[raising])
        kept = np.minimum(sizes, _MOST_KEYWORDS)
        chosen = raising[np.argsort(keys, kind="stable")[ranges(offsets_of(sizes)[:-1], kept)]]
        entries = pa.StructArray.from_arrays(
            [self.names.take(features.indices[chosen]), contributions[chosen]],
            _KEYWORDS.value_type.names,
        )
        parts = {name: scored.by_group[group][rows] for group, name in self._shown_parts.items()}
        return {"keywords": pa.ListArray.from_arrays(offsets_of(kept), entries)} | parts

    @property
    def _shown_parts(self) -> dict[str, str]:
        weights = self.model.weights
        return {group: _PARTS[group] for group in weights} if len(weights) > 1 else {}


def evidence_order(
    block: pa.Table, users: Runs, scores: Floats, rows: Ints, features: Matrix | None = None
) -> Ints:
    """These rows by user, and each user's best first. Among equal scores the earliest wins, then
    the lowest id, and then the content decides."""
    keys = {"user": users.owners(rows), "rank": -scores[rows]}
    for name in ("created_at", "message_id", "text"):
        if name in block.column_names:
            keys[name] = block[name].take(rows)
    if features is not None:
        keys["features"] = np.round(features[rows] @ np.cos(np.arange(features.shape[1])), 9)
    order = pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys])
    return np.asarray(rows[order.to_numpy()])


def top_rows(block: pa.Table, users: Runs, scores: Floats, features: Matrix | None = None) -> Ints:
    tied = np.flatnonzero(scores == users.spread(users.max(scores)))
    if len(tied) == len(users):
        return tied
    return evidence_order(block, users, scores, tied, features)[run_starts(users.owners(tied))]


def labelled_scores(pooling: Pooling, block: pa.Table) -> pa.Table:
    """From messages with a score to the labelled users, with the columns of LABELLED_SCORES."""
    users = blocks.users_of(block)
    scores, labels = (
        pooling.user_scores(block["score"].to_numpy(), users),
        blocks.labels_of(block, users),
    )
    return pa.table([scores, labels], schema=LABELLED_SCORES).filter(labels != UNLABELLED)


def _watch_hits(block: pa.Table, users: Runs, found: Mentions) -> dict[str, pa.Array]:
    """Every watched term in any of a user's messages; beside each, its message and whose it is."""
    order = np.lexsort((found.whose, found.names, found.posts))
    kept = order[run_starts((found.posts * len(found.of.names) + found.names)[order])]
    messages = found.posts[kept]
    owners = users.owners(messages)
    hits = {"owner": owners, "watch_terms": found.of.names.take(found.names[kept])}
    if "message_id" in block.column_names:
        hits["watch_message_ids"] = block["message_id"].take(messages).cast(pa.string())
    hits["watch_whose"] = pa.array(WHOSE).take(found.whose[kept])
    ordered = pa.table(hits).sort_by([(name, "ascending") for name in hits])
    offsets = np.searchsorted(owners, np.arange(len(users) + 1))
    return {
        name: pa.ListArray.from_arrays(offsets, blocks.column(ordered, name))
        for name in list(hits)[1:]
    }
