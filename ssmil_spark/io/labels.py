"""Reading tables of labels. They are small, so they are read in one place, and whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Mask
from ssmil_spark.errors import InputError
from ssmil_spark.io import decisions, label_tools
from ssmil_spark.io import tally as checks
from ssmil_spark.io.audits import survey_weights
from ssmil_spark.io.cells import (
    as_text,
    from_sheet_text,
    id_text,
    is_rounded,
    is_total,
    signed_labels,
    trimmed,
)
from ssmil_spark.io.decisions import ORDER, VerdictLog
from ssmil_spark.io.files import Paths, as_list, list_files
from ssmil_spark.io.formats.fields import Fields, Records
from ssmil_spark.io.locations import Locate
from ssmil_spark.io.pseudonyms import with_real_ids
from ssmil_spark.io.splits import records_of
from ssmil_spark.io.tally import Ledger, Tally
from ssmil_spark.io.zones import Zone
from ssmil_spark.users.blocks import NOT_A_LABEL, STANDS_FOR, as_mask, column, with_column
from ssmil_spark.users.ordering import first_of_each

LABEL_LEVELS = ("user", "post")
_FILE = "_file"
_NO_ID, _TOTALS = "labels with no id", "totals rows in the labels"
# From message ids to the message_id and user_id of those posts, and of at least one other.
FindOwners = Callable[[pa.Array], pa.Table]


@dataclass(frozen=True)
class LabelColumns:
    """The names that are tried before the usual ones, and further columns to keep as text."""

    user: Sequence[str] = ()
    message: Sequence[str] = ()
    label: Sequence[str] = ()
    extra: Sequence[str] = ()
    encoding: str | None = None
    zone: Zone = field(default_factory=Zone)  # and the next, for the dates of verdicts
    date_order: str | None = None


@dataclass(frozen=True)
class UserLabels:
    table: pa.Table  # user_id, label and the extra columns; from a page, STANDS_FOR too
    log: VerdictLog  # of the users who have a row that says who decided, or when

    @property
    def disputed(self) -> list[str]:
        """Those whom a dispute leaves with no label."""
        return [user for user in self.log.disputed if self.log.users[user].label is None]


def read_user_labels(
    locate: Locate,
    paths: Paths,
    columns: LabelColumns,
    ledger: Ledger,
    *,
    level: str = "user",
    find_owners: FindOwners | None = None,
    key_file: str | None = None,
) -> UserLabels:
    """Of plain labels, the later file wins. Verdict logs merge by their own rules.

    At the level "post" a user is positive if any post is, and a table may give message_id alone.
    The review page's pseudonyms are turned back with the key in `key_file`, or in its usual place.
    """
    if level not in LABEL_LEVELS:
        raise InputError(f"the label level must be user or post, not {level!r}")
    keys = {"user_id": [*columns.user, "user_id"]}
    if level == "post":
        keys["message_id"] = [*columns.message, "message_id"]
    rows = _rows_with_log(locate, paths, keys, columns, ledger, key_file)
    if level == "post":
        rows = _with_users(rows, find_owners, ledger)
    in_log = pc.is_in(rows["user_id"], rows["user_id"].filter(_is_logged(rows)).unique())
    log = VerdictLog.of(of_log := rows.filter(in_log), columns.zone, columns.date_order)
    # At the level "post" a verdict is on its own post, so plain labels of others still count.
    plain = rows.filter(~_is_logged(rows) if level == "post" else ~as_mask(in_log))
    rows = pa.concat_tables(
        [plain.filter(plain["label"].is_valid()), _standing_rows(of_log, log, level)]
    )
    rows = _greatest(rows, list(keys), [ORDER, "label", *columns.extra])
    rows = _greatest(rows, ["user_id"], ["label", *columns.extra])
    labels = UserLabels(rows.select(["user_id", "label", *columns.extra]), log)
    table = labels.table.filter(
        ~as_mask(pc.is_in(rows["user_id"], pa.array(labels.disputed, pa.string())))
    )
    if not table:
        raise _nothing_labelled(paths)
    ledger.leave_out("labels of users on whom reviewers differ", len(labels.disputed))
    if log.agreement:
        ledger.notes.append(str(log.agreement))
    if log.users and (weights := survey_weights(log, table["user_id"].to_pylist())) is not None:
        table = table.append_column(STANDS_FOR, [weights])
    return replace(labels, table=table)


def read_verdict_log(
    locate: Locate, paths: Paths, columns: LabelColumns, key_file: str | None = None
) -> VerdictLog:
    keys = {"user_id": [*columns.user, "user_id"]}
    rows = _rows_with_log(locate, paths, keys, columns, Ledger(), key_file)
    return VerdictLog.of(rows, columns.zone, columns.date_order)


def _rows_with_log(
    locate: Locate,
    paths: Paths,
    keys: dict[str, list[str]],
    columns: LabelColumns,
    ledger: Ledger,
    key_file: str | None,
) -> pa.Table:
    """With real ids, and the columns of a log."""
    extra = list(dict.fromkeys([*columns.extra, *decisions.COLUMNS]))
    rows = _labelled_rows(locate, paths, keys, replace(columns, extra=extra), ledger)
    rows = with_real_ids(rows, rows[_FILE], key_file)
    _refuse_conflicts(rows.filter(~_filled(rows, "decided_at")), ["reviewer", *keys])
    return rows


def _filled(rows: pa.Table, *names: str) -> Mask:
    """Whether a row has text in any of these columns, of those that there are."""
    present = [
        trimmed(column(rows, name)).is_valid() for name in names if name in rows.column_names
    ]
    return np.logical_or.reduce([np.zeros(len(rows), bool), *map(as_mask, present)])


def _is_logged(rows: pa.Table) -> Mask:
    return _filled(rows, "reviewer", "decided_at")


def _standing_rows(rows: pa.Table, log: VerdictLog, level: str) -> pa.Table:
    """The rows of the verdicts that give each user of the log their label."""
    chosen = {
        verdict.row
        for standing in log.users.values()
        for verdict in standing.verdicts
        if level == "post" or verdict.label == standing.label
    }
    return rows.take(pa.array(sorted(chosen), pa.int64()))


def _nothing_labelled(paths: Paths) -> InputError:
    named = ", ".join(as_list(paths))
    return InputError(f"{named} has no row with both an id and a label: fill some in")


def read_message_labels(
    locate: Locate, paths: Paths, ledger: Ledger, encoding: str | None = None
) -> pa.Table:
    """A row per labelled message, of message_id and label."""
    rows = _labelled_rows(
        locate, paths, {"message_id": ["message_id"]}, LabelColumns(encoding=encoding), ledger
    )
    _refuse_conflicts(rows, ["message_id"])
    return _greatest(rows, ["message_id"], [ORDER, "label"]).select(["message_id", "label"])


def _labelled_rows(
    locate: Locate, paths: Paths, keys: dict[str, list[str]], columns: LabelColumns, ledger: Ledger
) -> pa.Table:
    """Every row with a key and a label, note or time, with its file and that file's place."""
    keys = {name: label_tools.id_paths(names) for name, names in keys.items()}
    label_paths = [*columns.label, *label_tools.LABEL_PATHS]
    key_paths = [path for candidates in keys.values() for path in candidates]
    fix = f"a labels table needs the columns {' or '.join(keys)}, and label"
    if list(keys) == ["user_id"]:
        fix += " (for labels by message_id, pass `label_level=post`)"
    fields = Fields(
        list(dict.fromkeys([*key_paths, *label_paths, *label_tools.MARKS, *columns.extra])),
        {fix: key_paths, label_tools.NO_LABELS: label_paths},
        sparse=label_paths,
        encoding=columns.encoding,
    )
    tally, tables = Tally(), []
    by_table = groupby(list_files(locate, paths, ledger.notes), lambda file: file.table)
    for order, (name, files) in enumerate(by_table):
        for records in records_of(files, fields):
            table = _cleaned(records, keys, columns, tally)
            table = table.append_column(_FILE, pa.repeat(name, len(table)))
            tables.append(table.append_column(ORDER, pa.repeat(order, len(table))))
    checks.check_ids(tally, next(iter(keys)), ledger)
    checks.check_labels(tally)
    if not any(map(len, tables)):
        raise _nothing_labelled(paths)
    for reason in (_NO_ID, _TOTALS):
        ledger.leave_out(reason, tally[reason])
    return pa.concat_tables(tables)


