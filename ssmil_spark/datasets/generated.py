"""Seeded data of any size, drawn where the engine runs its tasks.

Users are cut into chunks that depend on the data's shape alone, and each chunk has a random stream
of its own. So the rows are the same however an engine divides the work.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.datasets import synthetic
from ssmil_spark.datasets.dataset import Dataset
from ssmil_spark.datasets.planted import PlantedModel
from ssmil_spark.datasets.tables import MESSAGES, message_table, per_message
from ssmil_spark.engine.interface import Engine
from ssmil_spark.errors import InputError
from ssmil_spark.io.locations import Location

_CHUNK_ENTRIES = 600_000
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmprstvx" for vowel in "aeiou"]
# Draws a chunk from its random stream, number of users, first user id and first message id.
_Draw = Callable[[np.random.Generator, int, int, int], pa.Table]


@dataclass(frozen=True)
class Generated:
    _draw: _Draw
    schema: pa.Schema
    users: int
    _entries: int  # about how many numbers one user's messages hold
    _seed: int

    def __post_init__(self) -> None:
        if self.users < 1 or self._seed < 0:
            raise InputError(
                f"need at least 1 user and a seed of 0 or more, not {self.users} and {self._seed}"
            )

    @property
    def chunks(self) -> int:
        return -(-self.users // self._chunk_users)

    def chunk(self, number: int) -> pa.Table:
        before, rng = number * self._chunk_users, np.random.default_rng([self._seed, number])
        size = min(self._chunk_users, self.users - before)
        return self._draw(rng, size, before + 1, (number << 32) + 1).select(self.schema.names)

    def without(self, column: str) -> Generated:
        return replace(self, schema=self.schema.remove(self.schema.get_field_index(column)))

    def write(self, engine: Engine, folder: Location) -> int:
        """As Parquet. Gives the number of messages."""
        return engine.generate(folder, self.chunk, self.chunks, self.schema)

    @property
    def _chunk_users(self) -> int:
        return max(1, _CHUNK_ENTRIES // self._entries)


def synthetic_bags(
    *,
    users: int = synthetic.PAPER_BAGS,
    dimensions: int = synthetic.PAPER_DIMENSIONS,
    seed: int = 0,
) -> Generated:
    """The paper's bags: user_id, message_id, dense features, label and bayes_probability."""
    if dimensions < 1:
        raise InputError(f"the number of dimensions must be at least 1, not {dimensions}")
    schema = MESSAGES.append(pa.field("bayes_probability", pa.float64()))
    entries = dimensions * synthetic.MAX_INSTANCES // 2
    return Generated(partial(_draw_synthetic, dimensions), schema, users, entries, seed)


def keyword_bags(
    *,
    users: int,
    messages_per_user: int,
    keywords: int,
    keywords_per_message: int = 6,
    heavy_tail: bool = False,
    labelled_share: float = 1.0,
    seed: int = 0,
) -> Generated:
    """Sparse keyword counts: user_id, message_id, features and label (null if unlabelled)."""
    model = PlantedModel(
        messages_per_user, keywords, keywords_per_message, heavy_tail, labelled_share, seed
    )
    entries = messages_per_user * keywords_per_message
    return Generated(partial(_draw_counts, model), MESSAGES, users, entries, seed)


def dense_rows(*, users: int, dimensions: int, seed: int = 0) -> Generated:
    """One message a user, of correlated measurements, with the columns of `keyword_bags`."""
    draw = partial(_draw_dense, dimensions)
    return Generated(draw, MESSAGES, users, dimensions, seed)


def zipf_texts(
    *,
    users: int,
    messages_per_user: int,
    words: int = 50_000,
    words_per_message: int = 15,
    seed: int = 0,
) -> Generated:
    """Texts of made-up lower-case words: user_id (a string), text and label."""
    model = PlantedModel(messages_per_user, words, words_per_message, seed=seed)
    schema = pa.schema([("user_id", pa.string()), ("text", pa.string()), ("label", pa.float64())])
    entries = messages_per_user * words_per_message
    return Generated(partial(_draw_texts, model), schema, users, entries, seed)


def _draw_synthetic(
    dimensions: int, rng: np.random.Generator, users: int, first_user: int, first_message: int
) -> pa.Table:
    data = synthetic.draw_bags(rng, users, dimensions)
    bayes = per_message(data, synthetic.bayes_probability(data))
    return message_table(data, first_user, first_message).append_column("bayes_probability", bayes)


def _draw_dense(
    dimensions: int, rng: np.random.Generator, users: int, first_user: int, first_message: int
) -> pa.Table:
    rows = rng.standard_normal((users, dimensions)) + rng.standard_normal((users, 1)) / 2
    scores = rows[:, ::10] @ np.cos(np.arange(0, dimensions, 10))
    labels = (scores + rng.logistic(size=users) > 0).astype(float)
    data = Dataset.from_sizes(rows, np.ones(users, dtype=int), labels)
    return message_table(data, first_user, first_message)


def _draw_counts(
    model: PlantedModel, rng: np.random.Generator, users: int, first_user: int, first_message: int
) -> pa.Table:
    return message_table(model.draw_counts(rng, users), first_user, first_message)


def _draw_texts(
    model: PlantedModel, rng: np.random.Generator, users: int, first_user: int, _: int
) -> pa.Table:
    data = model.draw_tokens(rng, users)
    words = _vocabulary(model.keywords).take(data.features.indices)
    return pa.table(
        {
            "user_id": pa.array(first_user + data.owners).cast(pa.string()),
            "text": pc.binary_join(pa.ListArray.from_arrays(data.features.indptr, words), " "),
            "label": per_message(data, data.labels),
        }
    )


@cache
def _vocabulary(size: int) -> pa.Array:
    """Distinct words, the frequent ones shortest: each spells its rank in syllables."""
    words = _SYLLABLES.copy()
    for rank in range(len(words), size):
        stem, syllable = divmod(rank, len(_SYLLABLES))
        words.append(words[stem - 1] + _SYLLABLES[syllable])
    return pa.array(words)
