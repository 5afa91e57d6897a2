"""Telling phone numbers from the numbers that a reader needs: dates, doses, readings and lots.

Only the driver runs this, on the little text that is shown. A vocabulary takes no long number.
"""

import re
from collections.abc import Iterator

import phonenumbers
import pyarrow as pa

from ssmil_spark.text.masks import LONG_NUMBER, mask_addresses

PHONE = "[phone]"
_RUN = re.compile(r"\+?\(?\d(?:[ \u00a0\u202f.()/\u2010-\u2015-]{0,3}+\d){6,}+")
_DIGITS = re.compile(r"\d+")
# Not through Arrow, which would compile it anew for each keyword.
_PIECE_OF_A_NUMBER = re.compile(rf"\d*({LONG_NUMBER}|\d\d+ \d\d)\d*".replace(r"\p{Nd}", r"\d"))
_YEAR, _DAY = r"(?:19|20)\d\d", r"(?:[0-2]?\d|3[01])"
_DATE = rf"(?:{_YEAR}[/.-]{_DAY}[/.-]{_DAY}|{_DAY}[/.-]{_DAY}[/.-](?:19|20)?\d\d)"
_INTERNATIONAL_OR_MEASURE = re.compile(
    rf"((?=\+){_RUN.pattern})|"
    r"(?<![\d+])(?<!\d[/.-])(?:"
    rf"{_DATE}(?:-{_DATE})?|{_DAY}/{_DAY}(?:-{_DAY}/{_DAY})?|{_YEAR}(?:[ /–-]{{1,3}}{_YEAR})+"
    r"|[1-9]\d\d?/\d{2,3}"  # a blood pressure
    r"|\d{2,3}\.\d(?:[/-]\d{2,3}\.\d)*"  # temperatures
    r"|0\.\d{1,4}"
    r"|[1-9]\d{1,4}0[–-][1-9]\d{1,4}00"  # a range of round numbers
    r"|(?:\d{1,4}[ /-]){0,6}\d{1,5}(?= ?(?:mgs?|mcg|ug|iu|bpm|units?|(?-i:m[lL]))\b)"
    r")(?![/.-]?\d)"
    r"|\bndc\W{0,4}\d{4,5}-\d{3,4}-\d\d?\b"
    r"|(?<!\ba )\b(?:lot|batch)\b(?![.!?] )(?:\W{0,3}(?:no|num|number|code|was|is)\b){0,2}"
    r"\W{0,4}+(?!(?:\W{0,2}\d){10})[\w-]++",
    re.IGNORECASE,
)
_CALLING = re.compile(
    r"(?:\b(?:call|text|txt|ring|dial|tel|phone|cell|mobile|fax|whatsapp|my number)\b|[📞☎📱])"
    r"(?:\W+(?:me|us|him|her|on|at|is|no|number)\b)*\W*$",
    re.IGNORECASE,
)
# Where a number is written with no leading 0, and its groups are unlike a series of readings.
_REGIONS = ("US", "ES", "PT", "PL", "CZ", "IT", "RU", "TR", "BR", "SG", "HK")
_SHORTEST, _LONG, _LONGEST = 7, 9, 15


def mask(text: str) -> str:
    """With no link, address, handle or phone number."""
    text = mask_addresses(pa.array([text]))[0].as_py()
    for start, end in reversed(list(phone_spans(text))):
        text = text[:start] + PHONE + text[end:]
    return text


def mask_keyword(keyword: str) -> str:
    """A model of format 1 may have learned any piece of a phone number."""
    return _PIECE_OF_A_NUMBER.sub("[number]", keyword)


def phone_spans(text: str) -> Iterator[tuple[int, int]]:
    rest = _INTERNATIONAL_OR_MEASURE.sub(lambda found: found[1] or "_" * len(found[0]), text)
    for run in _RUN.finditer(rest):
        if run[0].startswith("+") or _CALLING.search(text, max(run.start() - 40, 0), run.start()):
            yield run.span()
            continue
        groups, first = list(_DIGITS.finditer(rest, *run.span())), 0
        while first < len(groups):
            digits = [group[0] for group in groups[first : first + 6]]
            size = next((n for n in range(len(digits), 0, -1) if _is_phone(digits[:n])), 0)
            if size:
                yield (
                    groups[first].start() if first else run.start(),
                    groups[first + size - 1].end(),
                )
            first += size or 1


def _is_phone(groups: list[str]) -> bool:
    digits = "".join(groups)
    if not _SHORTEST <= len(digits) <= _LONGEST:
        return len(groups) == 1 and len(digits) > _LONGEST
    # So long a number may be mistyped, made up or another kind of id: it goes, valid or not.
    if len(digits) >= _LONG and (int(digits[0]) == 0 or max(map(len, groups)) > 3):
        return True
    return len(groups) > 1 and any(_is_written_so(groups, region) for region in _REGIONS)


def _is_written_so(groups: list[str], region: str) -> bool:
    try:
        number = phonenumbers.parse("".join(groups), region)
    except phonenumbers.NumberParseException:
        return False
    # A local number has no area code, which is all that could make it invalid.
    is_local = region == "US" and len("".join(groups)) == _SHORTEST
    usual = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
    sizes, usual_sizes = (list(map(len, own)) for own in (groups, _DIGITS.findall(usual)))
    # People also write nine digits in threes. No pulse or temperature begins at 500.
    return (is_local or phonenumbers.is_valid_number(number)) and (
        sizes == usual_sizes or (sizes == [3, 3, 3] and groups[0] >= "500")
    )
