"""Cutting a CSV between rows, with its quotes as the standard has them.

A parser lets a stray quote pull the rows after it into one field, and says nothing. Here such a
quote stays a part of its own field's text, and the lines that it would have taken are counted.
"""

import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from ssmil_spark.io import streams
from ssmil_spark.io.formats import fields
from ssmil_spark.io.formats.sheets import Header

_BOM = b"\xef\xbb\xbf"


class Rows(NamedTuple):
    data: bytes
    swallowed: list[tuple[str, int]]  # as in Records
    stray_quotes: int = 0


class QuoteMender:
    def __init__(self, separator: str, quoting: str, header: Header, doubted: bool) -> None:
        """Quotes are `doubted` in a TSV that shows no sign of using them, as most do not."""
        self._quoting, self._ends = quoting, f"{separator}\r\n".encode()
        self._header, self._doubted = header, doubted
        end, inner = re.escape(self._ends), rb'(?:[^"]++|"")*+'
        if quoting == "backslash":
            inner = rb'(?:[^"\\]++|\\.)*+'
        quoted = rb'"%b"(?=[ \t]*?(?:[%b]|\Z))' % (inner, end)
        # Runs as far as the text is in order, which is nearly always to its end.
        usual = quoted.replace(b'[^"]', b'[^"\t]') if doubted else quoted
        sound = b'[^"]++' if quoting == "backslash" else rb'[^"]++|(?<![^%b])%b' % (end, usual)
        self._sound = re.compile(rb'(?:%b|(?<=[^ %b])")*+' % (sound, end))
        self._quoted, self._inner = re.compile(quoted, re.DOTALL), re.compile(inner, re.DOTALL)
        self._rest_of_field = re.compile(rb"[^%b]*+" % end)
        self._rest_of_line = re.compile(rb"[^\r\n]*+")
        cells = [rb"(?! )[^%b]*+" % end] * header.width
        cells[next(iter(header.positions.values()))] = rb"[^\s%b]++" % end  # an id
        self._row = re.compile(
            rb"[\r\n]%b(?:[\r\n]|\Z)" % re.escape(separator.encode()).join(cells)
        )

    def whole_rows(self, stream: BinaryIO) -> Iterator[Rows]:
        """Some megabytes at a time."""
        while data := self._lines(stream, fields.PIECE_BYTES).removeprefix(_BOM):
            yield Rows(data, []) if self._quoting == "plain" else self._mended(data, stream)

    def _mended(self, data: bytes, stream: BinaryIO) -> Rows:
        parts, swallowed, stray, copied, at = [], [], 0, 0, 0
        while (at := _end(self._sound, data, at)) < len(data):
            start = at
            while start > copied and data[start - 1] == ord(" ") and b" " not in self._ends:
                start -= 1
            if start and data[start - 1] not in self._ends:  # inside a field, it is text
                at += 1
                continue
            closing = _end(self._inner, data, at + 1)
            size = len(data) - at
            is_open = closing == len(data) and size < streams.MAX_ROW_BYTES
            if is_open and (more := self._lines(stream, size)):
                data += more
                continue
            if self._doubted and self._spans_whole_rows(data, at, closing):
                end, stray = _end(self._rest_of_field, data, at), stray + 1
                text = data[at:end].replace(b'"', b'""')
            elif self._quoted.match(data, at):
                text, end = data[at + 1 : closing], closing + 1
                if self._quoting == "backslash":
                    text = re.sub(rb'\\(["\\])', rb"\1", text).replace(b'"', b'""')
            else:
                # What follows may be rows, or else more of a text that has quotes of its own.
                if closing == len(data) or self._holds_row(data, at, closing):
                    row = data[data.rfind(b"\n", 0, at) + 1 : at + 40].partition(b"\n")[0]
                    lines = len(data[at:closing].splitlines()) - 1
                    swallowed.append((row.decode(errors="replace").strip(), lines))
                    closing = at
                end = _end(self._rest_of_field, data, closing)
                text = data[at:end].replace(b'"', b'""')
            parts += [data[copied:start], b'"', text, b'"']
            copied = at = end
        return Rows(b"".join([*parts, data[copied:]]), swallowed, stray)

    def _holds_row(self, data: bytes, opening: int, closing: int) -> bool:
        """Whether a line between two quotes reads as a row, or the second opens a row's field."""
        crosses_line = _end(self._rest_of_line, data, opening) < closing
        opens_field = data[closing - 1] in self._ends
        return crosses_line and (opens_field or bool(self._row.search(data, opening, closing)))

    def _spans_whole_rows(self, data: bytes, opening: int, closing: int) -> bool:
        """Whether a TSV's lines are rows as they stand."""
        if data.find(b"\t", opening, closing) < 0:
            return False
        start = data.rfind(b"\n", 0, opening) + 1
        lines = data[start : _end(self._rest_of_line, data, closing)].splitlines()
        if len(lines) == 1:
            return lines[0].count(b"\t") == self._header.width - 1
        return sum(b"\t" in line for line in lines) > 1

    def _lines(self, stream: BinaryIO, size: int) -> bytes:
        data, rest = stream.read(size), stream.readline(streams.MAX_ROW_BYTES + 1)
        streams.check_record_size(len(rest), streams.MAX_ROW_BYTES, self._header.file)
        return data + rest


def _end(pattern: re.Pattern[bytes], data: bytes, start: int) -> int:
    found = pattern.match(data, start)
    return found.end() if found else start
