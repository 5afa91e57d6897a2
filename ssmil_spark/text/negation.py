"""Which words a message denies. The words that decide it come from a grammar file."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ssmil_spark.core.arrays import Ints, Mask
from ssmil_spark.text.phrases import Gaps, Sections
from ssmil_spark.text.words import COMMA, END, FULL_STOP, Tokens

_OF_A_THING, _OF_A_VERB = "negation of a thing", "negation of a verb"
_OF_A_LIST, _FALSE = "negation of a list", "false negation"
_FOLLOWS, _FOLLOWS_A_LIST = "negation that follows", "negation that follows a list"
_CUES = (_OF_A_THING, _OF_A_VERB, _OF_A_LIST, _FOLLOWS, _FOLLOWS_A_LIST, _FALSE)
_CARRIES, _QUALIFIES = "carries a negation", "qualifies a negated thing"
_OR, _AND, _TURNS = "or", "and", "turns"
_STOPS, _ABSORBS, REACH = "stops a negation", "absorbs a negation", "reach"
_CLASSES = (_CARRIES, _QUALIFIES, _OR, _AND, _TURNS, _STOPS, _ABSORBS)
HEADINGS = (*_CUES, *_CLASSES, REACH)

_LONGEST_ITEM = 4  # words of a list's item, without those that qualify it
_LONGEST_SCOPE = 60


class Negation:
    def __init__(self, sections: Mapping[str, Sequence[str]]) -> None:
        """`sections` has the phrases under each of HEADINGS, which is what a model saves."""
        self.sections = {name: list(sections[name]) for name in HEADINGS if name in sections}
        self._cues = Sections(sections, _CUES)
        self._singles = Sections(sections, (_OF_A_THING, _OF_A_VERB, *_CLASSES))
        self._reach = int(sections.get(REACH, ["2"])[0])

    def classes(self, tokens: Tokens) -> WordClasses:
        return WordClasses(tokens, self._singles.of_words(tokens))

    def denied(self, tokens: Tokens, fenced: Mask | None = None) -> Mask:
        """Per token. A `fenced` token, such as a hashtag, is denied only as the first thing."""
        words = self.classes(tokens)
        found = self._cues.find(tokens, Gaps(words.in_wide_gaps))
        is_false = self._cues.under(found, _FALSE)
        blocked = found.marked(len(tokens.ids))
        in_false = found[is_false].marked(len(tokens.ids))
        cues = found[~(in_false[found.first] & in_false[found.last])].outermost()

        def under(*headings: str) -> Mask:
            return self._cues.under(cues, *headings)

        denied = np.zeros(len(tokens.ids), dtype=bool)
        ahead = under(_OF_A_THING, _OF_A_VERB, _OF_A_LIST)
        reach = np.where(under(_OF_A_THING, _OF_A_LIST), self._reach, 1)[ahead]
        scopes = _Scopes(
            words, blocked, np.zeros_like(blocked) if fenced is None else fenced, self._reach
        )
        denied[scopes.walk(cues.last[ahead], 1, reach, under(_OF_A_LIST)[ahead])] = True
        # "Clot ruled out" denies what came before, and "doctors ruled out a clot" does not.
        is_plain = ~ahead & (cues.last > cues.first)
        behind = under(_FOLLOWS, _FOLLOWS_A_LIST)
        behind &= is_plain | words.ends_a_phrase[tokens.ids[cues.last + 1]]
        lists = under(_FOLLOWS_A_LIST)[behind]
        denied[scopes.walk(cues.first[behind], -1, np.ones(len(lists), int), lists)] = True
        return denied


class WordClasses:
    """Per distinct word."""

    def __init__(self, tokens: Tokens, under: Callable[..., Mask]) -> None:
        self.ids, self.negates = tokens.ids, under(_OF_A_THING, _OF_A_VERB)
        self.carries, self.qualifies, self.absorbs = map(under, (_CARRIES, _QUALIFIES, _ABSORBS))
        self.is_or, self.is_and = under(_OR), under(_AND)
        self.is_function = self.negates | under(_CARRIES, _OR, _AND, _TURNS, _STOPS)
        self.is_comma, self.ends_sentence = tokens.among(COMMA), tokens.among(FULL_STOP, END)
        self.ends_a_clause = tokens.is_punctuation | under(_TURNS)
        self.in_wide_gaps = ~self.ends_a_clause | self.is_comma
        self.ends_a_phrase = self.ends_a_clause | under(_STOPS, _OR, _AND)


class _Scopes:
    def __init__(self, words: WordClasses, blocked: Mask, fenced: Mask, reach: int) -> None:
        self.words, self.blocked, self.fenced, self.reach = words, blocked, fenced, reach

    def walk(self, at: Ints, step: int, reach: Ints, of_a_list: Mask) -> Ints:
        """The tokens that cues deny, going from each cue one token at a time.

        Words after a comma are denied only once the list proves to be one: at its "or", or for
        a cue `of_a_list` at its "and" or its end too.
        """
        words = self.words
        cues: Ints = np.arange(len(at))
        things: Ints = np.zeros(len(at), dtype=int)  # words of the present item
        in_doubt, after_and = np.zeros((2, len(at)), dtype=bool)
        sure_steps, visits = np.zeros(len(at), dtype=int), []
        for steps in range(1, _LONGEST_SCOPE):
            word = words.ids[at := at + step]
            is_comma, started = words.is_comma[word], things > 0
            joins = (words.is_or[word] | words.is_and[word] & of_a_list) & (started | in_doubt)
            in_doubt &= ~(joins | of_a_list & words.ends_sentence[word])
            in_doubt |= is_comma
            sure_steps[cues[~in_doubt]] = steps

            next_item = joins | is_comma & started
            # After a comma or "and", a verb begins a new clause.
            carries = ~started & words.carries[word]
            carries &= ~(in_doubt | after_and) | words.qualifies[word]
            after_and |= words.is_and[word]
            # The "or" of "no signs or symptoms of" joins no things.
            passes = carries | words.qualifies[word] | words.is_or[word] & ~started & (steps > 1)
            is_thing = ~(passes | words.ends_a_phrase[word] | words.carries[word])
            reach = np.where(carries, self.reach, reach)
            things = np.where(next_item, 0, things + is_thing)
            goes_on = next_item | (passes | is_thing) & ~(self.fenced[at] & started)
            goes_on &= ~self.blocked[at]
            covers = goes_on & ~next_item & (things <= reach)
            visits.append((cues[covers], at[covers], steps))

            goes_on &= ~words.absorbs[word] & (things <= _LONGEST_ITEM)
            at, cues, things, reach = (own[goes_on] for own in (at, cues, things, reach))
            in_doubt, after_and, of_a_list = (
                own[goes_on] for own in (in_doubt, after_and, of_a_list)
            )
            if not len(at):
                break
        return np.concatenate([at[steps <= sure_steps[cues]] for cues, at, steps in visits])
