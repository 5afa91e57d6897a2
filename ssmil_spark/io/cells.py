"""Single values: text, ids, labels, and what a spreadsheet must not take for something else."""

import json
import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Mask
from ssmil_spark.users.blocks import MINUS_ONE, NOT_A_LABEL, as_mask

# How R, pandas, Excel and databases write a missing value. Between quotes, each is a text.
MISSING = ["NA", "NaN", "nan", "<NA>", "#N/A", "NULL", "\\N"]

_SPACES = " \t\r\n\u00a0\u200b\ufeff\0"
_UNLABELLED = ["", "-", "?", "na", "n/a", "#n/a", "nan", "<na>", "null", "\\n", "unknown", "unsure"]
_LABELS = {
    **dict.fromkeys(["yes", "y", "true", "t", "positive", "pos"], 1.0),
    **dict.fromkeys(["no", "n", "false", "f", "negative", "neg"], 0.0),
    **dict.fromkeys(_UNLABELLED),
    **{"accept": 1.0, "reject": 0.0, "ignore": None},
}
_NUMBER = re.compile(r"[+-]?\d+(\.\d*)?(e[+-]?\d{1,3})?")
_LISTED = re.compile(r"""(["']?)([^"'\[\]{},:\s][^"'\[\]{},]*+)\1(?!:)""")
EXACT_NUMBERS = 10**15  # a spreadsheet keeps 15 digits, and so does R
_LONGEST_NAME = 1000  # composing takes quadratic time
_TOTALS = pa.array(["total", "totals", "total:", "grand total", "sum"])
_SCIENTIFIC = r"^\d([.,]\d+[eE]\+?\d\d?|[eE]\+\d\d)$"
_ROUNDED = rf"{_SCIENTIFIC}|^\d{{17,}}\.0+$"
# R writes a round number so where that is shorter, and Java any from ten million on.
_EXACT_FLOAT = re.compile(r"\d([.,]\d{1,4})?e\+\d\d|\d\.\d+E\d\d?")

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_NUMERIC, _DATED = r"[\d\s.,:/%$€£()+-]*", r"[\d\s.,/-]*"
# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value, in any
# case. The review page uses both patterns too, so they are written to suit JavaScript as well.
AT_RISK = (
    "'*(?:[\\t\\r]|[\\s\u00a0]*[=+\\-@＝＋－＠]"
    rf"|(?:{_NUMERIC}(?:\d{_NUMERIC}(?:[ap]m|{_MONTH}{_DATED})?|e[+-]?\d+|{_MONTH}{_DATED}\d{_DATED})"
    r"|true|false)$)"
)
# A spreadsheet that splits a line at another mark than ours starts a cell there, quotes or not.
INNER_BREAK, INNER_FORMULA = r"([;\t\r\n])", "('*[ \u00a0\"]*[=+\\-@＝＋－＠])"
HARMLESS = r"'*(?:0|[1-9]\d{0,10})$"  # whole numbers this short come back unchanged


def as_text(values: pa.Array) -> pa.Array:
    """Any column as valid text. Bytes that are not UTF-8 become \ufffd, and nested values JSON."""
    if pa.types.is_nested(values.type):
        nested = values.to_pylist()
        return pa.array(
            [v if v is None else json.dumps(v, default=str) for v in nested], pa.string()
        )
    try:
        text = values.cast(pa.string())
        text.validate(full=True)
    except pa.ArrowInvalid:
        raw = values.cast(pa.binary()).to_pylist()
        return pa.array([v if v is None else v.decode(errors="replace") for v in raw], pa.string())
    return text


def null_where(condition: pa.Array | Mask, values: pa.Array) -> pa.Array:
    condition = pa.array(condition)
    if not condition.true_count:
        return values
    return pc.if_else(condition.fill_null(False), pa.scalar(None, values.type), values)


def trimmed(text: pa.Array, padding: str = " \t\r\n\0") -> pa.Array:
    """Null where nothing is left."""
    text = (pc.ascii_trim if padding.isascii() else pc.utf8_trim)(text, padding)
    return null_where(pc.equal(text, ""), text)


def as_sheet_text(text: pa.Array) -> pa.Array:
    """Put an apostrophe before a value that a spreadsheet would run or change."""
    text = pc.replace_substring_regex(text, INNER_BREAK + INNER_FORMULA, r"\1'\2")
    return pc.if_else(_at_risk(text), pc.binary_join_element_wise("'", text, ""), text)


def from_sheet_text(text: pa.Array) -> pa.Array:
    """The inverse of `as_sheet_text`."""
    if not pc.match_substring(text, "'").true_count:
        return text
    marked = pc.and_(pc.starts_with(text, "'"), _at_risk(text))
    text = pc.if_else(marked, pc.utf8_slice_codeunits(text, 1), text)
    return pc.replace_substring_regex(text, f"{INNER_BREAK}'{INNER_FORMULA}", r"\1\2")


