"""Where doccano, Label Studio and Prodigy keep ids and labels."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import as_text, null_where, signed_labels, trimmed
from ssmil_spark.io.formats.fields import Records
from ssmil_spark.users.blocks import NOT_A_LABEL

_LABELS = ["label", "labels", "cats", "annotations.result.value.choices", "accept"]
# Label Studio's flat exports name the column after the form's control. Its templates have these.
_CONTROLS, _STUDIO_MARK = ["choice", "sentiment"], "annotation_id"
_ANSWER, _ANSWERS = "answer", pa.array(["accept", "reject", "ignore"])
LABEL_PATHS = [*_LABELS, *_CONTROLS, _ANSWER]
_CANCELLED = "annotations.was_cancelled"
MARKS = [_STUDIO_MARK, _CANCELLED]
PRODIGY_PATHS = [_ANSWER, "accept"]
NO_LABELS = "add it, or name it with `label_col`"


def id_paths(names: Sequence[str]) -> list[str]:
    """Label Studio has a task's columns under `data`, and an `id` of its own beside that."""
    return [f"{above}{name}" for name in names for above in ("data.", "", "meta.", "metadata.")]


def first_column(records: Records, paths: Sequence[str]) -> pa.Array | None:
    """JSON declares no columns, so there each row has the first of its values."""
    if not (found := records.find(paths)):
        return None
    return pc.coalesce(*found) if records.format == "json" else found[0]


def written_labels(records: Records, chosen: Sequence[str]) -> pa.Array:
    """From the `chosen` column if the file has it, or else from a usual one."""
    if records.shown(path for path in chosen if path not in ("label", *PRODIGY_PATHS)):
        return first_column(records, chosen)
    if (answered := prodigy_labels(records)) is not None:
        return answered
    usual = _LABELS + _CONTROLS * (_STUDIO_MARK in records.columns)
    paths = chosen if records.shown(chosen) else usual
    if records.is_sheet and _STUDIO_MARK in records.columns and len(records.find(paths)) > 1:
        named = " and ".join(path for path in paths if path in records.columns)
        raise InputError(f"{records.file} has both {named}: choose one with `label_col`")
    if (labels := first_column(records, paths)) is None:
        raise InputError(f"{records.file} has no column label: {NO_LABELS}")
    for cancelled in map(as_text, records.find([_CANCELLED])):
        labels = null_where(pc.match_substring_regex(cancelled, r"^\[(true(, )?)+\]$"), labels)
    return labels


def prodigy_labels(records: Records) -> pa.Array | None:
    """Prodigy shows either options to choose from, or one class to accept or reject."""
    answers = as_text(records.or_nulls(_ANSWER))
    if not 0 < pc.is_in(answers, _ANSWERS).true_count == len(answers) - answers.null_count:
        return None
    choices, shown = (as_text(records.or_nulls(name)) for name in ("accept", "label"))
    meanings = signed_labels(shown)
    if len(names := shown.filter(pc.equal(meanings, NOT_A_LABEL)).unique()) > 1:
        raise InputError(
            f"{records.file} has answers on several classes, such as {names[0]} and {names[1]}: "
            "keep those on the one class that means an adverse event"
        )
    opposite = _ANSWERS.take(pa.array([1, 0, 2])).take(pc.index_in(answers, _ANSWERS))
    binary = pc.if_else(pc.less_equal(meanings, 0).fill_null(False), opposite, answers)
    chosen = null_where(pc.not_equal(answers, "accept"), trimmed(choices))
    return pc.if_else(choices.is_valid(), chosen, binary)
