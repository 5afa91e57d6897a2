"""Seeded data of any size, drawn on the executors.

Users are cut into chunks that depend on the data's shape alone, and each chunk has a random stream
of its own. So the rows are the same however Spark partitions the work.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import DoubleType, StringType, StructType

from ssmil_spark.cluster.shipping import ship_package
from ssmil_spark.errors import InputError
from ssmil_spark.experiments import synthetic
from ssmil_spark.experiments.dataset import Dataset
from ssmil_spark.experiments.frames import message_columns, message_schema, per_message
from ssmil_spark.experiments.planted import PlantedModel

_CHUNK_ENTRIES = 600_000
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmprstvx" for vowel in "aeiou"]
_Columns = dict[str, pa.Array]
# Draws a chunk from its random stream, number of users, first user id and first message id.
_Draw = Callable[[np.random.Generator, int, int, int], _Columns]


def synthetic_bags(
    spark: SparkSession,
    *,
    users: int = synthetic.PAPER_BAGS,
    dimensions: int = synthetic.PAPER_DIMENSIONS,
    seed: int = 0,
) -> DataFrame:
    """The paper's bags: user_id, message_id, dense features, label and bayes_probability."""
    if dimensions < 1:
        raise InputError(f"the number of dimensions must be at least 1, not {dimensions}")
    schema = message_schema().add("bayes_probability", DoubleType())
    entries = dimensions * synthetic.MAX_INSTANCES // 2
    return _generate(spark, partial(_draw_synthetic, dimensions), schema, users, entries, seed)


def keyword_bags(
    spark: SparkSession,
    *,
    users: int,
    messages_per_user: int,
    keywords: int,
    keywords_per_message: int = 6,
    heavy_tail: bool = False,
    labelled_share: float = 1.0,
    seed: int = 0,
) -> DataFrame:
    """Sparse keyword counts: user_id, message_id, features and label (null if unlabelled)."""
    model = PlantedModel(
        messages_per_user, keywords, keywords_per_message, heavy_tail, labelled_share, seed
    )
    entries = messages_per_user * keywords_per_message
    return _generate(spark, partial(_draw_counts, model), message_schema(), users, entries, seed)


def dense_rows(spark: SparkSession, *, users: int, dimensions: int, seed: int = 0) -> DataFrame:
    """One message a user, of correlated measurements, with the columns of `keyword_bags`."""
    draw = partial(_draw_dense, dimensions)
    return _generate(spark, draw, message_schema(), users, dimensions, seed)


def zipf_texts(
    spark: SparkSession,
    *,
    users: int,
    messages_per_user: int,
    words: int = 50_000,
    words_per_message: int = 15,
    seed: int = 0,
) -> DataFrame:
    """Texts of made-up lower-case words: user_id (a string), text and label."""
    model = PlantedModel(messages_per_user, words, words_per_message, seed=seed)
    schema = StructType().add("user_id", StringType()).add("text", StringType())
    schema.add("label", DoubleType())
    entries = messages_per_user * words_per_message
    return _generate(spark, partial(_draw_texts, model), schema, users, entries, seed)


def _generate(
    spark: SparkSession, draw: _Draw, schema: StructType, users: int, entries: int, seed: int
) -> DataFrame:
    """`entries` is about how many numbers one user's messages hold."""
    if users < 1 or seed < 0:
        raise InputError(f"need at least 1 user and a seed of 0 or more, not {users} and {seed}")
    chunk_users = max(1, _CHUNK_ENTRIES // entries)
    chunks = -(-users // chunk_users)

    def draw_chunks(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for chunk in batch["id"].to_pylist():
                before = chunk * chunk_users
                rng = np.random.default_rng([seed, chunk])
                size = min(chunk_users, users - before)
                yield pa.record_batch(draw(rng, size, before + 1, (chunk << 32) + 1))

    ship_package(spark)
    tasks = min(chunks, spark.sparkContext.defaultParallelism)
    return spark.range(chunks, numPartitions=tasks).mapInArrow(draw_chunks, schema)


def _draw_synthetic(
    dimensions: int, rng: np.random.Generator, users: int, first_user: int, first_message: int
) -> _Columns:
    data = synthetic.draw_bags(rng, users, dimensions)
    bayes = per_message(data, synthetic.bayes_probability(data))
    return {**message_columns(data, first_user, first_message), "bayes_probability": bayes}


def _draw_dense(
    dimensions: int, rng: np.random.Generator, users: int, first_user: int, first_message: int
) -> _Columns:
    rows = rng.standard_normal((users, dimensions)) + rng.standard_normal((users, 1)) / 2
    scores = rows[:, ::10] @ np.cos(np.arange(0, dimensions, 10))
    labels = (scores + rng.logistic(size=users) > 0).astype(float)
    data = Dataset.from_sizes(rows, np.ones(users, dtype=int), labels)
    return message_columns(data, first_user, first_message)


def _draw_counts(
    model: PlantedModel, rng: np.random.Generator, users: int, first_user: int, first_message: int
) -> _Columns:
    return message_columns(model.draw_counts(rng, users), first_user, first_message)


def _draw_texts(
    model: PlantedModel, rng: np.random.Generator, users: int, first_user: int, _: int
) -> _Columns:
    data = model.draw_tokens(rng, users)
    words = _vocabulary(model.keywords).take(data.features.indices)
    return {
        "user_id": pa.array(first_user + data.owners).cast(pa.string()),
        "text": pc.binary_join(pa.ListArray.from_arrays(data.features.indptr, words), " "),
        "label": per_message(data, data.labels),
    }


@cache
def _vocabulary(size: int) -> pa.Array:
    """Distinct words, the frequent ones shortest: each spells its rank in syllables."""
    words = _SYLLABLES.copy()
    for rank in range(len(words), size):
        stem, syllable = divmod(rank, len(_SYLLABLES))
        words.append(words[stem - 1] + _SYLLABLES[syllable])
    return pa.array(words)
