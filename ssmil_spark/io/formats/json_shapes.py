"""From the objects of a JSON file to its records, and from those to columns."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

from ssmil_spark.io.formats.fields import Fields, bare


def frame_rows(value: dict[str, Any], fields: Fields, alone: bool) -> list[Any] | None:
    """If this object is a whole table, as pandas writes one, its rows. Some layouts look so like a
    record that they count only if the object is `alone` in its file."""
    parts, rows = list(value.values()), value.get("data")
    if type(rows) is list and type(value.get("schema")) is dict:
        return rows
    if type(rows) is list and type(value.get("columns")) is list:
        names = list(map(str, value["columns"]))
        return [dict(zip(names, row, strict=False)) if type(row) is list else row for row in rows]
    if not parts or any(_leads_to_value(value, path) for path in fields.paths if "." in path):
        return None
    known = set(map(bare, value))
    by_column = any(bare(p) in known or bare(p.split(".")[0]) in known for p in fields.paths)
    if by_column and all(type(part) is dict and part.keys() == parts[0].keys() for part in parts):
        return [{name: column[row] for name, column in value.items()} for row in parts[0]]
    if not alone:
        return None
    if by_column and all(type(part) is list and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
    wraps = not value.keys().isdisjoint([*fields.wrappers, *fields.nested])
    return parts if not (by_column or wraps) and all(type(p) is dict for p in parts) else None


def unwrapped(records: list[Any], fields: Fields) -> list[Any]:
    """The records inside these, and those of their replies at any depth."""
    found, users = [], {path.split(".")[0] for path in next(iter(fields.required.values()))}
    while records:
        replies = _taken(records, fields.nested)
        for name in fields.wrappers:
            if any(type(record) is dict and name in record for record in records):
                # What a post holds under a wrapper's name are its replies.
                posts = [r for r in records if type(r) is dict and not users.isdisjoint(r)]
                replies += _taken(posts, [name]) if name not in users else []
                records = [
                    inner
                    for outer in records
                    for inner in (type(outer) is dict and _records_in(outer.get(name))) or [outer]
                ]
                replies += _taken(records, fields.nested)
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


def _leads_to_value(value: Any, path: str) -> bool:
    return reduce(values_at, path.split("."), [value])[0] is not None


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
