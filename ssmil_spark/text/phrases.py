"""Finding phrases among tokens: a trie that all the tokens of a block walk at once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from scipy import sparse

from ssmil_spark.core.arrays import Ints, Mask, ranges, run_starts
from ssmil_spark.text.lists import WIDE_GAP
from ssmil_spark.text.words import Tokens, places_in

_LONGEST_GAP, _LONGEST_WIDE_GAP = 3, 12
# The rows of a walk's state.
_FIRST, _AT, _NODE, _WORDING, _SKIPPED, _CONTENT_SKIPPED, _GAPPED = range(7)
_RADIX = 1_000_003


@dataclass(frozen=True)
class Gaps:
    """Per word, whether it may stand between the words of a phrase."""

    wide: Mask  # where the phrase has `...`
    small: Mask | None = None  # anywhere
    content: Mask | None = None  # once, and only between two such words


@dataclass(frozen=True)
class Matches:
    first: Ints  # tokens
    last: Ints
    phrases: Ints

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, chosen: Ints | Mask) -> Matches:
        return Matches(self.first[chosen], self.last[chosen], self.phrases[chosen])

    def marked(self, length: int) -> Mask:
        """Per token, whether a match holds it."""
        inside = np.zeros(length, dtype=bool)
        inside[ranges(self.first, self.last - self.first + 1)] = True
        return inside

    def distinct(self) -> Matches:
        """In order, and each phrase once at each place: its shortest match."""
        ordered = self[np.lexsort((self.last, self.phrases, self.first))]
        return ordered[run_starts(ordered.first << 24 | ordered.phrases)]

    def outermost(self) -> Matches:
        """In order, and without those that lie within another."""
        ordered = self[np.lexsort((-self.last, self.first))]
        return ordered[ordered.last > np.append(-1, np.maximum.accumulate(ordered.last))[:-1]]


class Phrases:
    """Words with the same key match each other, except in a phrase that is wanted `as_written`."""

    def __init__(
        self,
        phrases: Sequence[str],
        keys: Mapping[str, int] | None = None,
        as_written: Sequence[bool] = (),
    ) -> None:
        split = [phrase.split(" ") for phrase in phrases]
        words = dict.fromkeys(word for own in split for word in own if word != WIDE_GAP)
        places = {word: place for place, word in enumerate(words)}
        keys = places if keys is None else keys
        # The last two keys are those of a wide gap and of an unknown word.
        self._words, width = pa.array(words, pa.string()), max(keys.values(), default=0) + 3
        self._as_written = np.array([*(as_written or [False] * len(split)), False])

        edges, ends, wordings = dict[tuple[int, int], int](), [], []
        for own in split:
            node = wording = 0
            for word in own:
                node = edges.setdefault((node, keys.get(word, width - 2)), len(edges) + 1)
                if word != WIDE_GAP:
                    wording = wording * _RADIX + places[word] + 2
            ends.append(node)
            wordings.append((wording * _RADIX + node) % 2**64)
        self._wordings = pa.array(np.array(wordings, np.uint64).view(np.int64))
        nodes = len(edges) + 1
        parents, labels = np.array(list(edges), dtype=int).reshape(-1, 2).T
        self._children = sparse.csr_array((np.arange(1, nodes), (parents, labels)), (nodes, width))
        self._roots = self._children[[0]].toarray()[0]
        self._wide_child = self._children[:, [width - 2]].toarray()[:, 0]
        self._follows_a_gap = np.isin(
            np.arange(width), labels[np.isin(parents, self._wide_child) & (parents > 0)]
        )
        self._goes_on = np.diff(self._children.indptr) > (self._wide_child > 0)
        self._is_end = np.isin(np.arange(nodes), ends)
        # The phrase that a node stands for when its words are not quite any phrase's.
        self._loose = np.full(nodes, -1)
        for phrase in np.flatnonzero(~self._as_written[:-1])[::-1]:
            self._loose[ends[phrase]] = phrase

    def find(self, tokens: Tokens, keys: Ints | None = None, gaps: Gaps | None = None) -> Matches:
        """`keys` has one for each word of `tokens`, or -1."""
        places = places_in(tokens.words, self._words)
        keys = places if keys is None else keys
        at = tokens.where(self._roots[keys] > 0)
        state, words = np.zeros((_GAPPED + 1, len(at)), dtype=int), tokens.ids[at]
        state[_FIRST] = state[_AT] = at
        state[_NODE], state[_WORDING] = self._roots[keys[words]], places[words] + 2
        ended, waiting = [state[:, :0]], state[:, :0]
        while True:
            ended.append(state.compress(self._is_end[state[_NODE]], axis=1))
            leaps = self._leaping(state, tokens, keys, gaps.wide) if gaps else state[:, :0]
            state = np.hstack([state.compress(self._goes_on[state[_NODE]], axis=1), leaps, waiting])
            if not state.size:
                return self._named(np.hstack(ended))
            state[_AT] += 1
            words = tokens.ids[state[_AT]]
            children = self._children[state[_NODE], keys[words]]
            if gaps and gaps.small is not None and gaps.content is not None:
                waiting = _skipping(state, tokens.ids, gaps.small, gaps.content)
                children[(state[_CONTENT_SKIPPED] > 0) & ~gaps.content[words]] = 0
            state[_NODE], state[_WORDING] = children, state[_WORDING] * _RADIX + places[words] + 2
            state = state.compress(children > 0, axis=1)
            state[_SKIPPED] = state[_CONTENT_SKIPPED] = 0

    def _leaping(self, state: Ints, tokens: Tokens, keys: Ints, passable: Mask) -> Ints:
        """The walks at a wide gap, moved to just before each word that could follow it."""
        state = state.compress(self._wide_child[state[_NODE]] > 0, axis=1)
        ahead = tokens.ids.take(
            state[_AT] + np.arange(1, _LONGEST_WIDE_GAP + 2)[:, None], mode="clip"
        )
        reached = self._follows_a_gap[keys].take(ahead)
        # The gap's last token may be any within the message: "Never had one. Until today".
        reached[1:] &= ~tokens.is_end.take(ahead[:-1])
        reached[2:] &= np.logical_and.accumulate(passable.take(ahead[:-2]))
        lengths, walks = reached.nonzero()
        state = state[:, walks]
        state[_AT] += lengths
        state[_NODE], state[_SKIPPED] = self._wide_child[state[_NODE]], _LONGEST_GAP
        return state

    def _named(self, ended: Ints) -> Matches:
        exact = places_in(pa.array(ended[_WORDING] * _RADIX + ended[_NODE]), self._wordings)
        exact[self._as_written[exact] & (ended[_GAPPED] > 0)] = -1
        phrases = np.where(exact >= 0, exact, self._loose[ended[_NODE]])
        return Matches(ended[_FIRST], ended[_AT], phrases)[phrases >= 0]


def _skipping(state: Ints, ids: Ints, small: Mask, content: Mask) -> Ints:
    """The walks that may pass over the token that they are at."""
    words, skipped = ids[state[_AT]], state[_SKIPPED]
    is_content = content[words] & content[ids[state[_AT] - skipped - 1]]
    is_content &= state[_CONTENT_SKIPPED] == 0
    passes = (small[words] | is_content) & (skipped < _LONGEST_GAP)
    state = state.compress(passes, axis=1)
    state[_SKIPPED] += 1
    state[_CONTENT_SKIPPED] |= is_content[passes]
    state[_GAPPED] = 1
    return state


class Sections:
    """Phrases under headings. One may stand under several."""

    def __init__(self, sections: Mapping[str, Sequence[str]], headings: Sequence[str]) -> None:
        self._bits = {heading: 1 << bit for bit, heading in enumerate(headings)}
        members: dict[str, int] = {}
        for heading, bit in self._bits.items():
            for phrase in sections.get(heading, ()):
                members[phrase] = members.get(phrase, 0) | bit
        self._names, self._phrases = pa.array(members, pa.string()), Phrases(list(members))
        self._members = np.array([*members.values(), 0])

    def find(self, tokens: Tokens, gaps: Gaps | None = None) -> Matches:
        return self._phrases.find(tokens, gaps=gaps)

    def under(self, matches: Matches, *headings: str) -> Mask:
        return self._any_of(self._members[matches.phrases], *headings)

    def of_words(self, tokens: Tokens) -> Callable[..., Mask]:
        """For some headings, which of the distinct words stand under one as a whole phrase."""
        return partial(self._any_of, self._members[places_in(tokens.words, self._names)])

    def _any_of(self, members: Ints, *headings: str) -> Mask:
        return np.asarray(members & sum(self._bits[heading] for heading in headings) > 0)
