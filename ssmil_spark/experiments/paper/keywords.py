"""Tables III and IV: the keywords and the examples of the messages that a model calls positive."""

from collections.abc import Mapping
from typing import Any

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ssmil_spark.ml.mentions import with_mentions

_TOP_KEYWORDS = 10
_TOP_SYMPTOMS, _EXAMPLES = 5, 3


def keyword_tables(scored: DataFrame, groups: Mapping[str, str]) -> dict[str, Any]:
    """`scored` has each message's text, probability and prediction. `groups` maps a keyword to
    its symptom. A negated keyword, as in "no fever", is no mention."""
    messages = scored.select("text", "probability", (F.col("prediction") == 1).alias("positive"))
    symptoms = scored.sparkSession.createDataFrame(
        [(keyword, symptom or keyword) for keyword, symptom in groups.items()],
        "keyword string, symptom string",
    )
    mentions = (
        with_mentions(messages, groups).select("*", F.inline("mentions")).where("not negated")
    )
    mentions = mentions.join(F.broadcast(symptoms), "keyword").persist()
    try:
        counts = mentions.groupBy("positive", "keyword").count().collect()
        examples = _examples(mentions.where("positive"))
    finally:
        mentions.unpersist()
    ranked = sorted(counts, key=lambda row: (-row["count"], row.keyword))
    frequent = {
        side: [
            {"keyword": row.keyword, "messages": row["count"]}
            for row in ranked
            if row.positive == (side == "positive")
        ][:_TOP_KEYWORDS]
        for side in ("positive", "negative")
    }
    return {"keywords": frequent, "symptoms": examples}


def _examples(mentions: DataFrame) -> list[dict[str, Any]]:
    """The symptoms with the most distinct texts, and the likeliest texts of each."""
    texts = mentions.groupBy("symptom", "text").agg(F.max("probability").alias("probability"))
    symptom = Window.partitionBy("symptom")
    ranked = texts.withColumns(
        {
            "texts": F.count("text").over(symptom),
            "rank": F.row_number().over(symptom.orderBy(F.desc("probability"), "text")),
        }
    )
    best = ranked.where(F.col("rank") <= _EXAMPLES).collect()
    symptoms: dict[str, dict[str, Any]] = {}
    for row in sorted(best, key=lambda row: (-row.texts, row.symptom, row.rank)):
        entry = {"symptom": row.symptom, "texts": row.texts, "examples": []}
        symptoms.setdefault(row.symptom, entry)["examples"].append(row.text)
    return list(symptoms.values())[:_TOP_SYMPTOMS]