def id_text(values: pa.Array, from_sheet: bool) -> pa.Array:
    if pa.types.is_integer(values.type):
        return values.cast(pa.string())
    if pa.types.is_floating(values.type):
        distinct = values.dictionary_encode()
        exact = 2.0 ** (53 if values.type == pa.float64() else 24)
        texts = [_float_id(value, exact) for value in distinct.dictionary.to_pylist()]
        return pa.array(texts, pa.string()).take(distinct.indices)
    text = trimmed(as_text(values), _SPACES)
    if from_sheet:
        if pc.starts_with(text, '="').true_count:
            text = trimmed(pc.replace_substring_regex(text, '^="(.*)"$', r"\1"))
        text = from_sheet_text(text)
    if pc.ends_with(text, ".0").true_count:  # pandas writes 12 as 12.0 in a column that has a gap
        text = pc.replace_substring_regex(text, r"^(-?\d{1,16})\.0$", r"\1")
    return composed(rewritten(text, _SCIENTIFIC, _whole_number))


def composed(ids: pa.Array) -> pa.Array:
    """A Mac may save é as e and an accent, and it is the same id."""

    def compose(text: str) -> str:
        return unicodedata.normalize("NFC", text) if len(text) <= _LONGEST_NAME else text

    if not pc.string_is_ascii(ids).false_count:
        return ids
    return rewritten(ids, r"[\pM\x{1100}-\x{11FF}]", compose)


def rewritten(text: pa.Array, pattern: str, rewrite: Callable[[str], str]) -> pa.Array:
    """For work in Python on the few values that have the pattern."""
    if not (rows := pc.match_substring_regex(text, pattern).fill_null(False)).true_count:
        return text
    return pc.replace_with_mask(
        text, rows, pa.array(map(rewrite, text.filter(rows).to_pylist()), pa.string())
    )


def is_rounded(ids: pa.Array) -> Mask:
    """Whether an id went through a floating-point number, as 1.84300E+18 did."""
    return as_mask(pc.match_substring_regex(ids, _ROUNDED))


def is_total(first_cell: pa.Array) -> Mask:
    return as_mask(pc.is_in(pc.ascii_lower(first_cell), _TOTALS))


def signed_labels(values: pa.Array) -> pa.Array:
    """1, 0, null for an unlabelled row, NOT_A_LABEL, or MINUS_ONE. That one stays apart because
    beside 0 and 1 it may mean unlabelled, and is then refused."""
    kind = values.type
    if pa.types.is_boolean(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind):
        numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        valid = (numbers == 0) | (np.abs(numbers) == 1)
        return pa.array(np.where(valid, numbers, NOT_A_LABEL), mask=np.isnan(numbers))
    distinct = pa.chunked_array(as_text(values)).combine_chunks().dictionary_encode()
    meanings = [_label(word) for word in distinct.dictionary.to_pylist()]
    return pa.array(meanings, pa.float64()).take(distinct.indices)


def _label(text: str) -> float | None:
    if text.startswith(("[", "{")):  # an annotation tool's list of the classes chosen
        chosen = {_label(word) for _, word in _LISTED.findall(text)} - {None}
        return NOT_A_LABEL if len(chosen) > 1 else next(iter(chosen), None)
    word = unicodedata.normalize("NFKC", text.strip(_SPACES + "'")).lower()
    if word in _LABELS:
        return _LABELS[word]
    digits = word.replace(",", ".").replace("−", "-")
    valid = _NUMBER.fullmatch(digits) and float(digits) in (1, 0, MINUS_ONE)
    return float(digits) if valid else NOT_A_LABEL


def _whole_number(text: str) -> str:
    """The digits of an id such as 1e+05, unless some of them may have been rounded away."""
    number = Decimal(text.replace(",", "."))
    digits = f"{number:f}"
    written = number.as_tuple().exponent == 0
    exact = written or (_EXACT_FLOAT.fullmatch(text) and ("E" in text or len(text) < len(digits)))
    return digits if exact and digits.isdigit() and number < EXACT_NUMBERS else text


def _float_id(value: float, exact_below: float) -> str | None:
    if np.isnan(value):
        return None
    if abs(value) >= exact_below:
        return f"{value:.5E}"
    return str(int(value) if value.is_integer() else value)


def _at_risk(text: pa.Array) -> pa.Array:
    risky, harmless = (pc.match_substring_regex(text, f"(?i)^{p}") for p in (AT_RISK, HARMLESS))
    return pc.and_not(risky, harmless)
