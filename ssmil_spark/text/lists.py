"""Keyword files: one word or phrase a line, `[group]` headings and `# ` comments."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.errors import InputError
from ssmil_spark.text.words import tokenize

# `#flushot` is a hashtag, not a comment.
_COMMENT = re.compile(r"(?<!\S)#(?!\w).*")


def parse_keywords(text: str) -> dict[str, str]:
    """Each phrase, spelled as the tokenizer spells it, with its group or an empty string."""
    phrases, groups, group = [], [], ""
    for line in map(str.strip, _COMMENT.sub("", text.removeprefix("\ufeff")).splitlines()):
        if line.startswith("[") and line.endswith("]"):
            group = line[1:-1].strip()
        elif line:
            phrases.append(line)
            groups.append(group)
    if not phrases:
        raise InputError("the keyword list is empty: write one word or phrase a line")
    return dict(zip(spelled(phrases), groups, strict=True))


def spelled(phrases: Sequence[str]) -> list[str]:
    """The phrases as terms. One that could never match is an error."""
    tokens = tokenize(pa.array(phrases, pa.string()))
    for phrase, start, end in zip(phrases, tokens.offsets, tokens.offsets[1:], strict=False):
        if start == end or tokens.opens_clause[start + 1 : end].any():
            raise InputError(
                f"the keyword {phrase!r} can never match: "
                "write one word or phrase a line, with no punctuation inside it"
            )
    words = tokens.words.take(tokens.ids).cast(pa.string())
    return list(pc.binary_join(pa.ListArray.from_arrays(tokens.offsets, words), " ").to_pylist())
