"""Training on any engine: load the users onto workers, choose the columns, and fit."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import pyarrow as pa

from ssmil_spark.core.features import KEYWORDS
from ssmil_spark.engine.interface import Loadable, ResidentWorkers
from ssmil_spark.engine.reading import require_labels
from ssmil_spark.engine.rows import UserRows
from ssmil_spark.errors import InputError
from ssmil_spark.io.formats.parquet import feature_names, spark_metadata
from ssmil_spark.io.rules import Embed
from ssmil_spark.model.options import TrainingOptions
from ssmil_spark.model.summary import TrainingSummary
from ssmil_spark.model.trained import TrainedModel
from ssmil_spark.progress import advance
from ssmil_spark.selection.fit import fit
from ssmil_spark.text.grammar import grammar_of
from ssmil_spark.text.vocabulary import Vocabulary
from ssmil_spark.users.embedding import Embedder
from ssmil_spark.users.partition import (
    Build,
    Loaded,
    Loading,
    MeasureUsage,
    learn_vocabulary,
    narrowed,
)

log = logging.getLogger(__name__)


def encoded(posts: UserRows, options: TrainingOptions) -> tuple[UserRows, Embedder | None]:
    """With any encoder's vectors stored, so that several fits share them."""
    if options.encoder is None:
        return posts, None
    embedder = Embedder.named(options.encoder, posts.engine.share)
    advance("encoding messages")
    return posts.then(Embed(embedder)).finer().stored(), embedder


def train_on_posts(posts: UserRows, options: TrainingOptions) -> TrainedModel:
    require_labels(posts)
    posts, embedder = encoded(posts, options)
    return train(posts, content_of(posts.schema), options, embedder)


def content_of(schema: pa.Schema) -> pa.Field:
    return schema.field("features" if "features" in schema.names else "text")


def train(
    messages: Loadable, content: pa.Field, options: TrainingOptions, embedder: Embedder | None
) -> TrainedModel:
    """`content` is the column text or features. With an `embedder`, messages have EMBEDDING."""
    started = time.perf_counter()
    with loaded(messages, content, options) as (workers, column_names):
        result = fit(workers, options.settings)
        usage, names = workers.ask(MeasureUsage()), column_names()
    total = time.perf_counter() - started
    summary = TrainingSummary(
        **vars(result.report),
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
        embedder.name if embedder else None,
        embedder.fingerprint if embedder else None,
        options.grammar,
    )


@contextmanager
def loaded(
    messages: Loadable, content: pa.Field, options: TrainingOptions
) -> Iterator[tuple[ResidentWorkers, Callable[[], list[str]]]]:
    """Workers that hold the messages as a matrix, and a way to name its columns. Call that last."""
    if options.keywords is not None and content.name != "text":
        raise InputError("keywords apply to text, and this input has features")
    negation = grammar_of(options.grammar).negation
    keywords = (
        None if options.keywords is None else Vocabulary.of_keywords(options.keywords, negation)
    )
    loading = Loading(partial(narrowed, content.name), negation, keywords, options.word_pairs)
    with messages.workers(loading, options.num_workers) as workers:
        widths, learned = _agreed_widths(workers.loaded), None
        if KEYWORDS not in widths:
            advance("choosing the vocabulary")
            learned = learn_vocabulary(workers, options.vocab_size, options.min_users)
            widths = {KEYWORDS: len(learned)} | widths
        workers.prepare(Build(widths, learned))

        def column_names() -> list[str]:
            if learned is not None:
                return workers.term_names(len(learned))
            if keywords is not None:
                return list(keywords.terms.to_pylist())
            given = dict(enumerate(feature_names(spark_metadata(content))))
            return [given.get(column) or f"x{column}" for column in range(widths[KEYWORDS])]

        yield workers, column_names


def _agreed_widths(replies: Sequence[Loaded]) -> dict[str, int]:
    """What no single worker can see: whether all agree on the vectors' length and on labels."""
    if not (replies := [reply for reply in replies if reply.rows]):
        raise InputError("the input has no rows")
    if len(widths := sorted({reply.widths.get(KEYWORDS, 0) for reply in replies})) > 1:
        raise InputError(f"features have different lengths: {widths[0]} and {widths[-1]}")
    if any(reply.zeros for reply in replies) and any(reply.minus_ones for reply in replies):
        raise InputError(
            "labels hold both 0 and -1: use one of them for negative users, "
            "and leave unlabelled users empty"
        )
    return replies[0].widths
