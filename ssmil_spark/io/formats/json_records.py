"""JSON and JSON Lines. Every value is read as text, so that long ids keep their digits.

A file is cut where records end, so a damaged record costs only itself.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa

from ssmil_spark.errors import InputError
from ssmil_spark.io.formats import fields as limits
from ssmil_spark.io.formats.fields import Fields, Piece, Records, match_name

_KEY = re.compile(r'"((?:[^"\\\n]|\\u[0-9a-fA-F]{4}){1,200})"\s*:')
_BETWEEN_RECORDS = re.compile(r"(?:[\s\[\],\ufeff]++|null|(?://|```).*)*+")
# Hand-made JSON: a backslash before any character, and a comma after the last value.
_SLIPS = re.compile(r'(\\["\\/bfnrtu])|\\|,(?=\s*\}[\s\],]*$)')
_NEXT_RECORD = re.compile(r"\}[\s,]*(?=\{)")
_DECODER = json.JSONDecoder(strict=False, parse_float=str, parse_constant=lambda _: None)
_WHOLE_FILE = None


def looks_like_json(file: str, head: str) -> bool:
    named = re.search(r"\.(nd)?jsonl?(\.\w+)?$", file, re.IGNORECASE)
    return bool(named or re.match(r'[\s\[]*\{\s*"', head))


@dataclass(frozen=True)
class JsonLayout:
    file: str
    record_end: str | None  # a line break, a closing brace at the records' depth, or _WHOLE_FILE
    keys: dict[str, tuple[str, ...]]  # path -> the keys that lead to its value
    wrappers: Sequence[str]
    unseen: frozenset[str]

    @classmethod
    def of(cls, file: str, head: str, whole: bool, fields: Fields) -> "JsonLayout":
        spellings = sorted({json.loads(f'"{key}"', strict=False) for key in _KEY.findall(head)})
        if not spellings:
            raise InputError(f"{file} holds no JSON records: check the export")
        keys = {path: _keys_of(path, spellings, file) for path in fields.paths}
        unseen = {path for path in keys if not set(keys[path]) <= set(spellings)}
        found = list(dict.fromkeys(_paths_in(_first_record(head)[0]))) or spellings
        # A key that the head lacks may come later in the file.
        fields.check(file, keys.keys() - (unseen if whole else unseen - set(fields.sparse)), found)
        absent = unseen if whole else unseen & set(fields.number_arrays)
        keys = {path: keys[path] for path in keys if path not in absent}
        return cls(file, _record_end(head), keys, fields.wrappers, frozenset(unseen))

    @property
    def splits_at_lines(self) -> bool:
        return self.record_end == "\n"

    def pieces(self, stream: BinaryIO) -> Iterator[Piece]:
        pending: list[bytes] = []
        while data := stream.read(limits.PIECE_BYTES):
            end = (self.record_end or "").encode()
            records, found, rest = data.rpartition(end) if end else (b"", b"", data)
            if found:
                yield partial(self._parse, b"".join([*pending, records, found]))
                pending = []
            pending.append(rest)
        yield partial(self._parse, b"".join(pending))

    def _parse(self, data: bytes) -> Records:
        text, end = data.decode(errors="replace"), self.record_end
        stretches = [text] if end is _WHOLE_FILE else text.split(end)
        if end not in (_WHOLE_FILE, "\n"):
            stretches = [*(stretch + "}" for stretch in stretches[:-1]), stretches[-1]]
        values: dict[str, list[Any]] = {path: [] for path in self.keys}
        columns = [(values[path], keys) for path, keys in self.keys.items()]
        unreadable: list[str] = []
        for stretch in stretches:
            records, at = _records_in(stretch, 0)
            if at < len(stretch):
                several = bool(records) or end is _WHOLE_FILE or stretch.lstrip().startswith("[")
                records += _salvaged(_SLIPS.sub(r"\1", stretch[at:]), several, unreadable)
            for record in _unwrapped(records, self.wrappers):
                for column, keys in columns:
                    value = record
                    for key in keys:
                        value = value.get(key) if type(value) is dict else None
                    column.append(value if value is None or type(value) is str else _text(value))
        arrays = {path: _text_array(column) for path, column in values.items()}
        return Records(self.file, "json", arrays, unreadable, unseen=self.unseen)


def _records_in(text: str, at: int) -> tuple[list[Any], int]:
    """The records from there on, and the place of the first thing that is none."""
    records: list[Any] = []
    while at < len(text):
        if text[at] != "{" and (at := _BETWEEN_RECORDS.match(text, at).end()) == len(text):  # type: ignore[union-attr]
            break
        try:
            record, end = _DECODER.raw_decode(text, at)
        except (ValueError, RecursionError):
            record = None
        if type(record) is not dict:
            break
        records.append(record)
        at = end
    return records, at


def _salvaged(text: str, several: bool, unreadable: list[str]) -> list[Any]:
    """The sound records in a text that begins with a doubtful one, and may hold `several`."""
    records, at = _records_in(text, 0)
    while at < len(text):
        unreadable.append(text[at : at + 40])
        for boundary in _NEXT_RECORD.finditer(text, at) if several else ():
            more, at = _records_in(text, boundary.end())
            # Objects inside the damaged record would end at the rest of that record.
            if text[at : at + 1] in ("", "{"):
                records += more
                break
        else:
            break
    return records


def _unwrapped(records: list[Any], wrappers: Sequence[str]) -> list[Any]:
    for name in wrappers:
        inner = []
        for record in records:
            wrapped = record.get(name) if type(record) is dict else None
            if type(wrapped) is list and wrapped:
                inner += wrapped
            else:
                inner.append(wrapped if type(wrapped) is dict else record)
        records = inner
    return records


def _text(value: Any) -> str:
    return str(value) if type(value) is int else json.dumps(value, ensure_ascii=False)


def _text_array(values: list[str | None]) -> pa.Array:
    try:
        return pa.array(values, pa.string())
    except UnicodeEncodeError:  # half of an emoji, where a post was cut short
        return pa.array([v and v.encode(errors="replace").decode() for v in values], pa.string())


def _keys_of(path: str, spellings: Sequence[str], file: str) -> tuple[str, ...]:
    if path in spellings:
        return (path,)
    return tuple(match_name(key, spellings, file) or key for key in path.split("."))


def _first_record(head: str) -> tuple[dict[str, Any], str]:
    """The first record and its text, or nothing if it is damaged or longer than the head."""
    start = head.find("{")
    try:
        record, end = _DECODER.raw_decode(head, max(start, 0))
    except (ValueError, RecursionError):
        return {}, ""
    return (record, head[start:end]) if isinstance(record, dict) else ({}, "")


def _record_end(head: str) -> str | None:
    text = _first_record(head)[1]
    if not text:
        return _WHOLE_FILE if re.match(r"[\s\[]*\{[ \t]*[\r\n]", head) else "\n"
    if "\n" not in text:
        return "\n"
    closing = re.search(r"\n[ \t]*\}$", text)
    indented = not re.search(re.escape(closing[0][:-1]) + '"', text) if closing else False
    return closing[0] if closing and indented else _WHOLE_FILE


def _paths_in(value: Any, above: str = "") -> Iterator[str]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = value[0]
    if not isinstance(value, dict):
        yield from [above[:-1]] if above else []
        return
    for key in sorted(value, key=lambda key: isinstance(value[key], dict | list)):
        yield from _paths_in(value[key], f"{above}{key}.")
