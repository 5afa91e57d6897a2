"""A post's evidence as phrases that a person can read, from what each of its terms added."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Floats, Ints, Mask, Runs, offsets_of, ranges
from ssmil_spark.text.grammar import FUNCTION_WORDS, PARTICLES, Grammar
from ssmil_spark.text.mentions import TermList
from ssmil_spark.text.phrases import Matches
from ssmil_spark.text.terms import NEGATED
from ssmil_spark.text.words import Tokens, tokenize

_STRONG = 0.3  # of the most that any word of the post added
_LONGEST_BRIDGE = 2  # function words between two strong ones, as in "pain in my arm"
_MOST_CONTENT_WORDS = 3


@dataclass(frozen=True)
class Highlights:
    """The arrays have an entry for each phrase of each post."""

    posts: Ints
    names: pa.Array
    contributions: Floats
    is_symptom: Mask | None = None


class Highlighter:
    def __init__(self, symptoms: TermList, grammar: Grammar) -> None:
        self._symptoms, self._negation = symptoms, grammar.negation
        self._function_words = grammar.sections.get(FUNCTION_WORDS, [])
        self._particles = grammar.sections.get(PARTICLES, [])

    def stand_alone(self, terms: pa.Array) -> Mask:
        """Whether each of a vocabulary's terms says something without the words around it."""
        tokens = tokenize(pc.replace_substring(terms, NEGATED, ""))
        content, _, particle = self._kinds(tokens)
        first, last = tokens.ids[tokens.offsets[:-1]], tokens.ids[tokens.offsets[1:] - 2]
        is_masked = np.asarray(pc.match_substring(terms, "<"))
        return np.asarray(content[first] & (content | particle)[last] & ~is_masked)

    def find(self, tokens: Tokens, denied: Mask, added: Floats) -> Highlights:
        """`added` has, for each token, what its word and what the pair that it starts added.

        Phrases do not overlap, and each gets all that its words added.
        """
        content, bridges, particle = (kind[tokens.ids] for kind in self._kinds(tokens))
        credits, paired = _credits(added, content), added[:, -1] * (added.shape[1] > 1) > 0
        symptoms = self._symptom_spans(tokens)
        free = ~symptoms.marked(len(tokens.ids))
        posts = Runs(np.diff(tokens.offsets))
        strong = credits >= _STRONG * posts.spread(posts.max(credits * content))

        members = np.flatnonzero(content & free & (credits > 0))
        left, right = members[:-1], members[1:]
        barriers = np.cumsum(~(bridges & free))
        linked = strong[left] & strong[right] & (right - left <= _LONGEST_BRIDGE + 1)
        linked &= barriers[right - 1] == barriers[left]
        linked |= paired[left] & (right == left + 1)
        linked &= denied[left] == denied[right]
        chains = Runs.of(np.cumsum(np.append(False, ~linked))[: len(members)])
        starts = np.flatnonzero(chains.places % _MOST_CONTENT_WORDS == 0)
        first, last = (
            members[starts],
            members[np.append(starts[1:], len(members))[: len(starts)] - 1],
        )
        last += (particle & free)[last + 1]

        first, last = np.append(symptoms.first, first), np.append(symptoms.last, last)
        sizes, is_symptom = last - first + 1, np.arange(len(first)) < len(symptoms)
        places = ranges(first, sizes)
        words = tokens.words.cast(pa.string()).take(tokens.ids[places])
        names = pc.binary_join(pa.ListArray.from_arrays(offsets_of(sizes), words), " ")
        marks = pc.if_else(denied[first] & ~is_symptom, NEGATED, "")
        names = pc.binary_join_element_wise(marks, names, "")
        sums = Runs(sizes).sum(credits[places])
        return _merged(Highlights(tokens.messages_of(first), names, sums, is_symptom))

    def _kinds(self, tokens: Tokens) -> tuple[Mask, Mask, Mask]:
        """Per word: content, function words that a phrase runs through, and particles."""
        classes, particle = self._negation.classes(tokens), tokens.among(*self._particles)
        parting = classes.ends_a_clause | classes.negates | classes.is_or
        function = tokens.among(*self._function_words) | particle
        content = ~(function | parting | tokens.matching(r"^<|^[\pN.]+$"))
        return content, function & ~parting, particle

    def _symptom_spans(self, tokens: Tokens) -> Matches:
        found = self._symptoms.find(tokens).affirmed
        spans = Matches(found.first, found.last, found.terms).outermost()
        symbols = np.cumsum(tokens.is_symbol[tokens.ids])
        spans = spans[symbols[spans.last] == symbols[spans.first]]
        return spans[spans.first > np.append(-1, spans.last)[:-1]]


def _credits(added: Floats, content: Mask) -> Floats:
    """A pair's part goes to its content word, or in halves to both words."""
    credits = added[:, 0].copy()
    for pairs in added.T[1:]:
        to_first = pairs[:-1] * (1 + content[:-1].astype(int) - content[1:]) / 2
        credits[:-1] += to_first
        credits[1:] += pairs[:-1] - to_first
    return credits


def _merged(found: Highlights) -> Highlights:
    """A phrase that a post repeats is listed once."""
    names = found.names.dictionary_encode()
    marks = found.posts * len(names.dictionary) + names.indices.to_numpy()
    _, firsts, same = np.unique(marks, return_index=True, return_inverse=True)
    sums, order = np.bincount(same, found.contributions).astype(float), np.argsort(firsts)
    assert found.is_symptom is not None
    kept = firsts[order]
    return Highlights(
        found.posts[kept], found.names.take(kept), sums[order], found.is_symptom[kept]
    )
