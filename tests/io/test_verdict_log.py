"""The rules by which verdict files merge, and the weights that an audit gives."""

from itertools import permutations

import pytest
from reviewing import write_rows
from sklearn.metrics import cohen_kappa_score

from ssmil_spark import read_labels
from ssmil_spark.engine.embedded import Embedded
from ssmil_spark.errors import InputError
from ssmil_spark.io.audits import audits_in, left_out_of_audits
from ssmil_spark.io.labels import LabelColumns, read_verdict_log

WEEKS = {
    1: ("2024-10-07T08:00Z", "2024-10-09T08:00Z"),
    2: ("2024-10-15T08:00Z", "2024-10-16T08:00Z"),
}
WEEKS["both"] = WEEKS[1][0], WEEKS[2][1]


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
        ([row("A", "yes", 1), row("A", "", 2, note="still think so")], 1),
        ([row("A", "yes", 1), row("A", "", 2, note="a slip", draw="queue")], None),
        ([row("A", "yes", 1, "both", message_id="m"), row("A", "no", 2, 2, message_id="m")], 1),
        ([row("A", "yes", 1, 2, message_id="m"), row("A", "no", 2, "both", message_id="m")], 0),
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


def test_an_old_label_that_a_page_imported_overrules_nothing(files):
    download = [{"user_id": "u", "label": "yes"}, row("B", "no", 2, user="v")]
    assert list(read_labels(None, files([row("A", "no", 1)], download)).label) == [0, 0]


def test_a_sheet_that_settles_a_dispute_says_nothing_of_later_posts(files):
    yes, no, later = row("A", "yes", 1), row("B", "no", 2), row("A", "yes", 3, week=2)
    first, second, plain, third = files([yes], [no], [{"user_id": "u", "label": 0}], [yes, later])
    (ruling,) = log_of([first, second, plain]).users["u"].verdicts
    assert (ruling.label, ruling.stretch) == (0, log_of([first]).users["u"].verdicts[0].stretch)
    for paths in ([first, second, plain, third], [first, second, third, plain]):
        assert [own.label for own in log_of(paths).users["u"].verdicts] == [0, 1]


def test_training_takes_the_judged_posts_and_says_if_it_finds_none(ssmil, files, tmp_path):
    times = ("2024-10-09 07:00", "2024-10-20 07:00")
    posts, verdicts = files(
        [
            {"user_id": user, "created_at": time, "text": "a fever"}
            for user in "uvw"
            for time in times
        ],
        [row("A", "yes", 1), row("A", "no", 1, user="v"), row("A", "no", 1, week=2, user="w")],
    )
    _, printed = ssmil(
        "train", "--input", posts, "--labels", verdicts, "--l1", 1, "--output", tmp_path / "model"
    )
    assert "Read 2 messages of 2 users" in printed
    assert "judged (1): give the posts, --time-zone" in printed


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


def test_an_audit_ends_where_its_reviewer_began_to_skip(files):
    eye_catching = [audited("unflagged 2 of 2", 800, [1], place)[0] for place in (20, 31, 45)]
    log = log_of(files(AUDIT + eye_catching))
    assert [len(audit.members) for audit in audits_in(log)] == [len(AUDIT)]
    assert left_out_of_audits(log, audits_in(log)) == 3


def test_an_audit_takes_the_verdict_that_now_stands(files):
    (audit,) = audits_in(log_of(files(AUDIT, [row("A", "no", 50, user="drawn1", draw="disputed")])))
    assert audit.estimate.precision == 0.5


@pytest.mark.parametrize("size", ["1,278", "1.278", "1\xa0278", "1278.0", "1.278E+03"])
def test_a_count_as_a_spreadsheet_writes_it(files, size):
    log = log_of(files([AUDIT[0] | {"stratum_size": size}]))
    assert log.users["drawn1"].verdicts[0].stratum_size == 1278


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
