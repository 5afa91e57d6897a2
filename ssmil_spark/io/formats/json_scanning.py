"""Finding where records begin and end in JSON text, which may be damaged or cut short."""

import json
import re
from contextlib import suppress
from typing import Any

_BETWEEN_RECORDS = re.compile(r"(?:[\s\[\],\ufeff]++|null|(?://|```).*)*+")
# Hand-made JSON: a backslash before any character, and a comma after the last value.
_SLIPS = re.compile(r'(\\["\\/bfnrtu])|\\|,(?=\s*\}[\s\],]*$)')
_NEXT_RECORD = re.compile(r"\}[\s,]*(?=\{)")
_DECODER = json.JSONDecoder(strict=False, parse_float=str, parse_constant=lambda _: None)
WHOLE_FILE = None


def first_record_goes_on(head: str) -> bool:
    try:
        _DECODER.raw_decode(head, max(head.find("{"), 0))
    except json.JSONDecodeError as error:
        return error.msg.startswith("Unterminated") or error.pos > len(head) - 8
    except ValueError, RecursionError:
        pass
    return False


def first_record(head: str) -> tuple[dict[str, Any], str]:
    """The first record and its text, or nothing if it is damaged or longer than the head."""
    start = head.find("{")
    try:
        record, end = _DECODER.raw_decode(head, max(start, 0))
    except ValueError:
        return {}, ""
    return (record, head[start:end]) if isinstance(record, dict) else ({}, "")


def record_end(head: str, text: str) -> str | None:
    """`text` is the first record's."""
    if not text:
        return WHOLE_FILE if re.match(r"[\s\[]*\{[ \t]*[\r\n]", head) else "\n"
    if "\n" not in text:
        return "\n"
    closing = re.search(r"\n[ \t]*\}$", text)
    indented = not re.search(re.escape(closing[0][:-1]) + '"', text) if closing else False
    return closing[0] if closing and indented else WHOLE_FILE


def records_in(text: str, at: int, keep: bool = True) -> tuple[list[Any], int]:
    """The records from there on, and the place of the first thing that is none."""
    records: list[Any] = []
    while at < len(text):
        if text[at] != "{" and (at := _BETWEEN_RECORDS.match(text, at).end()) == len(text):  # type: ignore[union-attr]
            break
        try:
            record, end = _DECODER.raw_decode(text, at)
        except ValueError:
            record = None
        if type(record) is not dict:
            break
        records.append(record if keep else None)
        at = end
    return records, at


def salvaged(text: str, several: bool, unreadable: list[str]) -> list[Any]:
    """The sound records in a text that begins with a doubtful one, and may hold `several`."""
    text = _SLIPS.sub(r"\1", text)
    records, at = records_in(text, 0)
    while at < len(text):
        unreadable.append(text[at : at + 40])
        for boundary in _NEXT_RECORD.finditer(text, at) if several else ():
            more, at = records_in(text, boundary.end())
            # Objects inside the damaged record would end at the rest of that record.
            if text[at : at + 1] in ("", "{"):
                records += more
                break
        else:
            break
    return records


def leading_records(data: bytearray) -> bytes:
    """As far as whole, sound records go."""
    text = data.decode(errors="surrogateescape")
    with suppress(RecursionError):  # parsing the piece will say so
        records, at = records_in(text, 0, keep=False)
        if records:
            return text[:at].encode(errors="surrogateescape")
    return b""
