"""Finding listed words and phrases in messages, with the tokenizer that the models use."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.types import ArrayType, BooleanType, StringType, StructField, StructType

from ssmil_spark.cluster.grouping import chunks_of
from ssmil_spark.cluster.shipping import ship_package
from ssmil_spark.ml.columns import text_column
from ssmil_spark.text.terms import NEGATED
from ssmil_spark.text.vocabulary import Vocabulary
from ssmil_spark.text.words import tokenize

_MENTION = StructType().add("keyword", StringType()).add("negated", BooleanType())


def with_mentions(
    frame: DataFrame, phrases: Iterable[str], text_col: str = "text", output_col: str = "mentions"
) -> DataFrame:
    """Add the phrases that each message holds, spelled as `parse_keywords` spells them."""
    frame = frame.withColumn(text_col, text_column(frame, text_col))
    ship_package(frame.sparkSession)
    task = partial(_find, Vocabulary.of_keywords(list(phrases)), text_col, output_col)
    schema = StructType([*frame.schema, StructField(output_col, ArrayType(_MENTION))])
    return frame.mapInArrow(lambda batches: task(batches), schema)


def _find(
    vocabulary: Vocabulary, text_col: str, output_col: str, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for table in chunks_of(batches):
        texts = table[text_col].combine_chunks()
        messages, columns = vocabulary.mentions(texts, tokenize(texts))
        terms = vocabulary.terms.take(columns)
        parts = pc.replace_substring(terms, NEGATED, ""), pc.starts_with(terms, NEGATED)
        offsets = np.searchsorted(messages, np.arange(len(texts) + 1))
        found = pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(parts, _MENTION.names))
        yield from table.append_column(output_col, found).to_batches()
