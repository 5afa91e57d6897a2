"""A language's words for negation, for whose event it is, and for inflection."""

from collections import defaultdict
from functools import cache, cached_property

from ssmil_spark.errors import InputError
from ssmil_spark.presets import read_preset
from ssmil_spark.text import attribution, negation, spelling
from ssmil_spark.text.lists import entries, grouped_lines

GAP_WORDS = "may stand inside a phrase"
FUNCTION_WORDS, PARTICLES = "function words", "particles"
_OWN_HEADINGS = (GAP_WORDS, FUNCTION_WORDS, PARTICLES)
_HEADINGS = (*negation.HEADINGS, *attribution.HEADINGS, *spelling.HEADINGS, *_OWN_HEADINGS)


class Grammar:
    def __init__(self, text: str) -> None:
        lines = [(line, heading.lower()) for line, heading in grouped_lines(text)]
        if not lines:
            raise InputError("the grammar is empty: start from a copy of conf/grammar.txt")
        sections = defaultdict(list)
        for line, heading in lines:
            if heading not in _HEADINGS:
                raise InputError(
                    f"the grammar has {line!r} under [{heading}], which is not one of its "
                    "headings: start from a copy of conf/grammar.txt"
                )
            if heading == negation.REACH and line not in list("123456789"):
                raise InputError(f"the grammar's [reach] is {line!r}: give a number from 1 to 9")
            if heading == spelling.ENDINGS:
                sections[heading].append(line.lower().replace("’", "'"))
        for entry in entries(pair for pair in lines if pair[1] != spelling.ENDINGS):
            sections[entry.group].append(entry.phrase)
        self.sections = dict(sections)

    @cached_property
    def negation(self) -> negation.Negation:
        return negation.Negation(self.sections)

    @cached_property
    def attribution(self) -> attribution.Attribution:
        return attribution.Attribution(self.sections)


@cache
def grammar_of(text: str | None) -> Grammar:
    """With no text, the packaged one, which is English."""
    return Grammar(read_preset("grammar.txt") if text is None else text)
