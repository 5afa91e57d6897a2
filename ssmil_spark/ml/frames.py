"""Telling which kind of frame a user gave, and adding an encoder's vectors to any."""

import json
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame

from ssmil_spark.errors import InputError
from ssmil_spark.io.formats.parquet import SPARK_METADATA, spark_metadata
from ssmil_spark.ml.frame import Frame
from ssmil_spark.ml.local_frame import LocalFrame
from ssmil_spark.ml.spark_frame import SparkFrame
from ssmil_spark.users.blocks import EMBEDDING
from ssmil_spark.users.embedding import Embedder


def frame_of(data: Any) -> Frame:
    if isinstance(data, DataFrame):
        return SparkFrame(data)
    if isinstance(data, pd.DataFrame | pa.Table):
        return LocalFrame(data)
    if hasattr(data, "__arrow_c_stream__"):
        return LocalFrame(pa.table(data))
    raise InputError(
        f"give a Spark or pandas DataFrame or an Arrow table, not a {type(data).__name__}"
    )


def is_encoded(frame: Frame, embedder: Embedder | None) -> bool:
    """Whether the frame has this very encoder's vectors."""
    if embedder is None or EMBEDDING not in frame.columns:
        return False
    return bool(spark_metadata(frame.field(EMBEDDING)) == {"encoder": embedder.pin.fingerprint})


def with_embedding(frame: Frame, text_col: str, embedder: Embedder) -> Any:
    if EMBEDDING in frame.columns:
        frame = frame_of(frame.drop(EMBEDDING))
    mark = {SPARK_METADATA: json.dumps({"encoder": embedder.pin.fingerprint})}
    added = pa.schema([pa.field(EMBEDDING, pa.binary(), metadata=mark)])
    return frame.with_columns({"text": text_col}, embedder.embed, added, slow=True)
