"""From records in an export's own terms to clean rows under this package's column names."""

import json
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Mask
from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import as_text, from_sheet_text, id_text, is_total, null_where
from ssmil_spark.io.dates import Zone, read_dates
from ssmil_spark.io.formats.fields import Fields, Records
from ssmil_spark.io.sources import Source, known_sources
from ssmil_spark.io.tally import Tally, count_rounded, counted_labels
from ssmil_spark.users.blocks import DAYS, KEY, TYPES, as_mask, user_keys
from ssmil_spark.users.vectors import VECTOR, is_number_array, is_vector

# Each column that a user may name, by the option that names it.
COLUMN_OPTIONS = {
    "user_col": "user_id",
    "text_col": "text",
    "features_col": "features",
    "label_col": "label",
    "id_col": "message_id",
    "time_col": "created_at",
}
UNREADABLE = "unreadable lines"
REASONS = _, _NO_POST, _RETWEET, _NO_USER, _TOTALS = (
    UNREADABLE,
    "records that are not posts",
    "retweets",
    "rows with no user",
    "totals rows",
)
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&#39;": "'", "&#x200B;": "", "&amp;": "&"}


@dataclass(frozen=True)
class PostColumns:
    """Where to look for each column: the user's choice, else the source's, then our own name."""

    source: Source
    chosen: dict[str, str]
    labels: bool
    label_required: bool
    zone: Zone

    def paths(self, name: str) -> list[str]:
        if name == "label" and not self.labels:
            return []
        if name in self.chosen:
            return [self.chosen[name]]
        if name == "features" and "text" in self.chosen:
            return []
        if name == "title":
            return [] if "text" in self.chosen else self.source.title
        return list(dict.fromkeys([*getattr(self.source, name, []), name]))

    def fields(self) -> Fields:
        required = {"name the users' column with `user_col`": self.paths("user_id")}
        for option, name in COLUMN_OPTIONS.items():
            if (
                name in self.chosen
                and name != "user_id"
                and (name != "label" or self.label_required)
            ):
                required[f"check `{option}`"] = self.paths(name)
        content = [*self.paths("text"), *self.paths("title"), *self.paths("features")]
        required["name the posts' column with `text_col` or `features_col`"] = content
        paths = [path for name in [*TYPES, "title"] for path in self.paths(name)]
        others = known_sources() if self.source == Source() else {}
        return Fields(
            list(dict.fromkeys([*paths, *self.source.retweet])),
            required,
            number_arrays=self.paths("features"),
            sparse=self.paths("label"),
            wrappers=self.source.wrappers,
            hints={p: f"pass `source={name}`" for name, one in others.items() for p in one.user_id},
        )

    def clean(self, records: Records) -> tuple[pa.Table, Tally]:
        """The posts among these records, and the count of everything else."""
        tally, file = Tally(), records.file
        tally.add(file, UNREADABLE, len(records.unreadable))
        for row, lines in records.swallowed:
            tally.add(file, "swallowed", lines, row)
        users, content = self._ids(records, "user_id"), self._content(records)
        kept = self._kept(records, users, next(iter(content.values())), tally)
        if not kept.any():
            return pa.table({}), tally

        def keep(values: pa.Array) -> pa.Array:
            return values if kept.all() else values.filter(kept)

        columns = {"user_id": keep(users)} | {
            name: keep(values) for name, values in content.items()
        }
        count_rounded("user_id", columns["user_id"], tally, file)
        tally.add(file, "kept", len(columns["user_id"]), pc.min(columns["user_id"]).as_py())
        for values in records.find(self.paths("label")):
            columns["label"] = counted_labels(keep(values), tally, file)
        if records.find(self.paths("message_id")):
            ids = keep(self._ids(records, "message_id"))
            columns["message_id"] = null_where(count_rounded("message_id", ids, tally, file), ids)
        for values in records.find(self.paths("created_at")):
            for name, times in read_dates(keep(values), self.zone, tally, file).items():
                columns[name] = pc.coalesce(columns[name], times) if name in columns else times
        for values in records.find([DAYS]):
            days = pc.extract_regex(as_text(keep(values)), r"^(?P<days>-?\d{1,6})(?:\.0*)?$")
            columns[DAYS] = days.flatten()[0].cast(TYPES[DAYS])
        self._count_columns(records, columns, tally)
        if "text" in columns:
            columns["text"] = columns["text"].fill_null("")
        return pa.table(columns | {KEY: user_keys(columns["user_id"])}), tally

    def _kept(self, records: Records, users: pa.Array, content: pa.Array, tally: Tally) -> Mask:
        no_user, no_content = as_mask(users.is_null()), as_mask(content.is_null())
        reasons = []  # in order: a row counts under the first that fits
        if records.format == "json":  # a deletion notice, an empty page
            reasons.append((_NO_POST, no_user & no_content))
        if records.is_sheet and no_content.any():
            reasons.append((_TOTALS, no_content & is_total(users)))
        if records.short is not None:
            reasons.append((UNREADABLE, no_content & records.short))
        for path, pattern in self.source.retweet.items():
            for values in records.find([path]):
                reasons.append(
                    (_RETWEET, as_mask(pc.match_substring_regex(as_text(values), pattern)))
                )
        nobody = pc.is_in(users, pa.array(self.source.no_user, pa.string()))
        kept = np.ones(len(users), dtype=bool)
        for reason, rows in [*reasons, (_NO_USER, no_user | as_mask(nobody))]:
            tally.count(records.file, reason, kept & rows)
            kept &= ~rows
        return kept

    def _count_columns(self, records: Records, columns: dict[str, pa.Array], tally: Tally) -> None:
        """Which columns the input has. JSON declares none, so there a column needs a value."""
        file, rows = records.file, len(columns["user_id"])
        for name in columns.keys() & TYPES.keys():
            given = name == "text" or any(
                v.null_count < len(v) for v in records.find(self.paths(name))
            )
            tally.add(file, f"with {name}", rows * (given or records.format != "json"))
        if "features" in columns:
            tally.add(file, "vectors", rows * is_vector(columns["features"].type))
            tally.feature_names = records.feature_names
        if "text" in columns and records.format != "parquet":
            tally.add(file, "blank", columns["text"].null_count)
            garbled = pc.match_substring_regex(columns["text"], "\ufffd")
            tally.add(file, "garbled", garbled.true_count)

    def _ids(self, records: Records, name: str) -> pa.Array:
        ids = (id_text(values, records.is_sheet) for values in records.find(self.paths(name)))
        return reduce(pc.coalesce, ids)

    def _content(self, records: Records) -> dict[str, pa.Array]:
        content = {}
        if records.shown([*self.paths("text"), *self.paths("title")]):
            content["text"] = self._text(records)
        for values in records.find(self.paths("features")):
            if records.format == "parquet" and pa.types.is_nested(values.type):
                content["features"] = as_features(values, self.paths("features")[0])
            elif not content or "features" in self.chosen or records.format == "json":
                content["features"] = _parsed_features(values)  # "[0.5, 1]"
        return content

    def _text(self, records: Records) -> pa.Array:
        def first(name: str) -> pa.Array:
            texts = list(map(as_text, records.find(self.paths(name))))
            if len(texts) > 1 or self.source.no_text:
                nothing = pa.array(["", *self.source.no_text])
                texts = [null_where(pc.is_in(text, nothing), text) for text in texts]
            return reduce(pc.coalesce, texts) if texts else pa.nulls(len(records), pa.string())

        text = first("text")
        if records.find(self.paths("title")):
            title = first("title")
            text = pc.coalesce(pc.binary_join_element_wise(title, text, " "), title, text)
        if records.is_sheet and DAYS in records.columns:  # written by the cohort step
            return from_sheet_text(text)
        if self.source.html_escaped:
            for entity, character in _ENTITIES.items():
                text = pc.replace_substring(text, entity, character)
        return text


def features_type(kind: pa.DataType, name: str) -> pa.DataType:
    if not (is_vector(kind) or is_number_array(kind)):
        raise InputError(
            f"the column {name!r} must hold ML vectors or arrays of numbers, not {kind}"
        )
    return VECTOR if is_vector(kind) else TYPES["features"]


def as_features(values: pa.Array, name: str) -> pa.Array:
    return values.cast(features_type(values.type, name), safe=False)


def _parsed_features(texts: pa.Array) -> pa.Array:
    def numbers(text: str | None) -> list[float] | None:
        try:
            parsed = json.loads(text or "")
            return [float(number) for number in parsed] if isinstance(parsed, list) else None
        except (ValueError, TypeError):
            return None

    return pa.array(map(numbers, as_text(texts).to_pylist()), TYPES["features"])
