"""The presets of conf/sources.toml, which explains their fields, and what they do to records."""

import html
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Mask
from ssmil_spark.core.hashing import xxhash64
from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import as_text, is_rounded, null_where, rewritten, trimmed
from ssmil_spark.io.formats.fields import Records
from ssmil_spark.io.tally import Tally
from ssmil_spark.presets import read_preset
from ssmil_spark.users.blocks import as_mask
from ssmil_spark.users.duplicates import DELETION, POST, VERSION

Patterns = Mapping[str, str]  # by path
_ENTITY = r"&#?\w{1,32};"
_LENGTH_MARKS = pa.array(["", *map(chr, range(ord("A"), ord("z")))])


@dataclass(frozen=True)
class Rewrite:
    find: str
    put: str
    in_sheets: bool = False
    note: str | None = None


@dataclass(frozen=True)
class Versions:
    post: Patterns = field(default_factory=dict)
    order: list[str] = field(default_factory=list)
    edit: Patterns = field(default_factory=dict)
    deletion: Patterns = field(default_factory=dict)

    def columns(self, records: Records) -> dict[str, pa.Array]:
        """POST, VERSION and DELETION, if the records say which post each is."""
        ids = []
        for values, pattern in _filled(records, self.post):
            text = null_where(is_rounded(text := as_text(values)), text)
            ids.append(trimmed(pc.extract_regex(text, f"(?P<id>{pattern})").flatten()[0]))
        if not ids:
            return {}
        post, deletion = pc.coalesce(*ids), matching(records, self.deletion)
        # Each part is led by its length, so that a longer number sorts after a shorter one.
        order = [as_text(values).fill_null("") for values in records.find(self.order)]
        order = [pc.binary_join_element_wise(_length_mark(part), part, "") for part in order]
        rank = pa.array(np.select([deletion, matching(records, self.edit)], [2, 1], 0))
        version = pc.binary_join_element_wise(*order, " ", rank.cast(pa.string()), "")
        return {
            POST: pa.array(xxhash64(post), mask=as_mask(post.is_null())),
            VERSION: version,
            DELETION: pa.array(deletion),
        }


@dataclass(frozen=True)
class Source:
    user_id: list[str] = field(default_factory=list)
    title: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    message_id: list[str] = field(default_factory=list)
    created_at: list[str] = field(default_factory=list)
    wrappers: list[str] = field(default_factory=list)
    nested: list[str] = field(default_factory=list)
    leave_out: dict[str, Patterns] = field(default_factory=dict)
    only: Patterns = field(default_factory=dict)
    no_user: str | None = None
    removed: str | None = None
    rewrites: list[Rewrite] = field(default_factory=list)
    html_escaped: bool = False
    versions: Versions = Versions()

    @property
    def marks(self) -> list[str]:
        """The paths that its rules look at."""
        versions = self.versions
        groups = [*self.leave_out.values(), self.only, versions.post, versions.edit]
        return [path for group in (*groups, versions.deletion, versions.order) for path in group]

    def other_kinds(self, records: Records) -> Mask:
        """The records that `only` rules out."""
        rows = np.zeros(len(records), dtype=bool)
        for values, pattern in _filled(records, self.only):
            rows |= as_mask(pc.invert(pc.match_substring_regex(as_text(values), pattern)))
        return rows

    def rewrite(self, text: pa.Array, in_sheet: bool, tally: Tally, file: str) -> pa.Array:
        for rule in self.rewrites:
            if in_sheet or not rule.in_sheets:
                before, text = text, pc.replace_substring_regex(text, rule.find, rule.put)
                if rule.note:
                    tally.add(file, rule.note, pc.not_equal(before, text).true_count)
        return text

    def unescaped(self, text: pa.Array) -> pa.Array:
        def plain(escaped: str) -> str:
            return re.sub(_ENTITY, lambda entity: html.unescape(entity[0]), escaped)

        return rewritten(text, _ENTITY, plain) if self.html_escaped else text


def matching(records: Records, patterns: Patterns) -> Mask:
    masks = (matches(as_text(values), pattern) for values, pattern in _filled(records, patterns))
    return reduce(np.logical_or, masks, np.zeros(len(records), dtype=bool))


def matches(text: pa.Array, pattern: str | None) -> Mask:
    if pattern is None:
        return np.zeros(len(text), dtype=bool)
    return as_mask(pc.match_substring_regex(text, pattern))


def known_sources() -> dict[str, Source]:
    sources = {}
    for name, preset in tomllib.loads(read_preset("sources.toml")).items():
        rewrites = [Rewrite(**rule) for rule in preset.pop("rewrites", ())]
        versions = Versions(**preset.pop("versions", {}))
        sources[name] = Source(**preset, rewrites=rewrites, versions=versions)
    return sources


def source_named(name: str | None) -> Source:
    if name is None:
        return Source()
    sources = known_sources()
    if name not in sources:
        raise InputError(f"there is no source {name!r}: choose from {', '.join(sources)}")
    return sources[name]


def _length_mark(text: pa.Array) -> pa.Array:
    return _LENGTH_MARKS.take(np.minimum(pc.binary_length(text), len(_LENGTH_MARKS) - 1))


def _filled(records: Records, patterns: Patterns) -> Iterator[tuple[pa.Array, str]]:
    for path, pattern in patterns.items():
        for values in records.find([path]):
            if values.null_count < len(values):
                yield values, pattern
