"""Bringing messages to the driver, for the baselines, if they are few enough."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Floats, Runs
from ssmil_spark.core.hashing import xxhash64
from ssmil_spark.datasets.dataset import Dataset
from ssmil_spark.engine.rows import UserRows
from ssmil_spark.evaluation.baselines import SEMI_SUPERVISED, TEXT_KEYWORDS, check_size
from ssmil_spark.evaluation.comparison import require_extra
from ssmil_spark.evaluation.roles import MESSAGE_LABEL, MarkMessages
from ssmil_spark.model.training import content_of
from ssmil_spark.users.blocks import EMBEDDING, KEY, embeddings_of, label_values
from ssmil_spark.users.lookup import UserLookup
from ssmil_spark.users.vectors import features_of


def check_baselines(
    posts: UserRows, names: Sequence[str], labelled: pa.Table, everyone: tuple[int, int]
) -> None:
    """Refuse now what would fail after the fits. `everyone` counts all users and messages."""
    if not names:
        return
    require_extra("sklearn")
    width = TEXT_KEYWORDS
    if "features" in posts.schema.names:
        width = max(posts.map(lambda block: features_of(block[:1]).shape[1]))
    few = len(labelled), pc.sum(labelled["messages"]).as_py()
    for name in names:
        users, messages = everyone if name == SEMI_SUPERVISED else few
        check_size(name, users, messages, width)


def collect(
    posts: UserRows, names: Sequence[str], labelled: pa.Table, marking: MarkMessages
) -> tuple[Dataset, Floats]:
    """The users that these baselines read, the `labelled` first, and each message's own label."""
    if SEMI_SUPERVISED not in names:
        posts = posts.of_users(UserLookup(labelled))
    content = content_of(posts.schema).name
    columns = ["user_id", KEY, "label", MESSAGE_LABEL, content]
    columns += [EMBEDDING] * (EMBEDDING in posts.schema.names)
    kept, _ = posts.then(marking).transform(
        lambda block: (block.select(columns), None), posts.schema
    )
    table = pa.concat_tables(kept.blocks.tables())
    kept.blocks.release()
    features = np.empty((len(table), 0)) if content == "text" else features_of(table)
    # A fixed order of rows makes the codebooks the same on any engine.
    keys = {
        "place": pc.index_in(table["user_id"], labelled["user_id"]),
        "user": table["user_id"],
        "row": xxhash64(table["text"])
        if content == "text"
        else features @ np.cos(np.arange(features.shape[1])),
        "mark": table[MESSAGE_LABEL],
    }
    order = pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys]).to_numpy()
    table = table.take(order)
    users = Runs.of(table[KEY].to_numpy())
    labels = np.fmax.reduceat(label_values(table), users.starts)
    texts = table["text"].to_numpy() if content == "text" else None
    offsets, embeddings = np.append(users.starts, len(table)), None
    if EMBEDDING in columns:  # of the labelled users, who alone are read with them
        vectors = embeddings_of(table[: offsets[len(labelled)]])
        embeddings = np.pad(vectors, ((0, len(table) - len(vectors)), (0, 0)))
    data = Dataset(features[order], offsets, labels, texts, embeddings)
    return data, table[MESSAGE_LABEL].to_numpy()
