"""Getting a DataFrame onto resident workers, as a matrix with known columns."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ssmil_spark.cluster.rows import MAX_COLUMNS, TEXT, TEXT_HASH
from ssmil_spark.cluster.stage import SparkWorkers, resident_workers
from ssmil_spark.errors import InputError
from ssmil_spark.ml import columns
from ssmil_spark.ml.params import Configurable
from ssmil_spark.text.learning import choose_terms
from ssmil_spark.text.vocabulary import Vocabulary

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loaded:
    workers: SparkWorkers
    width: int
    embedding_width: int
    _keywords: Vocabulary | None

    def terms(self) -> list[str]:
        """For text, the name of each column. Call it last: it may end the stage."""
        if self._keywords is None:
            return self.workers.finish_with_terms(self.width)
        return list(self._keywords.terms.to_pylist())


@contextmanager
def loaded(frame: DataFrame, content: list[Column], params: Configurable) -> Iterator[Loaded]:
    """`content` is the label and the text or features; `params` has the vocabulary's options."""
    for name in ("numWorkers", "vocabSize", "minUsers"):
        if (value := params.value(name)) is not None and not 1 <= value <= MAX_COLUMNS:
            raise InputError(f"{name} must be between 1 and {MAX_COLUMNS:,}, not {value:,}")
    user_col, phrases = params.value("userCol"), params.value("keywords")
    flat = frame.select(columns.key_column(frame, user_col), *content)
    if TEXT in flat.columns:
        flat = flat.withColumn(TEXT_HASH, F.xxhash64(TEXT))
    if phrases is not None and TEXT not in flat.columns:
        raise InputError("keywords apply to text, and this input has features")
    keywords = None if phrases is None else Vocabulary.of_keywords(phrases)
    options = {"vocabulary": keywords, "word_pairs": params.value("wordPairs")}
    with (
        columns.naming_users(frame, user_col),
        resident_workers(flat, params.value("numWorkers"), **options) as workers,
    ):
        width, embedding_width = _checked_widths(workers)
        chosen = None
        if TEXT in flat.columns and keywords is None:
            log.info("choosing the vocabulary")
            chosen = choose_terms(workers, params.value("vocabSize"), params.value("minUsers"))
            width = len(chosen)
        workers.prepare("build", width=width + embedding_width, vocabulary=chosen)
        yield Loaded(workers, width, embedding_width, keywords)


def _checked_widths(workers: SparkWorkers) -> tuple[int, int]:
    """What no single worker can see: whether all agree on the vectors' length and on labels."""
    replies = [reply for reply in workers.loaded if reply["rows"]]
    if not replies:
        raise InputError("the input has no rows")
    if len(widths := sorted({reply["width"] for reply in replies})) > 1:
        raise InputError(f"features have different lengths: {widths[0]} and {widths[-1]}")
    if all(any(reply[kind] for reply in replies) for kind in ("zeros", "minus_ones")):
        raise InputError(
            "labels hold both 0 and -1: use one of them for negative users, "
            "and leave unlabelled users empty"
        )
    return widths[0], replies[0]["embedding_width"]
