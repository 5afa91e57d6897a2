"""List files: one word or phrase a line, `[group]` headings and `# ` comments.

On a line, `a|b` is either word, `...` is a few words of any kind, quotation marks ask for the
phrase as it is written, and `except:` starts a phrase in which a listed word means something else.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import pyarrow as pa

from ssmil_spark.errors import InputError
from ssmil_spark.presets import read_preset
from ssmil_spark.text.words import tokenize

WIDE_GAP = "..."
# `#flushot` is a hashtag, not a comment.
_COMMENT = re.compile(r"(?<!\S)#(?!\w).*")
_EXCEPT = re.compile(r"except\s*:\s*(?=\S)", re.IGNORECASE)
_QUOTED = re.compile('["“].*["”]')
_MOST_ALTERNATIVES = 10_000


@dataclass(frozen=True)
class Entry:
    phrase: str  # as the tokenizer spells it
    group: str = ""
    as_written: bool = False
    is_exception: bool = False


def grouped_lines(text: str) -> Iterator[tuple[str, str]]:
    """Each line that is no heading, with its heading or an empty string."""
    group = ""
    for line in map(str.strip, _COMMENT.sub("", text.removeprefix("\ufeff")).splitlines()):
        if line.startswith("[") and line.endswith("]"):
            group = line[1:-1].strip()
        elif line:
            yield line, group


def parse_list(text: str) -> list[Entry]:
    found = entries(grouped_lines(text))
    if all(entry.is_exception for entry in found):
        raise InputError("the keyword list is empty: write one word or phrase a line")
    return found


def symptoms_of(text: str | None) -> list[Entry]:
    """With no text, the packaged list."""
    return parse_list(read_preset("symptoms.txt") if text is None else text)


def countable(listed: Iterable[Entry]) -> list[Entry]:
    """The phrases that a model can count."""
    return [entry for entry in listed if not entry.is_exception and WIDE_GAP not in entry.phrase]


def keywords_of(listed: Iterable[Entry]) -> list[str]:
    phrases = [entry.phrase for entry in countable(listed)]
    if not phrases:
        raise InputError(f"no keyword is left: a model cannot use lines with {WIDE_GAP} or except:")
    return list(dict.fromkeys(phrases))


def entries(lines: Iterable[tuple[str, str]]) -> list[Entry]:
    """An entry for each alternative of each line."""
    written = []
    for line, group in lines:
        line = line[found.end() :] if (found := _EXCEPT.match(line)) else line
        choices = [item.split("|") for item in line.split()]
        if math.prod(map(len, choices)) > _MOST_ALTERNATIVES:
            raise InputError(f"{line!r} stands for over {_MOST_ALTERNATIVES:,} phrases: split it")
        marks = group, bool(_QUOTED.fullmatch(line)), bool(found)
        phrases = (" ".join(words) for words in product(*choices) if any(words))
        written += [(phrase.split(f" {WIDE_GAP} "), marks) for phrase in phrases]
    pieces = iter(_spelled([piece for own, _ in written for piece in own]))
    return [
        Entry(f" {WIDE_GAP} ".join(next(pieces) for _ in own), *marks) for own, marks in written
    ]


def _spelled(phrases: Sequence[str]) -> list[str]:
    """The phrases as terms. One that could never match is an error."""
    tokens = tokenize(pa.array(phrases, pa.string()))
    words = np.where(tokens.is_punctuation, "|", np.array(tokens.words.to_pylist(), dtype=object))
    own, terms = words[tokens.ids].tolist(), []
    for phrase, (start, end) in zip(phrases, pairwise(tokens.offsets.tolist()), strict=True):
        terms.append(term := " ".join(own[start:end]).strip("| "))
        if not term or "|" in term:
            raise InputError(
                f"the keyword {phrase!r} can never match: "
                "write one word or phrase a line, with no punctuation inside it"
            )
    return terms
