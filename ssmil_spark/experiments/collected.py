"""Bringing a DataFrame's messages to the driver, for the baselines, if they are few enough."""

from collections.abc import Sequence

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ssmil_spark.cluster import rows
from ssmil_spark.experiments.baselines import SEMI_SUPERVISED, TEXT_KEYWORDS, check_size
from ssmil_spark.experiments.comparison import require_extra
from ssmil_spark.experiments.dataset import Dataset
from ssmil_spark.ml.columns import feature_columns, text_column
from ssmil_spark.solver.arrays import Floats, run_starts

PLACE = "_place"  # a labelled user's number; null for an unlabelled user
MESSAGE_LABEL = "_message_label"
_ROW_HASH = "_row_hash"  # puts the messages of a user in one order, at any partitioning


def check_baselines(frame: DataFrame, names: Sequence[str]) -> None:
    """Refuse now what would fail after the fits."""
    if not names:
        return
    require_extra("sklearn")
    width = TEXT_KEYWORDS
    if "features" in frame.columns:
        first = frame.select(feature_columns(frame, "features")).limit(1).toArrow()
        width = rows.features_of(first).shape[1]
    counts = (F.count_distinct(PLACE), F.count(PLACE), F.count_distinct("user_id"), F.count("*"))
    [sizes] = frame.agg(*counts).collect()
    for name in names:
        users, messages = sizes[2:] if name == SEMI_SUPERVISED else sizes[:2]
        check_size(name, users, messages, width)


def collect(frame: DataFrame, names: Sequence[str]) -> tuple[Dataset, Floats]:
    """The users that these baselines read, in order of PLACE, and each message's own label."""
    if SEMI_SUPERVISED not in names:
        frame = frame.where(F.col(PLACE).isNotNull())
    reads_text = "features" not in frame.columns
    content = [text_column(frame, "text")] if reads_text else feature_columns(frame, "features")
    # A fixed order of rows makes the codebooks the same at any partitioning.
    flat = frame.select(PLACE, "user_id", "label", MESSAGE_LABEL, *content)
    flat = flat.withColumn(_ROW_HASH, F.xxhash64(*flat.columns))
    table = flat.toArrow().sort_by([(name, "ascending") for name in (PLACE, "user_id", _ROW_HASH)])
    starts = run_starts(table["user_id"].to_numpy())
    offsets, labels = np.append(starts, len(table)), np.fmax.reduceat(table["label"], starts)
    if reads_text:
        texts = table[rows.TEXT].fill_null("").to_numpy()
        data = Dataset(np.empty((len(texts), 0)), offsets, labels, texts)
    else:
        data = Dataset(rows.features_of(table), offsets, labels)
    return data, table[MESSAGE_LABEL].to_numpy()
