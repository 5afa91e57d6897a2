"""A post as the page shows it: its terms marked, and a long one cut to the parts around them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa

from ssmil_spark.core.arrays import Ints, offsets_of
from ssmil_spark.text.terms import NEGATED
from ssmil_spark.text.words import tokenize

QUOTED_CHARACTERS = 1200
GAP = ("…", "gap")
_MOST_EXCERPTS = 4
_LONGEST_WORD = 30  # an excerpt grows by up to this much to end between words

Piece = tuple[str, str]  # some text, and the kind of term that it is, if any
Span = tuple[int, int]


@dataclass(frozen=True)
class Quote:
    pieces: list[Piece]
    found: set[str]  # the terms that the text holds


def quote(texts: Sequence[str], terms: Sequence[Sequence[tuple[str, str]]]) -> list[Quote]:
    """`terms` has, for each text, pairs of a term and its kind, the most important first."""
    quotes = []
    for words, wanted in zip(_words_of(texts), terms, strict=True):
        spans = words.spans([term for term, _ in wanted])
        kinds = np.zeros(len(words.text), dtype=int)
        for number, (term, _) in reversed(list(enumerate(wanted, 1))):
            for start, end in spans.get(term, ()):
                kinds[start:end] = number
        anchors = list(dict.fromkeys(spans[term][0][0] for term, _ in wanted if term in spans))
        names = np.array(["", *(kind for _, kind in wanted)])
        quotes.append(Quote(list(_pieces(words.text, anchors, kinds, names)), set(spans)))
    return quotes


@dataclass(frozen=True)
class _Words:
    """One text's words, as the models see them, and the space-separated chunk that each is in."""

    text: str
    words: list[str]
    negated: list[bool]
    opens_clause: list[bool]
    chunk_starts: Ints  # in characters
    chunk_offsets: Ints  # in words

    def spans(self, terms: Sequence[str]) -> dict[str, list[Span]]:
        by_first_word = defaultdict(list)
        for term in dict.fromkeys(terms):
            phrase = term.removeprefix(NEGATED).split(" ")
            by_first_word[phrase[0], term.startswith(NEGATED)].append((term, phrase))
        spans, places = defaultdict(list), dict[int, Span]()
        for first, key in enumerate(zip(self.words, self.negated, strict=True)):
            for term, phrase in by_first_word.get(key, ()):
                end = first + len(phrase)
                if self.words[first:end] == phrase and not any(self.opens_clause[first + 1 : end]):
                    for word in (first, end - 1):
                        if word not in places:
                            places.update(self._places_in_chunk(word))
                    spans[term].append((places[first][0], places[end - 1][1]))
        return spans

    def _places_in_chunk(self, word: int) -> Iterator[tuple[int, Span]]:
        """The place of a word that the tokenizer spelled anew, such as "𝐟𝐞𝐯𝐞𝐫", is a guess."""
        chunk = np.searchsorted(self.chunk_offsets, word, side="right") - 1
        start, end = int(self.chunk_starts[chunk]), int(self.chunk_starts[chunk + 1]) - 1
        # "İ" is the one letter whose lower case is longer.
        folded, at = self.text[start:end].replace("İ", "I").replace("’", "'").lower(), 0
        for index in range(*self.chunk_offsets[chunk : chunk + 2]):
            found = folded.find(self.words[index], at, at + QUOTED_CHARACTERS)
            if found < 0:
                yield index, (start + at, min(end, start + at + _LONGEST_WORD))
            else:
                at = found + len(self.words[index])
                yield index, (start + found, start + at)


def _words_of(texts: Sequence[str]) -> Iterator[_Words]:
    chunks = [text.split(" ") for text in texts]
    tokens = tokenize(pa.array(texts, pa.large_string()))
    by_chunk = tokenize(pa.array([chunk for own in chunks for chunk in own], pa.large_string()))
    words = np.array(tokens.words.to_pylist(), dtype=object)[tokens.ids]
    firsts = offsets_of(np.array([len(own) for own in chunks], dtype=int))
    for row, text in enumerate(texts):
        own = slice(*tokens.offsets[row : row + 2])
        yield _Words(
            text,
            words[own].tolist(),
            tokens.negated[own].tolist(),
            tokens.opens_clause[own].tolist(),
            offsets_of(np.array([len(chunk) + 1 for chunk in chunks[row]])),
            by_chunk.offsets[firsts[row] : firsts[row + 1] + 1] - own.start,
        )


def _pieces(text: str, anchors: list[int], kinds: Ints, names: np.ndarray) -> Iterator[Piece]:
    done = 0
    for start, end in _excerpts(text, anchors[:_MOST_EXCERPTS] or [0]):
        if start > done:
            yield GAP
        done = max(start, done)
        for kind, run in groupby(names[kinds[done:end]].tolist()):
            size = len(list(run))
            yield text[done : done + size], kind
            done += size
    if done < len(text):
        yield GAP


def _excerpts(text: str, anchors: list[int]) -> Iterator[Span]:
    if len(text) <= QUOTED_CHARACTERS:
        yield 0, len(text)
        return
    width = QUOTED_CHARACTERS // len(anchors)
    for anchor in sorted(anchors):
        start = max(min(anchor - width // 2, len(text) - width), 0)
        end = start + width
        before = text.rfind(" ", max(start - _LONGEST_WORD, 0), start)
        after = text.find(" ", end, end + _LONGEST_WORD)
        yield start if before < 0 else before + 1, end if after < 0 else after
