"""Loading the users onto workers, and choosing the columns of their matrix."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from ssmil_spark.core.arrays import Hashes
from ssmil_spark.core.features import EMBEDDING, KEYWORDS
from ssmil_spark.engine.interface import Loadable, ResidentWorkers
from ssmil_spark.errors import InputError
from ssmil_spark.io.formats.parquet import feature_names, spark_metadata
from ssmil_spark.model.listed_symptoms import unlearned_symptoms
from ssmil_spark.model.options import TrainingOptions
from ssmil_spark.progress import advance
from ssmil_spark.text.grammar import grammar_of
from ssmil_spark.text.lists import Entry
from ssmil_spark.text.terms import hash_names
from ssmil_spark.text.vocabulary import Vocabulary
from ssmil_spark.users.embedding import Embedder
from ssmil_spark.users.learned_terms import learn_vocabulary
from ssmil_spark.users.partition import (
    Build,
    Loaded,
    Loading,
    narrowed,
)

# Of the unlabelled users' posts, about so many are encoded, unless the paper's term needs all.
_ENCODED_UNLABELLED_ROWS = 10_000


@dataclass(frozen=True)
class Columns:
    """The keywords' columns, as the workers hold them."""

    terms: Hashes | None  # None for given features
    learned: bool
    names: Callable[[], list[str]]  # call it last: it may end the workers


@contextmanager
def loaded(
    messages: Loadable,
    content: pa.Field,
    options: TrainingOptions,
    embedder: Embedder | None = None,
    symptoms: Sequence[Entry] = (),
    capped: bool = False,
) -> Iterator[tuple[ResidentWorkers, Columns]]:
    """Workers that hold the messages as a matrix. A learned vocabulary also has the `symptoms`."""
    if options.keywords is not None and content.name != "text":
        raise InputError("keywords apply to text, and this input has features")
    negation = grammar_of(options.grammar).negation
    keywords = (
        None if options.keywords is None else Vocabulary.of_keywords(options.keywords, negation)
    )
    needed = list(dict.fromkeys([content.name, *["text"] * bool(embedder)]))
    loading = Loading(
        partial(narrowed, needed), negation, keywords, options.word_pairs, embedder, capped
    )
    encoded = {EMBEDDING: embedder.encode(pa.array([""])).shape[1]} if embedder else {}
    with messages.workers(loading, options.num_workers) as workers:
        widths = _agreed_widths(workers.loaded)
        if keywords is not None:
            columns = Columns(keywords.hashes, False, keywords.terms.to_pylist)
        elif KEYWORDS in widths:
            given = dict(enumerate(feature_names(spark_metadata(content))))
            every = range(widths[KEYWORDS])
            columns = Columns(None, False, lambda: [given.get(j) or f"x{j}" for j in every])
        else:
            columns = _learned_columns(workers, options, symptoms)
        learned = columns.terms if columns.learned else None
        widths = (widths if learned is None else {KEYWORDS: len(learned)}) | encoded
        workers.prepare(Build(widths, learned, _encoded_share(workers.loaded, options)))
        yield workers, columns


def _learned_columns(
    workers: ResidentWorkers, options: TrainingOptions, symptoms: Sequence[Entry]
) -> Columns:
    advance("choosing the vocabulary")
    learned = learn_vocabulary(workers, options.vocab_size, options.min_users)
    listed = unlearned_symptoms(symptoms, learned, 1 + options.word_pairs)
    terms = np.append(learned, hash_names(pa.array(listed, pa.string()))[0])
    return Columns(terms, True, lambda: workers.term_names(len(terms))[: len(learned)] + listed)


def _encoded_share(loaded: Sequence[Loaded], options: TrainingOptions) -> float | None:
    if options.settings.weighs_unlabelled:
        return None
    rows = sum(own.unlabelled_rows for own in loaded)
    return 0.0 if options.settings.plain else _ENCODED_UNLABELLED_ROWS / max(rows, 1)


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
