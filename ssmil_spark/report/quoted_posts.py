"""On the executors: from listed posts to what their cards show."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from ssmil_spark.cluster.grouping import chunks_of
from ssmil_spark.report.masking import mask
from ssmil_spark.report.quoting import quote

_MOST_KEYWORDS = 6
_WEAKEST_KEYWORD = 0.2  # of the strongest one's contribution


def quote_posts(
    kept: list[str], masked: bool, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for table in chunks_of(batches):
        posts = table.select(["text", "keywords", "symptoms", "watch"]).to_pylist()
        texts = [mask(post["text"]) if masked else post["text"] for post in posts]
        quotes = quote(texts, [_terms(post) for post in posts])
        described = []
        for post, text, quoted in zip(posts, texts, quotes, strict=True):
            # A keyword that is no longer in the text was part of something masked.
            keywords = [
                (keyword, round(contribution, 3))
                for keyword, contribution in _strongest(post)
                if keyword in quoted.found or text == post["text"]
            ]
            watch = sorted({(found["group"], found["negated"]) for found in post["watch"]})
            described.append(
                json.dumps({"pieces": quoted.pieces, "keywords": keywords, "watch": watch})
            )
        yield from table.select(kept).append_column("quote", pa.array(described)).to_batches()


def _strongest(post: dict[str, Any]) -> list[tuple[str, float]]:
    pairs = [(found["keyword"], found["contribution"]) for found in post["keywords"]]
    return [pair for pair in pairs[:_MOST_KEYWORDS] if pair[1] >= _WEAKEST_KEYWORD * pairs[0][1]]


def _terms(post: dict[str, Any]) -> list[tuple[str, str]]:
    return [
        *((found["term"], "watch") for found in post["watch"]),
        *((keyword, "keyword") for keyword, _ in _strongest(post)),
        *((found["term"], "symptom") for found in post["symptoms"] if not found["negated"]),
    ]
