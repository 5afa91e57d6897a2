"""Tables III and IV: the keywords and the examples of the messages that a model calls positive."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from ssmil_spark.engine.rows import UserRows
from ssmil_spark.text.mentions import TermList
from ssmil_spark.text.phones import mask
from ssmil_spark.text.words import tokenize
from ssmil_spark.users.blocks import texts_of
from ssmil_spark.users.scoring import Scorer

_TOP_KEYWORDS = 10
_TOP_SYMPTOMS, _EXAMPLES = 5, 3


def keyword_tables(posts: UserRows, scorer: Scorer, listed: TermList) -> dict[str, Any]:
    """A negated keyword, as in "no fever", is no mention."""

    def mentions(block: pa.Table) -> tuple[Counter[tuple[bool, str]], dict[tuple[str, str], float]]:
        tokens = tokenize(texts := texts_of(block))
        said = scorer.lone_verdicts(scorer.score(block, tokens).totals)
        counts, examples = Counter[tuple[bool, str]](), {}
        found = listed.find(tokens).affirmed
        for row, term in set(zip(found.posts.tolist(), found.terms.tolist(), strict=True)):
            counts[positive := bool(said["prediction"][row]), listed.terms[term]] += 1
            if positive:
                symptom = listed.groups[listed.group_of[term]]
                examples[symptom, texts[row].as_py()] = float(said["probability"][row])
        return counts, examples

    counts, texts = Counter[tuple[bool, str]](), defaultdict[str, dict[str, float]](dict)
    for own, examples in posts.map(mentions):
        counts.update(own)
        for (symptom, text), probability in examples.items():
            texts[symptom][text] = probability
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0][1]))
    frequent = {
        side: [
            {"keyword": word, "messages": n}
            for (positive, word), n in ranked
            if positive == (side == "positive")
        ][:_TOP_KEYWORDS]
        for side in ("positive", "negative")
    }
    return {"keywords": frequent, "symptoms": _examples(texts)}


def _examples(texts: Mapping[str, Mapping[str, float]]) -> list[dict[str, Any]]:
    """The symptoms with the most distinct texts, and the likeliest texts of each."""
    commonest = sorted(texts.items(), key=lambda item: (-len(item[1]), item[0]))[:_TOP_SYMPTOMS]
    return [
        {
            "symptom": symptom,
            "texts": len(own),
            "examples": list(map(mask, sorted(own, key=lambda t: (-own[t], t))[:_EXAMPLES])),
        }
        for symptom, own in commonest
    ]
