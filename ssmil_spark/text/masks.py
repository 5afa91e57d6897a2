"""What names a person in a post: links, e-mail addresses and handles, known by their shape.

The tokenizer and the page use these same patterns, and differ only in what they put in place.
Phone numbers are in `phones`.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

_LABELS = {"link": "[link]", "email": "[e-mail]", "handle": "[handle]"}
# A word that could be a piece of a phone number or of an id, and a pair of words that could.
LONG_NUMBER, NUMBER = r"\p{Nd}{4}|(\p{Nd}\.?){6}", r"^\p{Nd}{2,}$"

# Scripts that put spaces between words: in others, an address would swallow its sentence.
_LETTER = r"\w\p{Latin}\p{Cyrillic}\p{Greek}\x{300}-\x{36F}"
_OTHER_LETTER = r"[\x{5D0}-\x{1CFF}\x{3041}-\x{D7A3}]"  # from Hebrew to Korean
_REST = r"[^\s\pZ]"
_NAME = r"[\pL\pM\pN_\\]"  # Markdown writes an underscore as \_
_AT_SIGN = "[@＠]"
_LOCAL = rf"[{_LETTER}+%\\-]+(?:[.'’][{_LETTER}+%\\-]+)*"
_LABEL = rf"[{_LETTER}][{_LETTER}\\-]*"
# People leave out the space after a full stop, so an ending that is also a word needs a path.
_ENDINGS = (
    r"(?i:com|org|edu|gov|bsky\.social)|"
    "net|info|biz|io|app|dev|xyz|blog|social|eu|uk|de|fr|nl|ca|au|nz|ie|ly|tv"
)
_WORDLIKE_ENDINGS = (
    "health|care|life|live|online|site|page|link|bio|news|media|world|space|club|shop|"
    "store|tech|art|one|pro|name|fyi|wiki|email|cloud|town|zone|studio|rocks|website|community|"
    "ai|ar|at|be|br|cc|ch|cl|cn|co|cz|dk|ee|es|fi|fm|gd|gg|gl|gr|hk|hu|id|il|im|in|is|it|jp|ke|"
    "kr|me|mx|my|ng|no|ph|pk|pl|pt|ro|ru|se|sg|sh|st|to|tr|tt|tw|ua|us|ws|za"
)
_ENDINGS_OF_PATHS = f"{_ENDINGS}|{_WORDLIKE_ENDINGS}|{_WORDLIKE_ENDINGS.upper()}|LY"
_PROVIDERS = "gmail|googlemail|hotmail|protonmail|ymail|icloud|aol|gmx"
_PROVIDERS_OR_FIRMS = f"{_PROVIDERS}|yahoo|outlook|live|proton|comcast|fastmail|yandex"
_SPELLED_AT = r" ?[\[({] ?(?i:at|@) ?[\])}] ?|[_-](?i:at)[_-]"
_SPELLED_DOT = r" ?[\[({] ?(?i:dot|\.) ?[\])}] ?|[ _-](?i:dot)[ _-]"
_DOT = rf"(?:\.|{_SPELLED_DOT})"
_SPELLED_LOCAL = rf"{_LOCAL}(?:(?:{_SPELLED_DOT}| (?i:underscore) ){_LOCAL})*"
_ENDING = rf"(?i:{_ENDINGS}|{_WORDLIKE_ENDINGS})\b"
_DOMAIN = rf"{_LABEL}(?:{_DOT}{_LABEL})*?(?:{_DOT}{_ENDING})+"
_NOT_A_UNIT = r"(?i:[deg-oq-z_\\]|[cf]\w|b[^\Wp]|(?:a|p|bp)(?:[^\Wm]|m\w))"
_APPS = "ig|insta|instagram|snap|snapchat|telegram|discord|tiktok|twitter|skype|venmo|signal|kik"


@dataclass(frozen=True)
class Masks:
    hint: str  # a quick pattern that a text with a match has, within one of its words
    rules: tuple[tuple[str, str], ...]  # a pattern, and what stands for it

    def applied(self, texts: pa.Array, labels: Mapping[str, str] = _LABELS) -> pa.Array:
        rules = ((pattern, put.format_map(labels)) for pattern, put in self.rules)
        return rewritten(texts, self.hint, rules)


WITH_SPACES = Masks(
    rf"(?i)[@＠]( |$)|[\[({{] ?(at|@|dot)\b|(^|[ _-])dot($|[ _-])|[_-]at[_-]|#\d{{4}}|"
    rf"(^|[ @＠\])}}])({_PROVIDERS}|({_PROVIDERS_OR_FIRMS})\.\w)|\b({_APPS})(:|$| )|^(at|@)[\])}}]|"
    r"(^| )[a-z.-]+\.(com|org|edu|gov|net|uk)\b",
    (
        # "Fainted at walgreens.com" and "thanks @ann.example.org" are no addresses.
        (
            rf"{_SPELLED_LOCAL}(?:(?:{_SPELLED_AT}| ?{_AT_SIGN} ){_DOMAIN}"
            rf"|(?: (?i:at) |{_AT_SIGN}){_LABEL}(?:\.{_LABEL})*(?:{_SPELLED_DOT})"
            rf"(?:{_DOMAIN}|(?i:{_ENDINGS}|co)\b)"
            rf"|(?:{_SPELLED_AT}| (?i:at) | ?{_AT_SIGN} ?)"
            rf"(?i:(?:{_PROVIDERS_OR_FIRMS})(?:(?:{_DOT}| \. ){_ENDING})+|(?:{_PROVIDERS})\b))",
            "{email}",
        ),
        (rf"\b[a-z]+(?:[._][a-z]+)+\d* at (?:{_LABEL}\.)+(?:{_ENDINGS})\b", "{email}"),
        (rf"(\b(?i:{_APPS})(?::| is | -) ?)[a-zA-Z]+(?:[\d_\\]|\.[a-z])[\w.\\]*", r"\1{handle}"),
        (r"\b(?i:(batch|dose|room))#", "\\1\u00a0#"),  # unlike the tag on Discord below
        (r"\b[a-zA-Z][\w.]{3,}#\d{4}\b", "{handle}"),
    ),
)
# These go first, being most of what the rules below would have to look at.
LINKS = Masks(r"://|(?i:www)\.", ((rf"(?i:(?:https?|ftp|\bat)://|\bwww\.){_REST}+", "{link}"),))
WITHOUT_SPACES = Masks(
    r"[@＠/]|\.[\w\x{80}-\x{10FFFF}]|(?i:did):",
    (
        (rf"(^|[^{_LETTER}]){_AT_SIGN}{_LOCAL}{_AT_SIGN}{_LABEL}(?:\.{_LABEL})+", r"\1{handle}"),
        (
            rf"(?:{_LOCAL}|{_OTHER_LETTER}{{1,8}}){_AT_SIGN}(?:{_LABEL}\.)+"
            r"(?:[a-zA-Z]{2,}|\p{Cyrillic}{2,})",
            "{email}",
        ),
        (r"\b(?i:did:(?:plc|web|key)):\w+(?:[.:-]\w+)*", "{handle}"),
        (
            rf"(^|[^{_LETTER}@＠.\\-]|\.\.)(?:{_LABEL}\.)+"
            rf"(?:(?:{_ENDINGS_OF_PATHS})/{_REST}+|(?:{_ENDINGS})\b(?:[/?#]{_REST}+)?)",
            r"\1{link}",
        ),
        # "@2pm", "@10:30", "@102F" and "@150bpm" are times and readings.
        (
            rf"{_AT_SIGN}(?:[\pL_\\]|\d{{1,4}}{_NOT_A_UNIT}|\d{{5}})"
            rf"{_NAME}*(?:[.-]{_NAME}+)*",
            "{handle}",
        ),
        # A name on Reddit has three letters or more, unlike the units "U/L" and "u/kg".
        (
            rf"(?i:(^|_|[^{_LETTER}/])u|/u|/user)/-*[\w\\](?:-*[{_LETTER}\\]){{2,}}",
            r"\1{handle}",
        ),
    ),
)
# One of these inside a handle would leave its second half showing.
_INVISIBLE = r"[\x{AD}\x{200B}\x{200E}\x{200F}\x{202A}-\x{202E}\x{2060}-\x{2069}\x{FEFF}]"


def mask_addresses(texts: pa.Array) -> pa.Array:
    texts = pc.replace_substring_regex(texts, _INVISIBLE, "")
    return WITHOUT_SPACES.applied(LINKS.applied(WITH_SPACES.applied(texts)))


def rewritten(texts: pa.Array, hint: str, rules: Iterable[tuple[str, str]]) -> pa.Array:
    """The rules are tried only on the few texts that match `hint`."""
    chosen = pc.match_substring_regex(texts, hint)
    if not chosen.true_count:
        return texts
    changed = given = texts.filter(chosen)
    for pattern, replacement in rules:
        changed = pc.replace_substring_regex(changed, pattern, replacement)
    return texts if changed.equals(given) else pc.replace_with_mask(texts, chosen, changed)
