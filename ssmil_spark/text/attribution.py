"""Whose event a mention is, by the nearest word that names a person."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Ints, Mask
from ssmil_spark.text.negation import WordClasses
from ssmil_spark.text.phrases import Matches, Sections
from ssmil_spark.text.words import QUOTED, Tokens

WHOSE = ("own", "known", "other")
OWN, KNOWN, OTHER = range(3)
_NOBODY = 3

_WRITER, _MY, _CLOSE, _PEOPLE = "the writer", "my", "people close by", "people"
_ACQUAINTED, _PRONOUN = "people the writer knows", "he or she"
_STILL_THE_WRITER = "still the writer"
_HEARSAY, _NOT_THE_WRITER = "hearsay", "never of the writer"
_BYSTANDER, _NEWS, _DIARY, _REPOST = "bystanders", "signs of news", "signs of a diary", "reposts"
_PERSONS = (_WRITER, _STILL_THE_WRITER, _MY, _CLOSE, _PEOPLE, _ACQUAINTED, _PRONOUN, _HEARSAY)
HEADINGS = (*_PERSONS, _NOT_THE_WRITER, _BYSTANDER, _NEWS, _DIARY, _REPOST)
_FARTHEST_MY = 5  # "my 5 year old little son"


class Attribution:
    def __init__(self, sections: Mapping[str, Sequence[str]]) -> None:
        self._signs = Sections(sections, HEADINGS)

    def whose(self, tokens: Tokens, mentions: Matches, words: WordClasses) -> Ints:
        """OWN, KNOWN or OTHER for each mention. With no sign of anyone else, it is the writer's."""
        owners = replace(tokens, words=pc.replace_substring_regex(tokens.words, "'s$", ""))
        signs, posts = self._signs.find(owners).outermost(), tokens.messages_of(mentions.first)
        post_start, post_end = tokens.offsets[posts], tokens.offsets[posts + 1]

        def places(*headings: str) -> Ints:
            return signs.first[self._signs.under(signs, *headings)]

        def in_post(heading: str) -> Mask:
            found = np.zeros(len(tokens), dtype=bool)
            found[tokens.messages_of(places(heading))] = True
            return found

        is_news = in_post(_NEWS) & ~in_post(_DIARY)
        at, kinds = self._persons(tokens, signs, words, is_news)
        stops = tokens.where(words.ends_sentence)
        nth = np.searchsorted(stops, mentions.first)
        sentence_start, sentence_end = np.append(-1, stops)[nth] + 1, stops[nth]
        pauses = tokens.where(words.ends_a_clause)
        clause_end = pauses[np.searchsorted(pauses, mentions.last)]

        others = at[kinds != OWN], kinds[kinds != OWN]
        later = _first_between(at, kinds, mentions.last + 1, sentence_end)
        whose = _first_found(
            _last_between(at, kinds, sentence_start, mentions.last + 1),
            _first_between(at, kinds, mentions.last + 1, clause_end),
            # In a later clause, someone close by is mostly a helper: "fainted, so my wife drove".
            np.where(later == OTHER, OTHER, _NOBODY),
            _last_between(at, kinds, post_start, sentence_start),
            np.where(is_news[posts], OTHER, OWN),
        )
        # Those who write have not died.
        not_writer = signs[self._signs.under(signs, _NOT_THE_WRITER)].marked(len(tokens.ids))
        someone = _first_found(
            _last_between(*others, post_start, mentions.first),
            _first_between(*others, mentions.first, post_end),
            np.full(len(mentions), OTHER),
        )
        impossible = (whose == OWN) & (not_writer[mentions.first] | not_writer[mentions.last])
        reposts = places(_REPOST)
        reposted = np.searchsorted(reposts, mentions.first) > np.searchsorted(reposts, post_start)
        whose = np.where(impossible, someone, whose)
        return np.where(reposted | (tokens.marks[mentions.first] & QUOTED > 0), OTHER, whose)

    def _persons(
        self, tokens: Tokens, signs: Matches, words: WordClasses, is_news: Mask
    ) -> tuple[Ints, Ints]:
        """Where a person is named, and who they are to the writer."""
        signs = signs[self._signs.under(signs, *_PERSONS)]
        at, posts = signs.first, tokens.messages_of(signs.first)

        def under(*headings: str) -> Mask:
            return self._signs.under(signs, *headings)

        likely_known = np.where(is_news[posts], OTHER, KNOWN)
        kinds = np.select(
            [under(_ACQUAINTED), under(_WRITER, _STILL_THE_WRITER, _MY), under(_CLOSE)],
            [KNOWN, OWN, likely_known],
            OTHER,
        )
        # In "my little sister", the two words name one person.
        nouns = under(_CLOSE, _PEOPLE)
        breaks = tokens.where(words.is_function | tokens.is_punctuation)
        unbroken = np.searchsorted(breaks, at[1:]) <= np.searchsorted(breaks, signs.last[:-1] + 1)
        joined = np.append(False, unbroken & (np.diff(at) <= _FARTHEST_MY))[: len(at)] & nouns
        heads = np.maximum.accumulate(np.where(joined, 0, np.arange(len(at))))
        kinds[joined & under(_MY)[heads]] = KNOWN
        kinds[joined & under(_STILL_THE_WRITER)[heads]] = OWN
        kept = ~(np.roll(joined, -1) & under(_MY))
        # In "I was driving the kids and fainted", the sentence goes on with its first person.
        sentences = np.searchsorted(tokens.where(words.ends_sentence), at)
        is_later = (np.diff(sentences, prepend=-1) == 0)[heads]
        kept &= ~np.isin(heads, heads[nouns & is_later & words.is_and[tokens.ids[signs.last + 1]]])

        pronouns = under(_PRONOUN)
        named = ~pronouns & (kinds != OWN)
        meant = _last_between(at[named], kinds[named], tokens.offsets[posts], at)
        kinds = np.where(pronouns, _first_found(meant, likely_known), kinds)
        return at[kept], kinds[kept]


def _last_between(at: Ints, kinds: Ints, start: Ints, end: Ints) -> Ints:
    nth = np.searchsorted(at, end) - 1
    return _kinds_at(kinds, nth, np.append(at, -1)[nth] >= start)


def _first_between(at: Ints, kinds: Ints, start: Ints, end: Ints) -> Ints:
    nth = np.searchsorted(at, start)
    return _kinds_at(kinds, nth, np.append(at, 0)[nth] < end)


def _kinds_at(kinds: Ints, nth: Ints, found: Mask) -> Ints:
    return np.asarray(np.append(kinds, _NOBODY)[np.where(found, nth, -1)])


def _first_found(*answers: Ints) -> Ints:
    return np.asarray(np.select([answer != _NOBODY for answer in answers], answers, _NOBODY))