def _cleaned(
    records: Records, keys: dict[str, list[str]], columns: LabelColumns, tally: Tally
) -> pa.Table:
    file, nothing = records.file, pa.nulls(len(records), pa.string())
    if broken := [*records.unreadable, *(row for row, _ in records.swallowed)]:
        raise InputError(
            f"{file} has an unreadable line at {broken[0]}: mend it (in a CSV, "
            "put quotes around any text that holds the separator)"
        )
    texts = {name: as_text(records.or_nulls(name)) for name in columns.extra}
    if records.is_sheet:
        texts = {name: from_sheet_text(values) for name, values in texts.items()}
    found = {name: label_tools.first_column(records, paths) for name, paths in keys.items()}
    ids = {
        name: nothing if values is None else id_text(values, records.is_sheet)
        for name, values in found.items()
    }
    written, key = label_tools.written_labels(records, columns.label), pc.coalesce(*ids.values())
    labels = signed_labels(written).to_numpy(zero_copy_only=False)
    totals = (labels == NOT_A_LABEL) & is_total(key)
    tally.count(file, _TOTALS, totals)
    tally.count(file, _NO_ID, as_mask(key.is_null()) & ~np.isnan(labels))
    table = pa.table(texts | ids)
    says_something = ~np.isnan(labels) | _filled(table, "note", "decided_at")
    table = table.filter(kept := as_mask(key.is_valid()) & says_something & ~totals)
    checks.count_ids(checked := next(iter(keys)), table[checked], tally, records)
    return table.append_column("label", checks.counted_labels(written.filter(kept), tally, file))


