"""Scoring a block: its messages one by one, or its users with their evidence."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Floats, Ints, Mask, Runs, run_starts
from ssmil_spark.core.bags import UNLABELLED
from ssmil_spark.core.features import EMBEDDING, KEYWORDS, Matrix
from ssmil_spark.core.linear import LinearModel, MessageScores
from ssmil_spark.core.pooling import Pooling
from ssmil_spark.text.attribution import WHOSE
from ssmil_spark.text.highlights import Highlighter
from ssmil_spark.text.letters import RunWeights
from ssmil_spark.text.mentions import Mentions, TermList
from ssmil_spark.text.negation import Negation
from ssmil_spark.text.vocabulary import Vocabulary
from ssmil_spark.text.words import Tokens, tokenize
from ssmil_spark.users import blocks, evidence
from ssmil_spark.users.embedding import Embedder
from ssmil_spark.users.profile import Profile
from ssmil_spark.users.vectors import features_of

LABELLED_SCORES = pa.schema([("score", pa.float64()), ("label", pa.int8())])
# With several groups of features, each one's part of the score is shown.
_PARTS = {KEYWORDS: "keyword_score", EMBEDDING: "encoder_score"}
_OF_PHRASES = {"symptom_keywords": pa.list_(pa.string()), "other_words_score": pa.float64()}
_USER_COLUMNS = (
    *("user_id", "probability", "prediction", "n_messages", "message_id", "text", "keywords"),
    *("created_at", "score", *_PARTS.values(), "watch_terms", "watch_message_ids", "watch_whose"),
    *(*_OF_PHRASES, "message_score", "symptoms"),
)
_OF_THE_TOP_MESSAGE = ("user_id", "message_id", "text", "created_at")


class Lists(NamedTuple):
    """The terms to look for in users' posts."""

    symptoms: TermList | None = None
    watch: TermList | None = None


NO_LISTS = Lists()


