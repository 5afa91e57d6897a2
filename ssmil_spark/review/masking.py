"""Taking handles, links, e-mail addresses and phone numbers out of text.

Each pattern starts only at the start of a run, so a post of a megabyte takes linear time.
"""

import re

_DOMAINS = "com|org|net|edu|gov|info|biz|io|app|dev|xyz|blog|social|uk|de|fr|nl|ca|au|ly|tv"
_LINK = re.compile(
    r"(?:(?:https?|ftp)://|\bwww\.)\S++"
    r"|(?<![\w@＠-])(?<![\w-]\.)(?:[\w-]++\.){1,8}"
    rf"(?:[a-z]{{2,3}}/\S++|(?:{_DOMAINS})\b(?:[/?#]\S++)?)",
    re.IGNORECASE,
)
_EMAIL = re.compile(r"(?<![\w.+%'@-])[\w.+%'-]++[@＠][\w-]++(?:\.[\w-]++)++")
_HANDLE = re.compile(r"(?:[@＠]|\bu/)[\w-]++(?:[.@][\w-]++)*+|\bdid:plc:\w++", re.IGNORECASE)
_PHONE = re.compile(r"\+?\(?\d(?:[ \u00a0\u202f.()/\u2010-\u2015-]{0,3}+\d){6,}+")
# As long as phone numbers, and a reviewer needs them: dates, temperatures, steps of a dose.
_MEASURE = re.compile(
    r"\(?(?:(?:19|20)\d\d[/.-]\d\d?[/.-]\d\d?|\d\d?[/.-]\d\d?[/.-](?:19|20)\d\d)(?: \d\d?)?"
    r"|\(?\d{2,3}\.\d(?:[ /-]+\d{2,3}\.\d)+"
)
_DOSE_UNIT = re.compile(r" ?(?:mgs?|mcg|ml)\b", re.IGNORECASE)
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_LONG_NUMBER = re.compile(r"\d{4,}|\d{3}(?:\W\d{2,3})+")


def mask(text: str) -> str:
    text = _INVISIBLE.sub("", text)  # one inside a handle would leave its second half showing
    text = _EMAIL.sub("[e-mail]", text)
    text = _LINK.sub("[link]", text)
    text = _HANDLE.sub("[handle]", text)
    return _PHONE.sub(_phone_or_measure, text)


def mask_keyword(keyword: str) -> str:
    """A model's keyword may be any piece of a phone number, so all long numbers go."""
    return _LONG_NUMBER.sub("[number]", mask(keyword))


def _phone_or_measure(match: re.Match[str]) -> str:
    measure = _MEASURE.fullmatch(match[0]) or _DOSE_UNIT.match(match.string, match.end())
    return match[0] if measure else "[phone]"
