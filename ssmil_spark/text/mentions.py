"""Where posts mention the terms of a list, whether they deny them, and whose event it is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from ssmil_spark.core.arrays import Ints, Mask, Runs, run_starts
from ssmil_spark.core.features import Matrix
from ssmil_spark.errors import InputError
from ssmil_spark.text.attribution import OWN, WHOSE
from ssmil_spark.text.grammar import GAP_WORDS, Grammar
from ssmil_spark.text.lists import WIDE_GAP, Entry
from ssmil_spark.text.phrases import Gaps, Phrases
from ssmil_spark.text.spelling import Reading, Spelling
from ssmil_spark.text.terms import NEGATED
from ssmil_spark.text.words import AFTER_AMPERSAND, Tokens, tokenize

TIERS = (*WHOSE, "negated")  # in the order in which mentions deserve a look


class TermList:
    """A phrase under no heading is a group of its own."""

    def __init__(self, listed: Sequence[Entry], grammar: Grammar, *, whose: bool = False) -> None:
        """Without `whose`, every mention counts as the writer's own."""
        loose = {entry.phrase for entry in listed if not (entry.is_exception or entry.as_written)}
        distinct = {entry.phrase: entry for entry in listed if not entry.is_exception}
        terms = [replace(entry, as_written=name not in loose) for name, entry in distinct.items()]
        if not terms:
            raise InputError("the list has only exceptions: add a word or phrase to look for")
        # A loose "car died" would hide "crashed his car and died".
        exceptions = [replace(entry, as_written=True) for entry in listed if entry.is_exception]
        self.terms = [entry.phrase for entry in terms]
        self.names = pa.array(self.terms + [NEGATED + term for term in self.terms], pa.string())
        groups, self.group_of = np.unique([e.group or e.phrase for e in terms], return_inverse=True)
        self.groups: list[str] = groups.tolist()

        self._negation, self._gap_words = grammar.negation, grammar.sections.get(GAP_WORDS, [])
        self._attribution = grammar.attribution if whose else None
        self._spelling = Spelling([*terms, *exceptions], grammar.sections)
        keys = self._spelling.keys
        self._phrases = Phrases(self.terms, keys, [entry.as_written for entry in terms])
        self._exceptions = Phrases([entry.phrase for entry in exceptions])
        words = [term.replace(WIDE_GAP, "").split() for term in self.terms]
        self._keys = np.array([keys[word] for own in words for word in own])
        self._keys_by_term = Runs(np.array(list(map(len, words))))
        # Such a term, as "can't breathe" or "pain free", is not denied by its own words.
        alone = tokenize(pa.array(map(" ".join, words), pa.string()))
        denied = self._negation.denied(alone)
        negating = self._negation.classes(alone).negates[alone.ids] | denied
        self._starts_denied = denied[alone.offsets[:-1]]
        self._holds_negation = np.logical_or.reduceat(negating, alone.offsets[:-1])

    def content_words(self, tokens: Tokens) -> Mask:
        """Per word: whether it is more than grammar."""
        small = tokens.among(*self._gap_words) | self._negation.classes(tokens).is_function
        return ~(small | tokens.is_symbol)

    def find(self, tokens: Tokens) -> Mentions:
        reading = self._spelling.read(tokens)
        posts = self._likely_posts(tokens, reading)
        likely = tokens.only(posts)
        parts, first_parts = reading.applied(likely)

        words = self._negation.classes(parts)
        small = parts.among(*self._gap_words) | words.negates
        gaps = Gaps(words.in_wide_gaps, small, self.content_words(parts))
        found = self._phrases.find(parts, reading.keys, gaps)
        excepted = self._exceptions.find(parts, gaps=Gaps(gaps.wide)).marked(len(parts.ids))
        found = found[~(excepted[found.first] | excepted[found.last])].distinct()

        fenced = (reading.opens_hashtag | parts.is_symbol).take(parts.ids)
        denied = self._negation.denied(parts, fenced | (parts.marks & AFTER_AMPERSAND > 0))
        negated = denied[found.first] & ~self._starts_denied[found.phrases]
        negated |= denied[found.last] & ~self._holds_negation[found.phrases]
        whose = np.full(len(found), OWN)
        if self._attribution is not None:
            whose = self._attribution.whose(parts, found, words)

        rows = parts.messages_of(found.first)
        shift = tokens.offsets[posts[rows]] - likely.offsets[rows]
        first, last = np.searchsorted(first_parts, [found.first, found.last], "right") - 1 + shift
        return Mentions(self, len(tokens), posts[rows], found.phrases, negated, whose, first, last)

    def _likely_posts(self, tokens: Tokens, reading: Reading) -> Ints:
        """Those that have the rarest word of some term."""
        uses = np.bincount(tokens.ids, minlength=len(tokens.words)).repeat(np.diff(reading.offsets))
        by_key = np.bincount(reading.keys + 1, uses, minlength=self._keys.max() + 2)[1:]
        rarest = self._keys[self._keys_by_term.argmax(-by_key[self._keys])]
        words = np.logical_or.reduceat(np.isin(reading.keys, rarest), reading.offsets[:-1])
        posts = tokens.messages_of(tokens.where(words))
        return posts[run_starts(posts)]


@dataclass(frozen=True)
class Mentions:
    """The arrays have an entry for each mention, in the order of the text."""

    of: TermList
    n_posts: int
    posts: Ints
    terms: Ints
    negated: Mask
    whose: Ints
    first: Ints  # tokens
    last: Ints

    def __getitem__(self, chosen: Mask | slice) -> Mentions:
        arrays = "posts", "terms", "negated", "whose", "first", "last"
        return replace(self, **{name: getattr(self, name)[chosen] for name in arrays})

    def in_posts(self, chosen: Mask) -> Mentions:
        """With these posts numbered anew."""
        kept = self[chosen[self.posts]]
        return replace(kept, n_posts=int(chosen.sum()), posts=(np.cumsum(chosen) - 1)[kept.posts])

    def in_post(self, post: int) -> Mentions:
        return self[slice(*np.searchsorted(self.posts, [post, post + 1]))]

    @cached_property
    def affirmed(self) -> Mentions:
        return self[~self.negated]

    @property
    def counts(self) -> Ints:
        """Per post."""
        return np.bincount(self.posts, minlength=self.n_posts)

    @property
    def tiers(self) -> Ints:
        return np.where(self.negated, len(WHOSE), self.whose)

    @property
    def best_tiers(self) -> Ints:
        """Per post. One with no mention has `len(TIERS)`."""
        best = np.full(self.n_posts, len(TIERS))
        np.minimum.at(best, self.posts, self.tiers)
        return best

    @property
    def names(self) -> Ints:
        """Each one's place in the list's `names`, where a negated term starts with `not_`."""
        return self.terms + len(self.of.terms) * self.negated

    @property
    def groups(self) -> Ints:
        return np.asarray(self.of.group_of[self.terms])

    def by_group(self) -> Matrix:
        return self.by_post(self.groups, len(self.of.groups))

    def by_post(self, columns: Ints, width: int) -> Matrix:
        """Whether each post has a mention in each column."""
        present = np.ones(len(columns), dtype=bool)
        return sparse.csr_array((present, (self.posts, columns)), (self.n_posts, width))
