"""From the objects of a JSON file to its records, and from those to columns."""

from collections.abc import Iterator, Sequence
from typing import Any

from ssmil_spark.io.formats.fields import Fields, bare


def frame_layout(value: dict[str, Any], fields: Fields) -> str | None:
    """If this one object is a whole table, its layout, by the name that pandas has for it."""
    if type(value.get("data")) is list:
        if type(value.get("columns")) is list:
            return "split"
        if type(value.get("schema")) is dict:
            return "table"
    parts = list(value.values())
    if not parts or not value.keys().isdisjoint([*fields.wrappers, *fields.nested]):
        return None
    if all(type(part) is list and len(part) == len(parts[0]) for part in parts):
        return "list"
    if not all(type(part) is dict for part in parts):
        return None
    names = set(map(bare, value))
    if not any(bare(path) in names or bare(path.split(".")[0]) in names for path in fields.paths):
        return "index"
    return "columns" if all(part.keys() == parts[0].keys() for part in parts) else None


def frame_rows(frame: dict[str, Any], layout: str) -> list[Any]:
    if layout == "table":
        return list(frame["data"])
    if layout == "index":
        return list(frame.values())
    if layout == "columns":
        first = next(iter(frame.values()))
        return [{name: column[row] for name, column in frame.items()} for row in first]
    names = list(map(str, frame["columns"] if layout == "split" else frame))
    rows = frame["data"] if layout == "split" else map(list, zip(*frame.values(), strict=True))
    return [dict(zip(names, row, strict=False)) if type(row) is list else row for row in rows]


def unwrapped(records: list[Any], wrappers: Sequence[str], nested: Sequence[str]) -> list[Any]:
    """The records inside these, and those of their replies at any depth."""
    found = []
    while records:
        replies = _taken(records, nested)
        for name in wrappers:
            if any(wrapped := [r.get(name) if type(r) is dict else None for r in records]):
                pairs = zip(records, wrapped, strict=True)
                records = [inner for outer, own in pairs for inner in _records_in(own) or [outer]]
                replies += _taken(records, nested)
        found += records
        records = replies
    return found


def values_at(records: list[Any], key: str) -> list[Any]:
    """Each record's value. A list of objects gives the list of theirs."""
    return [
        record.get(key) if type(record) is dict else _values_within(record, key) if record else None
        for record in records
    ]


def paths_in(value: Any, above: str = "") -> Iterator[str]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = value[0]
    if not isinstance(value, dict):
        yield from [above[:-1]] if above else []
        return
    for key in sorted(value, key=lambda key: isinstance(value[key], dict | list)):
        yield from paths_in(value[key], f"{above}{key}.")


def _taken(records: list[Any], keys: Sequence[str]) -> list[Any]:
    held = (r.pop(key) for key in keys for r in records if type(r) is dict and key in r)
    return [record for own in held for record in _records_in(own)]


def _records_in(value: Any) -> list[Any]:
    if type(value) is dict:
        return [value]
    return [item for item in value if type(item) is dict] if type(value) is list else []


def _values_within(value: Any, key: str) -> list[Any] | None:
    if type(value) is not list:
        return None
    return [found for found in values_at(value, key) if found is not None] or None
