"""Training on any engine: load the users onto workers, and fit a model to them."""

import logging
import time
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ssmil_spark.engine.interface import Loadable
from ssmil_spark.engine.reading import require_labels
from ssmil_spark.engine.rows import UserRows
from ssmil_spark.errors import InputError
from ssmil_spark.model.listed_symptoms import symptom_groups
from ssmil_spark.model.loading import loaded
from ssmil_spark.model.options import TrainingOptions
from ssmil_spark.model.summary import TrainingSummary
from ssmil_spark.model.trained import TrainedModel
from ssmil_spark.selection.fit import Fit, fit
from ssmil_spark.selection.sharing import Hints
from ssmil_spark.text.grammar import grammar_of
from ssmil_spark.text.letters import RunWeights, VocabularyRuns
from ssmil_spark.text.lists import symptoms_of
from ssmil_spark.users.embedding import Embedder
from ssmil_spark.users.learned_terms import spell_words
from ssmil_spark.users.partition import (
    MeasureUsage,
)

log = logging.getLogger(__name__)


def embedder_for(posts: UserRows, options: TrainingOptions) -> Embedder | None:
    if options.encoder is None:
        return None
    if "text" not in posts.schema.names:
        raise InputError("the encoder needs the posts' text: name its column with `text_col`")
    return Embedder.named(options.encoder, posts.engine.share)


def train_on_posts(posts: UserRows, options: TrainingOptions) -> TrainedModel:
    if options.examples is None:
        require_labels(posts)
    return train(posts, content_of(posts.schema), options, embedder_for(posts, options))


def content_of(schema: pa.Schema) -> pa.Field:
    return schema.field("features" if "features" in schema.names else "text")


def train(
    messages: Loadable, content: pa.Field, options: TrainingOptions, embedder: Embedder | None
) -> TrainedModel:
    """`content` is the column text or features. An `embedder` needs the text in either case."""
    started, plain = time.perf_counter(), options.settings.plain
    symptoms = [] if plain else symptoms_of(options.symptoms)
    with loaded(messages, content, options, embedder, symptoms, not plain) as (workers, columns):
        hints, runs = Hints(columns.terms), None
        if columns.terms is not None and not plain:
            hints = replace(hints, symptoms=symptom_groups(symptoms, columns.terms))
            if columns.learned:
                words, owners, hashes = spell_words(workers.ask, len(columns.terms))
                runs = VocabularyRuns(owners, hashes, len(columns.terms))
                hints = replace(hints, words=words, spelling=runs.shared)
        if embedder and options.examples:
            hints = replace(
                hints, examples=embedder.encode(pa.array(options.examples)).astype(float)
            )
        result = fit(workers, options.settings, hints)
        usage, names = workers.ask(MeasureUsage()), columns.names()
    total = time.perf_counter() - started
    summary = TrainingSummary(
        **vars(replace(result.report, messages=sum(own.rows for own in workers.loaded))),
        workers=workers.size,
        relaunches=workers.relaunches,
        seconds={
            **workers.seconds,
            "driver": total - sum(workers.seconds.values()),
            "total": total,
        },
        peak_worker_bytes=max(own.peak_bytes for own in usage),
        spilled_bytes=sum(own.spilled_bytes for own in usage),
    )
    if not summary.converged:
        log.warning("%s", summary.outcome)
    negation = grammar_of(options.grammar).negation if content.name == "text" else None
    return TrainedModel(
        result.model,
        names,
        negation,
        result.threshold,
        result.held_out,
        summary,
        result.checks,
        embedder.pin.name if embedder else None,
        embedder.pin if embedder else None,
        options.grammar,
        options.symptoms,
        None if runs is None else _spelling(runs, result),
    )


def _spelling(runs: VocabularyRuns, result: Fit) -> RunWeights:
    own, whole = result.model.coefficients, result.model.keyword_weights
    return runs.weighed(result.spelling, np.column_stack([own, whole - own]))
