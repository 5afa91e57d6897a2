"""XXH64 of whole columns, equal to Spark's `xxhash64`.

Users' folds, made-up post ids and a browser's stored marks all rest on these values, so they must
be the same on both engines and in every release. Executors have no library for it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ssmil_spark.core.arrays import Hashes, Ints

_SPARK_SEED = 42
_P1, _P2, _P3, _P4, _P5 = np.array(
    [
        *(0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9),
        *(0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5),
    ],
    dtype=np.uint64,
)
_STRIPE = 32
_LANE_STARTS = np.array([_P1, _P2, 0, 0], np.uint64) + np.array([_P2, 0, 0, ~_P1 + 1], np.uint64)
_LANE_ROTATIONS = np.array([1, 7, 12, 18], dtype=np.uint64)


def xxhash64(*columns: pa.Array | pa.ChunkedArray) -> NDArray[np.int64]:
    """A hash of each row of text, integer or time columns. A null adds nothing to it."""
    hashes = np.full(len(columns[0]), _SPARK_SEED, dtype=np.uint64)
    for column in columns:
        start = 0
        for chunk in getattr(column, "chunks", [column]):
            rows = start + np.flatnonzero(chunk.is_valid())
            if len(rows):
                hashes[rows] = _hash_bytes(*bytes_of(chunk.drop_null()), hashes[rows])
            start += len(chunk)
    return hashes.view(np.int64)


def bytes_of(values: pa.Array) -> tuple[NDArray[np.uint8], Ints]:
    """The values end to end, and where each begins."""
    if pa.types.is_integer(values.type) or pa.types.is_temporal(values.type):
        numbers = values.to_numpy()
        if numbers.itemsize < 4:
            numbers = numbers.astype(np.int32)
        return numbers.view(np.uint8), np.arange(len(numbers) + 1) * numbers.itemsize
    values = values.cast(pa.large_binary())
    _, offsets, data = values.buffers()
    bounds = np.frombuffer(offsets, np.int64)[values.offset :][: len(values) + 1]
    return np.frombuffer(data or b"", np.uint8), bounds


def _hash_bytes(data: NDArray[np.uint8], bounds: Ints, seeds: Hashes) -> Hashes:
    places, sizes = bounds[:-1].copy(), np.diff(bounds)
    hashes = seeds + _P5
    if len(long := np.flatnonzero(sizes >= _STRIPE)):
        stripes = sizes[long] // _STRIPE
        hashes[long] = _hash_stripes(data, places[long], stripes, seeds[long])
        places[long] += stripes * _STRIPE
    hashes += sizes.astype(np.uint64)

    def absorb(kind: str, step: Callable[[Hashes, Hashes], Hashes]) -> None:
        width, rows = np.dtype(kind).itemsize, np.arange(len(places))
        while len(rows := rows[places[rows] + width <= bounds[1:][rows]]):
            words = _at_every_byte(data, kind)[places[rows]].astype(np.uint64)
            hashes[rows] = step(hashes[rows], words)
            places[rows] += width

    absorb("<u8", lambda h, word: _rotated(h ^ _round(word), 27) * _P1 + _P4)
    absorb("<u4", lambda h, word: _rotated(h ^ (word * _P1), 23) * _P2 + _P3)
    absorb("u1", lambda h, word: _rotated(h ^ (word * _P5), 11) * _P1)
    hashes = (hashes ^ (hashes >> np.uint64(33))) * _P2
    hashes = (hashes ^ (hashes >> np.uint64(29))) * _P3
    return np.asarray(hashes ^ (hashes >> np.uint64(32)))


def _hash_stripes(data: NDArray[np.uint8], starts: Ints, stripes: Ints, seeds: Hashes) -> Hashes:
    # With the longest first, the rows that still have a stripe are always the first few.
    order = np.argsort(-stripes)
    starts, words = starts[order], _at_every_byte(data, f"V{_STRIPE}")
    lanes = seeds[order, None] + _LANE_STARTS
    for stripe, rows in enumerate(np.searchsorted(-stripes[order], -np.arange(stripes.max()))):
        read = words[starts[:rows] + stripe * _STRIPE].view("<u8").reshape(rows, 4)
        lanes[:rows] = _round(read, lanes[:rows])
    merged = _rotated(lanes, _LANE_ROTATIONS).sum(axis=1)
    for lane in lanes.T:
        merged = (merged ^ _round(lane)) * _P1 + _P4
    hashes = np.empty_like(seeds)
    hashes[order] = merged
    return hashes


def _at_every_byte(data: NDArray[np.uint8], kind: str) -> NDArray[Any]:
    return np.ndarray(len(data) - np.dtype(kind).itemsize + 1, kind, data, strides=(1,))


def _round(words: Hashes, lanes: Hashes | int = 0) -> Hashes:
    return np.asarray(_rotated(words * _P2 + lanes, 31) * _P1)


def _rotated(values: Hashes, bits: Any) -> Hashes:
    bits = np.uint64(bits)
    return np.asarray((values << bits) | (values >> (np.uint64(64) - bits)))