def _with_users(rows: pa.Table, find_owners: FindOwners | None, ledger: Ledger) -> pa.Table:
    """Look up the user of each label that has only a message id."""
    wanted = rows.filter(rows["user_id"].is_null())["message_id"].unique()
    if not len(wanted):
        return rows
    if find_owners is None:
        raise InputError(
            "the labels name posts by message_id, and the input has no such column: "
            "name it with `id_col`, or add user_id to the labels"
        )
    posts = find_owners(wanted)
    owners = posts.filter(pc.is_in(posts["message_id"], wanted))
    if not owners.num_rows:
        raise checks.no_match_error(
            "the labels", "message", wanted, pc.min(posts["message_id"]).as_py()
        )
    owners = owners.group_by(["message_id", "user_id"]).aggregate([])
    ids = owners["message_id"].value_counts()
    if len(shared := ids.filter(pc.greater(ids.field("counts"), 1)).field("values")):
        raise InputError(f"several users have a post {pc.min(shared)}: add user_id to the labels")
    ledger.leave_out("labelled posts that are not in the input", len(wanted) - owners.num_rows)
    found = owners["user_id"].take(pc.index_in(rows["message_id"], owners["message_id"]))
    rows = with_column(rows, "user_id", pc.coalesce(rows["user_id"], found))
    return rows.filter(rows["user_id"].is_valid())


def _refuse_conflicts(rows: pa.Table, keys: list[str]) -> None:
    """One file may not say both."""
    what = keys[-1]
    identified = rows.filter(as_mask(rows[what].is_valid()) & ~is_rounded(rows[what]))
    spread = identified.group_by([_FILE, *keys]).aggregate([("label", "count_distinct")])
    if (
        conflicts := spread.filter(pc.field("label_count_distinct") > 1)
        .sort_by(what)[:1]
        .to_pylist()
    ):
        fix = ", or pass `label_level=post` if the labels are of posts" * (what == "user_id")
        raise InputError(
            f"{conflicts[0][_FILE]} labels {what} {conflicts[0][what]} both "
            f"positive and negative: keep one{fix}"
        )


def _greatest(rows: pa.Table, keys: list[str], by: Sequence[str]) -> pa.Table:
    """For each key, the row that is greatest in these columns."""
    return first_of_each(rows.sort_by([(name, "descending") for name in by]), keys)
