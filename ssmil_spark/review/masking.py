"""The last step of masking a page, on the driver: executors need no library of phone numbers."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ssmil_spark.review.quoting import GAP, Piece
from ssmil_spark.text.phones import PHONE, mask_keyword, phone_spans


def without_phone_numbers(post: dict[str, Any]) -> dict[str, Any]:
    pieces: list[Piece] = []
    for _, excerpt in groupby(post["pieces"], lambda piece: piece == GAP):
        pieces += _masked(list(excerpt))
    intact = pieces == post["pieces"]
    keywords = [
        (mask_keyword(word), *rest)
        for word, *rest in post["keywords"]
        if intact or not any(map(str.isdigit, word))
    ]
    return post | {"pieces": pieces, "keywords": keywords}


def _masked(pieces: list[Piece]) -> Iterator[Piece]:
    spans = list(phone_spans("".join(text for text, _ in pieces)))
    if not spans:
        yield from pieces
        return
    letters = [(letter, kind) for text, kind in pieces for letter in text]
    for start, end in reversed(spans):
        letters[start:end] = [(PHONE, "")]
    for kind, run in groupby(letters, lambda letter: letter[1]):
        yield "".join(letter for letter, _ in run), kind
