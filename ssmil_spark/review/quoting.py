"""A post as the page shows it: its terms marked, and a long one cut to the parts around them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

import numpy as np
import pyarrow as pa

from ssmil_spark.core.arrays import Ints, Mask, offsets_of
from ssmil_spark.text.mentions import Mentions, TermList
from ssmil_spark.text.negation import Negation
from ssmil_spark.text.terms import NEGATED
from ssmil_spark.text.words import tokenize

QUOTED_CHARACTERS = 1200
GAP = ("…", "gap")
_MOST_EXCERPTS = 4
_LONGEST_WORD = 30  # an excerpt grows by up to this much to end between words
_OF_A_NUMBER = "0123456789 \u00a0+()./-–"

Piece = tuple[str, str]  # some text, and the kind of term that it is, if any
Span = tuple[int, int]


@dataclass(frozen=True)
class Quote:
    pieces: list[Piece]
    found: set[str]  # the keywords that the text holds
    groups: list[str]  # of the listed terms that the pieces show


def quote(
    texts: Sequence[str],
    keywords: Sequence[Sequence[str]],
    negation: Negation | None,
    symptoms: TermList,
    watch: TermList,
) -> list[Quote]:
    """`keywords` has a model's terms for each text, the strongest first, and `negation` is its."""
    placed = _PlacedTokens(texts)
    tokens = placed.tokens
    negated = negation.denied(tokens) if negation else np.zeros(len(tokens.ids), dtype=bool)
    watched, felt = watch.find(tokens), symptoms.find(tokens).affirmed
    quotes = []
    for row, (text, wanted) in enumerate(zip(texts, keywords, strict=True)):
        counted = placed.keywords(row, wanted, negated)
        # Each term's places, the most important term first.
        terms = [
            *(("watch", own) for own in _by_term(watched.in_post(row))),
            *(("keyword", counted[keyword]) for keyword in wanted if keyword in counted),
            *(("symptom", own) for own in _by_term(felt.in_post(row))),
        ]
        kinds = np.zeros(len(text), dtype=int)
        for number, (_, places) in reversed(list(enumerate(terms, 1))):
            for first, last in places:
                kinds[placed.span(first)[0] : placed.span(last)[1]] = number
        anchors = list(dict.fromkeys(placed.span(places[0][0])[0] for _, places in terms))
        names = np.array(["", *(kind for kind, _ in terms)])
        excerpts = list(_excerpts(text, anchors[:_MOST_EXCERPTS] or [0]))
        groups = {
            found.of.groups[group]
            for found in (watched.in_post(row), felt.in_post(row))
            for group, first in zip(found.groups, found.first, strict=True)
            if any(start <= placed.span(first)[0] < end for start, end in excerpts)
        }
        pieces = list(_pieces(text, excerpts, kinds, names))
        quotes.append(Quote(pieces, set(counted), sorted(groups)))
    return quotes


def _by_term(found: Mentions) -> list[list[Span]]:
    """The first and last token of each mention. Affirmed terms come first, and own ones."""
    places, names = defaultdict(list), found.names
    for at in np.lexsort((found.whose, found.negated)):
        places[names[at]].append((found.first[at], found.last[at]))
    return list(places.values())


class _PlacedTokens:
    """Texts as tokens, and where in its text each token stands."""

    def __init__(self, texts: Sequence[str]) -> None:
        chunks = [text.split(" ") for text in texts]
        self._chunks = [chunk for own in chunks for chunk in own]
        self._starts = [
            start
            for own in chunks
            for start in accumulate((len(c) + 1 for c in own[:-1]), initial=0)
        ]
        # Each chunk is split alone, and only the last of a text keeps its END.
        apart = tokenize(pa.array(self._chunks, pa.large_string()))
        firsts = offsets_of(np.array([len(own) for own in chunks], dtype=int))
        joined = apart.without(np.delete(apart.offsets[1:] - 1, firsts[1:] - 1))
        self._bounds, self.tokens = joined.offsets, replace(joined, offsets=joined.offsets[firsts])
        self._words = np.array(joined.words.to_pylist(), dtype=object)[joined.ids].tolist()
        self._spans: dict[int, Span] = {}

    def keywords(self, row: int, wanted: Sequence[str], negated: Mask) -> dict[str, list[Span]]:
        """The first and last token of each occurrence."""
        by_first_word, places = defaultdict(list), defaultdict(list)
        for term in wanted:
            phrase = term.removeprefix(NEGATED).split(" ")
            by_first_word[phrase[0]].append((term, phrase))
        for first in range(*self.tokens.offsets[row : row + 2]):
            for term, phrase in by_first_word.get(self._words[first], ()):
                end = first + len(phrase)
                if self._words[first:end] == phrase and negated[first] == term.startswith(NEGATED):
                    places[term].append((first, end - 1))
        return places

    def span(self, token: int) -> Span:
        if token not in self._spans:
            self._spans.update(
                self._in_chunk(int(np.searchsorted(self._bounds, token, "right")) - 1)
            )
        return self._spans[token]

    def _in_chunk(self, chunk: int) -> Iterator[tuple[int, Span]]:
        """The place of a word that the tokenizer spelled anew, such as "𝐟𝐞𝐯𝐞𝐫", is a guess."""
        # "İ" is the one letter whose lower case is longer.
        folded = self._chunks[chunk].replace("İ", "I").replace("’", "'").lower()
        start, at = self._starts[chunk], 0
        for token in range(*self._bounds[chunk : chunk + 2]):
            if self.tokens.is_punctuation[self.tokens.ids[token]]:
                continue
            found = folded.find(self._words[token], at, at + QUOTED_CHARACTERS)
            if found < 0:
                yield token, (start + at, start + min(len(folded), at + _LONGEST_WORD))
            else:
                at = found + len(self._words[token])
                yield token, (start + found, start + at)


def _pieces(text: str, excerpts: list[Span], kinds: Ints, names: np.ndarray) -> Iterator[Piece]:
    done = 0
    for start, end in excerpts:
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
        start, end = start if before < 0 else before + 1, end if after < 0 else after
        # Half of a phone number could not be recognised, and masked.
        if start > 0:
            start = min(anchor, end - len(text[start:end].lstrip(_OF_A_NUMBER)))
        if end < len(text):
            end = start + len(text[start:end].rstrip(_OF_A_NUMBER))
        yield start, end
