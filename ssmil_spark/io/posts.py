"""From records in an export's own terms to clean rows under this package's column names."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Mask
from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import as_text, from_sheet_text, id_text, is_total, null_where
from ssmil_spark.io.dates import first_dates
from ssmil_spark.io.features import as_features, parsed_features
from ssmil_spark.io.formats.fields import Fields, Records
from ssmil_spark.io.label_tools import PRODIGY_PATHS, prodigy_labels
from ssmil_spark.io.sources import Source, known_sources, matches, matching
from ssmil_spark.io.tally import Tally, count_ids, counted_labels
from ssmil_spark.io.zones import Zone
from ssmil_spark.users.blocks import DAYS, KEY, MAX_MESSAGE_BYTES, TYPES, as_mask, column, user_keys
from ssmil_spark.users.duplicates import DELETION
from ssmil_spark.users.grouping import stacked
from ssmil_spark.users.vectors import is_vector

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
_REASONS = _, _NO_POST, _NO_USER, _REMOVED, _TOTALS = (
    UNREADABLE,
    "records that are not posts",
    "rows with no user",
    "removed posts",
    "totals rows",
)


@dataclass(frozen=True)
class PostColumns:
    """Where to look for each column: the user's choice, else the source's, then our own name."""

    source: Source
    chosen: dict[str, str]
    labels: bool
    label_required: bool
    zone: Zone
    encoding: str | None = None

    @property
    def reasons(self) -> list[str]:
        """Why `clean` may leave a record out."""
        return [*_REASONS, *self.source.leave_out]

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
        paths += PRODIGY_PATHS * (self.paths("label") == ["label"])
        others = known_sources() if self.source == Source() else {}
        return Fields(
            list(dict.fromkeys([*paths, *self.source.marks])),
            required,
            number_arrays=self.paths("features"),
            sparse=self.paths("label"),
            certain=self.source.text[:1] if self.source.only else (),
            wrappers=self.source.wrappers,
            nested=self.source.nested,
            hints={p: f"pass `source={name}`" for name, one in others.items() for p in one.user_id},
            encoding=self.encoding,
        )

    def clean(self, records: Records) -> tuple[pa.Table, Tally]:
        """The posts among these records, and the count of everything else."""
        tally, file = Tally(), records.file
        tally.add(file, UNREADABLE, len(records.unreadable))
        tally.add(file, "stray quotes", records.stray_quotes)
        for row, lines in records.swallowed:
            tally.add(file, "swallowed", lines, row)
        users, content = self._ids(records, "user_id"), self._content(records)
        others, versions = self.source.other_kinds(records), self.source.versions.columns(records)
        kept = self._kept(records, users, _first_content(content), others, tally)
        columns = {"user_id": users, **content, **versions}
        tables = [self._posts(records, columns, kept, tally)] if kept.any() else []
        if versions:  # a deletion goes where its post does, to remove it there
            deletions = as_mask(versions[DELETION]) & as_mask(users.is_valid()) & ~others
            if deletions.any():
                tables.append(pa.table({"user_id": users, **versions}).filter(deletions))
        if not tables:
            return pa.table({}), tally
        table = stacked(tables)
        return table.append_column(KEY, pa.array(user_keys(column(table, "user_id")))), tally

    def _posts(
        self, records: Records, columns: dict[str, pa.Array], kept: Mask, tally: Tally
    ) -> pa.Table:
        def keep(values: pa.Array) -> pa.Array:
            return values if kept.all() else values.filter(kept)

        file, columns = records.file, {name: keep(values) for name, values in columns.items()}
        count_ids("user_id", columns["user_id"], tally, records)
        tally.add(file, "kept", len(columns["user_id"]), pc.min(columns["user_id"]).as_py())
        for values in records.find(self.paths("label")):
            answered = prodigy_labels(records)
            written = values if answered is None else answered
            columns["label"] = counted_labels(keep(written), tally, file)
        if records.find(self.paths("message_id")):
            ids = keep(self._ids(records, "message_id"))
            columns["message_id"] = null_where(count_ids("message_id", ids, tally, records), ids)
        if times := records.find(self.paths("created_at")):
            columns |= first_dates(list(map(keep, times)), self.zone, tally, file)
        for values in records.find([DAYS]):
            days = pc.extract_regex(as_text(keep(values)), r"^(?P<days>-?\d{1,6})(?:\.0*)?$")
            columns[DAYS] = days.flatten()[0].cast(TYPES[DAYS])
        if "text" in columns:
            title = columns.pop("title", None)
            columns["text"] = self._as_written(records, columns["text"], title, tally)
        self._count_columns(records, columns, tally)
        if "text" in columns:
            columns["text"] = columns["text"].fill_null("")
            _check_lengths(columns, file)
        return pa.table(columns)

    def _kept(
        self, records: Records, users: pa.Array, content: pa.Array, others: Mask, tally: Tally
    ) -> Mask:
        source, no_user = self.source, as_mask(users.is_null())
        no_content = as_mask(content.is_null())
        reasons = [(_NO_POST, others)]  # in order: a row counts under the first that fits
        if source.text and not records.is_sheet:  # a notice or an event may well name its user
            paths = [path for name in ("text", "title", "features") for path in self.paths(name)]
            absent = [as_mask(values.is_null()) for values in records.find(paths)]
            reasons.append((_NO_POST, np.logical_and.reduce(absent)))
        elif records.format == "json":
            reasons.append((_NO_POST, no_user & no_content))
        reasons.append((_NO_POST, matching(records, source.versions.deletion)))
        if records.is_sheet and no_content.any():
            reasons.append((_TOTALS, no_content & is_total(users)))
        if records.short is not None:
            reasons.append((UNREADABLE, no_content & records.short))
        reasons += [(why, matching(records, marks)) for why, marks in source.leave_out.items()]
        reasons.append((_NO_USER, no_user | matches(users, source.no_user)))
        if source.removed and no_content.any():
            marks = dict.fromkeys([*self.paths("text"), *self.paths("title")], source.removed)
            reasons.append((_REMOVED, no_content & matching(records, marks)))
        kept = np.ones(len(users), dtype=bool)
        for reason, rows in reasons:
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
            content["text"] = self._text(records, "text")
            if records.find(self.paths("title")):
                content["title"] = self._text(records, "title")
        for values in records.find(self.paths("features")):
            if records.format == "parquet" and pa.types.is_nested(values.type):
                content["features"] = as_features(values, self.paths("features")[0])
            elif not content or "features" in self.chosen or records.format == "json":
                content["features"] = parsed_features(values)  # "[0.5, 1]"
        return content

    def _text(self, records: Records, name: str) -> pa.Array:
        texts = [as_text(values) for values in records.find(self.paths(name))]
        if len(texts) > 1 or self.source.title:
            texts = [null_where(pc.equal(text, ""), text) for text in texts]
        texts = [null_where(matches(text, self.source.removed), text) for text in texts]
        return reduce(pc.coalesce, texts) if texts else pa.nulls(len(records), pa.string())

    def _as_written(
        self, records: Records, text: pa.Array, title: pa.Array | None, tally: Tally
    ) -> pa.Array:
        """The writer's own words, without the export's marks."""
        if records.is_sheet and DAYS in records.columns:  # written by the cohort step
            return from_sheet_text(text)
        text = self.source.rewrite(text, records.is_sheet, tally, records.file)
        if title is not None:
            text = pc.coalesce(pc.binary_join_element_wise(title, text, " "), title, text)
        return self.source.unescaped(text)


def _first_content(content: dict[str, pa.Array]) -> pa.Array:
    if "title" in content:
        return pc.coalesce(content["text"], content["title"])
    return next(iter(content.values()))


def _check_lengths(columns: dict[str, pa.Array], file: str) -> None:
    too_long = pc.greater(pc.binary_length(columns["text"]), MAX_MESSAGE_BYTES)
    if too_long.true_count:
        raise InputError(
            f"{file} has a message above the limit of {MAX_MESSAGE_BYTES >> 20} MB, from user "
            f"{columns['user_id'].filter(too_long)[0].as_py()[:60]}: remove or shorten it"
        )