@dataclass(frozen=True)
class Scorer:
    model: LinearModel
    threshold: float
    names: pa.Array
    negation: Negation | None  # None if the model reads features, not text
    embedder: Embedder | None = None
    spelling: RunWeights | None = None
    highlighter: Highlighter | None = None  # without one, the evidence is term by term

    @cached_property
    def _vocabulary(self) -> Vocabulary | None:
        return Vocabulary(self.names, self.negation, self.spelling) if self.negation else None

    @property
    def message_schema(self) -> pa.Schema:
        """Of the columns that `messages` gives."""
        numbers = [(name, pa.float64()) for name in ("score", "probability", "prediction")]
        parts = [(name, pa.float64()) for name in self._shown_parts.values()]
        phrases = _OF_PHRASES.items() if self.highlighter else ()
        return pa.schema([*numbers, ("keywords", evidence.KEYWORD_LIST), *parts, *phrases])

    def user_schema(self, given: pa.Schema, lists: Lists) -> pa.Schema:
        """Of the table that `users` gives for messages with these columns."""
        types = {field.name: field.type for field in self.message_schema}
        types |= {field.name: field.type for field in given if field.name in _OF_THE_TOP_MESSAGE}
        types["n_messages"] = pa.int64()
        if self.highlighter:
            types["message_score"] = pa.float64()
        if lists.symptoms is not None:
            types["symptoms"] = pa.list_(pa.string())
        if lists.watch is not None:
            types["watch_terms"] = types["watch_whose"] = pa.list_(pa.string())
            if "message_id" in types:
                types["watch_message_ids"] = pa.list_(pa.string())
        return pa.schema([(name, types[name]) for name in _USER_COLUMNS if name in types])

    def score(
        self, block: pa.Table, tokens: Tokens | None = None, users: Runs | None = None
    ) -> MessageScores:
        """With `users`, a post that cannot be its user's evidence is spared the encoder."""
        blank, unfamiliar = None, np.zeros(len(block), dtype=bool)
        if self._vocabulary is None:
            model, counts = self.model, features_of(block, len(self.names))
        else:
            found = self._vocabulary.find(tokens or tokenize(blocks.texts_of(block)))
            model, counts = self.model.with_rare_words(found.rare_weights), found.counts
            if model.blank_score is not None:
                blank = (found.words if self.embedder else np.diff(counts.indptr)) == 0
            if model.screen is not None:  # keywords cannot rule out what they cannot read
                unfamiliar = 2 * found.known_words < found.words
        scored = model.score(counts, blank)
        if self.embedder is None:
            return scored
        wanted = unfamiliar | model.worth_encoding(scored.totals, users or Runs.singles(len(block)))
        if not len(rows := np.flatnonzero(wanted if blank is None else wanted & ~blank)):
            return scored
        return model.encoded(scored, rows, self.embedder.vectors(block, rows))

    def messages(self, table: pa.Table) -> pa.Table:
        """Each message's score and keywords, and its verdict if it were its user's only one."""
        tokens = tokenize(blocks.texts_of(table)) if self.negation else None
        scored = self.score(table, tokens)
        verdicts = self.lone_verdicts(scored.totals) | {"score": scored.totals}
        return pa.table(verdicts | self.evidence(scored, tokens))

    def users(self, block: pa.Table, lists: Lists = NO_LISTS) -> pa.Table:
        """A row per user, with their KEY."""
        return self.profiled_users(block, lists)[0]

    def profiled_users(self, block: pa.Table, lists: Lists) -> tuple[pa.Table, Profile]:
        users, (symptoms, watch) = blocks.users_of(block), lists
        tokens = tokenize(blocks.texts_of(block)) if self.negation or any(lists) else None
        scored = self.score(block, tokens, users)
        tops = top_rows(block, users, scored.totals, scored.keywords)
        shown = [name for name in (blocks.KEY, *_OF_THE_TOP_MESSAGE) if name in block.column_names]
        columns = {name: block[name].take(tops) for name in shown}
        columns |= self.verdicts(self.model.pooling.user_scores(scored.totals, users))
        columns |= {"n_messages": users.sizes} | self.evidence(
            scored[tops], tokens and tokens.only(tops)
        )
        if self.highlighter:
            columns["message_score"] = scored.totals[tops]
        if watch is not None and tokens is not None:
            columns |= _watch_hits(block, users, watch.find(tokens))
        if symptoms is not None and tokens is not None:
            rows = np.flatnonzero(self.telling(scored.totals, tops))
            columns["symptoms"] = _groups(users, rows, symptoms.find(tokens.only(rows)).affirmed)
        table = pa.table({n: columns[n] for n in (*_USER_COLUMNS, blocks.KEY) if n in columns})
        return table, self.profile(users, scored)

    def profile(self, users: Runs, scored: MessageScores) -> Profile:
        return Profile.of(users, scored.keywords, self.model.commonest)

    def telling(self, message_scores: Floats, tops: Ints) -> Mask:
        """The posts whose symptoms are their user's: the evidence, and any flagged on its own."""
        telling: Mask = self.lone_verdicts(message_scores)["prediction"] == 1
        telling[tops] = True
        return telling

    def verdicts(self, scores: Floats) -> dict[str, Floats]:
        probabilities = self.model.pooling.calibration.probabilities(scores)
        flagged = (probabilities >= self.threshold).astype(float)
        return {"score": scores, "probability": probabilities, "prediction": flagged}

    def lone_verdicts(self, message_scores: Floats) -> dict[str, Floats]:
        return self.verdicts(self.model.pooling.lone_scores(message_scores))

    def evidence(self, scored: MessageScores, tokens: Tokens | None) -> dict[str, pa.Array]:
        """What raised these messages' scores. `tokens` are theirs, if the model reads text."""
        if self.highlighter and self._vocabulary and tokens:
            found = self._vocabulary.find(tokens)
            added = evidence.added_at_tokens(found, self.model.with_rare_words(found.rare_weights))
            raising = self.highlighter.find(tokens, found.denied, added)
        else:
            raising = evidence.by_term(scored.keywords, self.model.keyword_weights, self.names)
        parts = {name: scored.by_group[group] for group, name in self._shown_parts.items()}
        return evidence.keyword_columns(raising, scored.by_group[KEYWORDS]) | parts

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


def _groups(users: Runs, rows: Ints, found: Mentions) -> pa.Array:
    """For each user, the groups that were `found` in these rows of theirs."""
    names = found.of.groups
    owners, groups = np.divmod(
        np.unique(users.owners(rows[found.posts]) * len(names) + found.groups), len(names)
    )
    offsets = np.searchsorted(owners, np.arange(len(users) + 1))
    return pa.ListArray.from_arrays(offsets, pa.array(names, pa.string()).take(groups))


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
