"""The symptom list and the watch list, and finding their terms in posts."""

import json
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ssmil_spark.ml.mentions import with_mentions
from ssmil_spark.text.terms import NEGATED


@dataclass(frozen=True)
class TermLists:
    """Each maps a phrase to its group, as `parse_keywords` does."""

    symptoms: dict[str, str]
    watch: dict[str, str]

    def found_in(self, posts: DataFrame) -> DataFrame:
        """Add `symptoms` and `watch`: arrays of term, group and negated."""
        posts = with_mentions(posts, self.symptoms | self.watch)
        found = {"symptoms": _listed_in(self.symptoms), "watch": _listed_in(self.watch)}
        return posts.withColumns(found).drop("mentions")


def affirmed_groups(mentions: str) -> Column:
    return F.array_distinct(F.filter(mentions, lambda mention: ~mention["negated"])["group"])


def union_of(arrays: Column) -> Column:
    """An aggregate: the distinct items of all the arrays, in order."""
    return F.array_sort(F.array_distinct(F.flatten(F.collect_set(arrays))))


def _listed_in(phrases: dict[str, str]) -> Column:
    # A phrase under no heading is a group of its own.
    pairs = json.dumps({phrase: group or phrase for phrase, group in phrases.items()})
    groups = F.from_json(F.lit(pairs), "map<string,string>")

    def described(mention: Column) -> Column:
        phrase, negated = mention["keyword"], mention["negated"]
        term = F.when(negated, F.concat(F.lit(NEGATED), phrase)).otherwise(phrase)
        group = F.try_element_at(groups, phrase)
        return F.struct(term.alias("term"), group.alias("group"), negated.alias("negated"))

    return F.filter(F.transform("mentions", described), lambda found: found["group"].isNotNull())
