"""Reading words as people write them: inflected, misspelt, run together or inside a hashtag.

A list's forms are made once, so a block only looks up its distinct words.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Ints, Mask
from ssmil_spark.text.lists import WIDE_GAP, Entry
from ssmil_spark.text.slips import NearWords
from ssmil_spark.text.words import Tokens, gathered, places_in

ENDINGS, _REAL_WORDS, _IN_HASHTAGS = "endings", "not misspellings", "words of hashtags"
HEADINGS = (ENDINGS, _REAL_WORDS, _IN_HASHTAGS)

_SHORTEST_INFLECTED, _SHORTEST_STEM = 4, 3
_LONG_WORD = 7  # a shorter word is one letter away from too many others
_MOST_JOINED = 3
_CASE_CHANGES = ((r"\p{Lu}\p{Ll}", r" \0"), (r"\p{Lu}{2,}|\d+", r" \0 "))


@dataclass(frozen=True)
class Reading:
    """Each distinct word of some tokens, as one or more parts."""

    parts: pa.Array
    keys: Ints  # per part: the key of the listed word that it is, or -1
    offsets: Ints  # word i has parts offsets[i] to offsets[i + 1]
    opens_hashtag: Mask  # per part

    def applied(self, tokens: Tokens) -> tuple[Tokens, Ints]:
        """The tokens as parts, and where each token's begin."""
        ids, starts = gathered(np.arange(len(self.parts)), self.offsets, tokens.ids)
        marks, hashtags = tokens.marks.repeat(np.diff(starts)), pa.nulls(len(self.parts))
        return Tokens(self.parts, hashtags, ids, starts[tokens.offsets], marks), starts


class Spelling:
    def __init__(self, listed: Sequence[Entry], sections: Mapping[str, Sequence[str]]) -> None:
        self._families = [line.split("|") for line in sections.get(ENDINGS, ())]
        self._real_words = pa.array(sections.get(_REAL_WORDS, ()), pa.string())
        phrases = [(entry.phrase.split(" "), entry) for entry in listed]
        free = {word for words, entry in phrases if not entry.as_written for word in words}
        forms_of = {word: list(self._forms(word)) for word in free}
        # Each form stands for a listed word, or for a listed phrase if that was run together.
        meanings, long_words = dict[str, str](), []
        for word in dict.fromkeys(w for words, _ in phrases for w in words if w != WIDE_GAP):
            forms = forms_of.get(word, [word])
            meaning = meanings.get(word, word)
            meanings |= {form: meaning for form in forms if form not in meanings}
            if word in free and min(map(len, forms)) >= _LONG_WORD:
                long_words += forms
        keys = {word: key for key, word in enumerate(dict.fromkeys(meanings.values()))}
        self.keys = {form: keys[word] for form, word in meanings.items()}

        joined = {}
        for (*words, last), entry in phrases:
            if 0 < len(words) < _MOST_JOINED and WIDE_GAP not in words:
                start = "".join(words).replace("'", "")
                for form in [last] if entry.as_written else forms_of[last]:
                    joined[start + form] = " ".join([*words, form])
                if not entry.is_exception and any(len(w) >= _LONG_WORD for w in words):
                    long_words.append(start + last)
        joined = {form: phrase for form, phrase in joined.items() if form not in meanings}
        self._forms_known = pa.array([*meanings, *joined], pa.string())
        self._keys_of_forms = np.array([*self.keys.values(), *[-1] * len(joined), -1])
        self._apart = pa.array([None] * len(meanings) + [*joined.values()], pa.string())

        long_forms = pa.array(dict.fromkeys(long_words), pa.string())
        self._long_forms = NearWords(long_forms)
        self._places_of_long_forms = places_in(long_forms, self._forms_known)
        pieces = [form for form in [*meanings, *joined] if len(form) >= _LONG_WORD]
        pieces = sorted([*pieces, *sections.get(_IN_HASHTAGS, ())], key=len, reverse=True)
        self._pieces = {size: pa.array(list(own)) for size, own in groupby(pieces, len)}

    def read(self, tokens: Tokens) -> Reading:
        words, is_hashtag = tokens.words.cast(pa.string()), tokens.hashtags.is_valid()
        unknown = pc.and_not(is_hashtag, pc.is_in(words, self._forms_known))
        if unknown.true_count:
            hashtags = self._split_hashtags(tokens.hashtags.filter(unknown).cast(pa.string()))
            words = pc.replace_with_mask(words, unknown, hashtags)
        pieces, bounds = _split(words)
        forms = self._forms_of(pieces)
        apart = self._apart.take(pa.array(forms, mask=forms < 0))
        parts, inner = _split(pc.coalesce(apart, pieces))
        keys = self._keys_of_forms[places_in(parts, self._forms_known)]
        whole = np.diff(inner) == 1
        keys[inner[:-1][whole]] = self._keys_of_forms[forms[whole]]
        offsets, opens_hashtag = inner[bounds], np.zeros(len(parts), dtype=bool)
        opens_hashtag[offsets[:-1]] = is_hashtag.to_numpy(zero_copy_only=False)
        return Reading(parts, keys, offsets, opens_hashtag)

    def _forms(self, word: str) -> Iterator[str]:
        yield word
        if len(word) < _SHORTEST_INFLECTED:
            return
        for family in self._families:
            for stem in (word.removesuffix(end) for end in family if word.endswith(end)):
                forms = [stem + ending for ending in family]
                if len(stem) >= _SHORTEST_STEM and min(map(len, forms)) >= _SHORTEST_INFLECTED:
                    yield from forms

    def _forms_of(self, words: pa.Array) -> Ints:
        """The known form that each word is, or is one slip of the finger away from; or -1."""
        forms = places_in(words, self._forms_known)
        lengths = pc.utf8_length(words).to_numpy()
        long = np.flatnonzero((forms < 0) & (lengths >= _LONG_WORD - 1))
        long = long[places_in(words.take(long), self._real_words) < 0]
        slips, meant = self._long_forms.find(words.take(long))
        forms[long[slips]] = self._places_of_long_forms[meant]
        return forms

    def _split_hashtags(self, hashtags: pa.Array) -> pa.Array:
        """At changes of case, or else after the longest known start or before such an end."""
        for pattern, spaced in _CASE_CHANGES:
            hashtags = pc.replace_substring_regex(hashtags, pattern, spaced)
        lists = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(pc.utf8_lower(hashtags)))
        parts = lists.flatten().dictionary_encode()
        split = self._cut(parts.dictionary).take(parts.indices)
        return pc.binary_join(pa.ListArray.from_arrays(lists.offsets, split), " ")

    def _cut(self, parts: pa.Array) -> pa.Array:
        lengths, cut = pc.utf8_length(parts).to_numpy(), parts.to_pylist()
        whole = self._forms_of(parts) < 0
        for size, pieces in self._pieces.items():
            for at, ends in ((size, (0, size)), (-size, (-size,))):
                rows = np.flatnonzero(whole & (lengths > size))
                fits = pc.is_in(pc.utf8_slice_codeunits(parts.take(rows), *ends), pieces)
                whole[rows := rows[np.asarray(fits)]] = False
                for row in rows.tolist():
                    cut[row] = f"{cut[row][:at]} {cut[row][at:]}"
        return pa.array(cut, pa.string())


def _split(texts: pa.Array) -> tuple[pa.Array, Ints]:
    lists = pc.split_pattern(texts, " ")
    return lists.flatten(), lists.offsets.to_numpy()
