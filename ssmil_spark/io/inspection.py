"""What the tally of a whole input says: whether to trust it, and which columns it has."""

import pyarrow as pa

from ssmil_spark.errors import InputError
from ssmil_spark.io.formats.parquet import named_features
from ssmil_spark.io.posts import UNREADABLE, PostColumns
from ssmil_spark.io.tally import Ledger, Tally, check_ids, check_labels
from ssmil_spark.users.blocks import TYPES
from ssmil_spark.users.vectors import VECTOR

_NOTES = {
    "rounded message_id": "message ids that a spreadsheet rounded are unusable, and left empty",
    "garbled": "posts kept with \ufffd for bytes that are not UTF-8 (`encoding` names another)",
    "stray quotes": "quotes that would have joined a TSV's rows, and were read as text",
    "blank": "posts kept with no text",
}


def inspect_posts(tally: Tally, columns: PostColumns, paths: str, ledger: Ledger) -> pa.Schema:
    """Refuse an input that cannot be trusted, and note the rest. Gives the posts' columns."""
    for reason in columns.reasons:
        ledger.leave_out(reason, tally[reason])
    _check_files(tally, columns.reasons)
    if not tally["kept"]:
        why = f" but for {ledger.reasons}" if ledger.left_out else ""
        raise InputError(f"{paths} has no rows{why}: check the export and the columns' names")
    check_ids(tally, "user_id", ledger)
    check_labels(tally)
    schema = _schema(tally)
    if "features" not in schema.names and tally["blank"] == tally["kept"]:
        raise InputError("no post has any text: check the export and `text_col`")
    if columns.label_required and "label" in columns.chosen and "label" not in schema.names:
        raise InputError(f"no post has a value for {columns.chosen['label']}: check `label_col`")
    for name, note in _NOTES.items() if "text" in schema.names else ():
        ledger.note(note, tally[name])
    for rewrite in filter(None, dict.fromkeys(rule.note for rule in columns.source.rewrites)):
        ledger.note(rewrite, tally[rewrite])
    if tally["swallowed"]:
        file, _ = tally.examples["swallowed"]  # notes are saved with a model, so none quotes a post
        ledger.notes.append(f"a quote that is never closed was read as text, in {file}")
    return schema


def _check_files(tally: Tally, reasons: list[str]) -> None:
    for file, counts in sorted(tally.by_file.items()):
        lines = sum(counts[name] for name in (*reasons, "kept"))
        if counts["swallowed"] > lines / 100:
            named, row = tally.examples["swallowed"]
            raise InputError(
                f"{file} has a quote that is never closed{f', at {row!r}' * (named == file)}, and "
                f"it swallows {counts['swallowed']:,} lines: close it or remove it"
            )
        if counts[UNREADABLE] > lines / 2:
            raise InputError(
                f"{file} is mostly unreadable ({counts[UNREADABLE]:,} of {lines:,} lines): it "
                "must be valid JSON, or CSV with quotes around any text that holds the separator"
            )


def _schema(tally: Tally) -> pa.Schema:
    fields = {name: pa.field(name, kind) for name, kind in TYPES.items() if tally[f"with {name}"]}
    for name in ("text", "features"):
        if tally[f"with {name}"] < tally["kept"]:
            fields.pop(name, None)
    if not fields.keys() & {"text", "features"}:
        raise InputError("some inputs hold text and others features: give inputs of one kind")
    if 0 < tally["vectors"] < tally["with features"]:
        raise InputError("the inputs' features differ in type: save them all alike")
    if "features" in fields:
        kind = VECTOR if tally["vectors"] else TYPES["features"]
        fields["features"] = named_features("features", kind, tally.feature_names)
    return pa.schema(fields.values())
