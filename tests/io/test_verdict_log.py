"""The rules by which verdict files merge, and the weights that an audit gives."""

from itertools import permutations

import pytest
from reviewing import write_rows
from sklearn.metrics import cohen_kappa_score

from ssmil_spark import read_labels
from ssmil_spark.engine.embedded import Embedded
from ssmil_spark.errors import InputError
from ssmil_spark.io.audits import audits_in
from ssmil_spark.io.labels import LabelColumns, read_verdict_log

WEEKS = {
    1: ("2024-10-07T08:00Z", "2024-10-09T08:00Z"),
    2: ("2024-10-15T08:00Z", "2024-10-16T08:00Z"),
}


def row(reviewer, label, minute, week=1, user="u", **more):
    start, end = WEEKS[week]
    times = {
        "decided_at": f"2025-01-01T10:{minute:02}:00Z",
        "reviewed_from": start,
        "reviewed_until": end,
    }
    return {"user_id": user, "label": label, "reviewer": reviewer} | times | more


def audited(stratum, size, verdicts, first_place, **more):
    drawn = {
        "draw": "audit",
        "page": "p",
        "stratum": stratum,
        "stratum_size": size,
        "users_outside": 1,
    }
    return [
        row("A", label, 30, user=f"drawn{place}", audit_place=place, **drawn | more)
        for place, label in enumerate(verdicts, first_place)
    ]


AUDIT = audited("flagged 1 of 2", 20, [1, 1, 1, 0], 1) + audited(
    "unflagged 2 of 2", 800, [1] + [0] * 7, 5
)


@pytest.fixture
def files(tmp_path):
    return lambda *tables: [
        write_rows(tmp_path / f"{n}.csv", rows) for n, rows in enumerate(tables)
    ]


def log_of(paths):
    return read_verdict_log(Embedded().locate, paths, LabelColumns())


@pytest.mark.parametrize(
    ("rows", "label"),
    [
        ([row("A", "yes", 1), row("a", "no", 2)], 0),
        ([row("A", "yes", 1), row("A", "", 2)], None),
        ([row("A", "yes", 1), row("B", "", 2)], 1),
        ([row("A", "yes", 1), row("B", "no", 2)], None),
        ([row("A", "yes", 1), row("B", "no", 2), row("B", "", 3)], 1),
        ([row("A", "yes", 1), row("A", "no", 2, week=2)], 1),
        ([row("A", "yes", 1), row("B", "no", 2), row("B", "yes", 3, week=2)], 1),
        ([row("A", "yes", 1), row("B", "no", 2), row("B", "no", 3, week=2)], None),
        ([row("A", "yes", 1, message_id="m"), row("B", "no", 2, week=2, message_id="m")], None),
    ],
)
def test_the_label_is_the_same_in_any_order_of_files(files, rows, label):
    other = [row("A", "no", 0, user="other")]
    for paths in permutations(files(*([own] for own in rows), other)):
        assert read_labels(None, paths).set_index("user_id").label.get("u") == label


def test_a_last_plain_sheet_settles_a_dispute_and_a_first_one_gives_way(files):
    plain, *logs = files([{"user_id": "u", "label": 1}], [row("A", "yes", 1)], [row("B", "no", 2)])
    assert list(read_labels(None, [*logs, plain]).label) == [1]
    assert list(read_labels(None, [plain, logs[1]]).label) == [0]


def test_kappa_is_cohen_s_where_both_say_yes_as_often(files):
    said = [1, 1, 1, 0, 0, 0, 0, 0], [1, 1, 0, 1, 0, 0, 0, 0]
    tables = (
        [row(name, label, 1, user=f"u{n}") for n, label in enumerate(own)]
        for name, own in zip("AB", said, strict=True)
    )
    agreement = log_of(files(*tables)).agreement
    assert (agreement.agreeing, agreement.pairs) == (6, 8)
    assert agreement.kappa == pytest.approx(cohen_kappa_score(*said))


def test_an_audit_s_users_stand_for_their_strata(files):
    before, picked = row("A", "yes", 1, user="before"), row("A", "yes", 40, user="picked", page="p")
    paths = files([before, *AUDIT, picked])
    (audit,) = audits_in(log_of(paths))
    assert (audit.estimate.precision, audit.estimate.missed) == (0.75, 100)
    assert audit.estimate.recall == pytest.approx(15 / 115)
    weights = read_labels(None, paths).set_index("user_id").stands_for
    assert list(weights[["before", "drawn1", "drawn5", "picked"]]) == [1, 5, 100, 0]


def test_a_drawn_user_whom_only_the_queue_reached_is_no_part_of_the_audit(files):
    further = audited("flagged 1 of 2", 20, [1], 60, draw="queue")
    assert audits_in(log_of(files(AUDIT + further)))[0].estimate.verdicts == len(AUDIT)


@pytest.mark.parametrize("rows", [AUDIT[:6], audited("flagged 1 of 2", 20, [1] * 12, 1)])
def test_too_few_verdicts_or_a_stratum_with_none_give_no_figure(files, rows):
    assert audits_in(log_of(files(rows))) == []


@pytest.mark.parametrize("column", ["decided_at", "stratum_size"])
def test_a_spoiled_cell_is_named(files, column):
    with pytest.raises(InputError, match="'soon'"):
        log_of(files([AUDIT[0] | {column: "soon"}]))
