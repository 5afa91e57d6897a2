import json

import pyarrow as pa
import pytest
from openpyxl import Workbook
from reading import lines, load, rows

from ssmil_spark import InputError, read_labels, read_messages
from ssmil_spark.io.cells import signed_labels
from ssmil_spark.io.labels import read_message_labels
from ssmil_spark.io.locations import LocalPath
from ssmil_spark.io.tally import Ledger
from ssmil_spark.users.blocks import NOT_A_LABEL

POSTS = """user_id,message_id,created_at,text
007,1,2024-11-01 23:59,ow
007,2,2024-11-02 00:00,ow
7,3,2024-11-08 23:59,fine
@c,4,2024-11-09 00:00,fine
d,5,,fine
"""


@pytest.fixture
def read(engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(posts=POSTS, a=None, b=None, **options):
        files = {"posts.csv": posts, "a.csv": a, "b.csv": b}
        for name, content in files.items():
            (tmp_path / name).write_text(content or "")
        return load("posts.csv", engine, [name for name in files if files[name]][1:], **options)

    return run


def labels_of(read):
    return dict(zip(*read.table.select(["message_id", "label"]).to_pydict().values(), strict=True))


@pytest.mark.parametrize(
    "expected",
    [
        {"1": 1, " Yes ": 1, "TRUE": 1, "1,0": 1, "no": 0, "-1.0": -1, "": None, "N/A": None},
        {"maybe": NOT_A_LABEL, "0.5": NOT_A_LABEL, None: None},
        {1.0: 1, -1.0: -1, 0.0: 0, 2.0: NOT_A_LABEL, float("nan"): None, None: None},
        {True: 1, False: 0, None: None},
    ],
)
def test_label_values_of_each_type(expected):
    assert signed_labels(pa.array(list(expected))).to_pylist() == list(expected.values())


def test_a_later_file_wins_unless_its_label_is_empty(read):
    found = read(
        a="user_id,label\n007,1\n7,1\n@c,-1\ngone,1\n,1\n",
        b="Label;User ID\nno;007\n;7\n",
    )
    assert labels_of(found) == {"1": 0, "2": 0, "3": 1, "4": 0, "5": None}
    assert found.left_out == {"labels with no id": 1, "labelled users with no messages": 1}


def test_a_user_is_positive_if_any_post_is(read):
    by_post = read(
        label_level="post",
        a="message_id,label\n1,1\n2,1\n3,1\n99,1\n",
        b="user_id,message_id,label\n007,2,0\n7,3,0\n",
    )
    assert labels_of(by_post) == {"1": 1, "2": 1, "3": 0, "4": None, "5": None}
    assert by_post.left_out == {"labelled posts that are not in the input": 1}
    inline = "user_id,message_id,text,label\na,1,x,0\na,2,x,1\nb,3,x,0\nb,4,x,\n"
    assert labels_of(read(label_level="post", posts=inline)) == {"1": 1, "2": 1, "3": 0, "4": 0}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("user_id,label\nann,1\n", r"match no user.*'ann'.*'007'"),
        ("user_id,label\n7,1\n7,0\n", r"a\.csv labels user_id 7 both.*label_level=post"),
        ("user_id,verdict\n7,1\n", r"no column label \(found: user_id, verdict\)"),
        ("user_id,label\n7,1,0\n", "unreadable line at 7"),
    ],
)
def test_unusable_labels_are_refused(read, table, cause):
    with pytest.raises(InputError, match=cause):
        read(a=table)


def test_a_workbook_with_a_cover_sheet_and_extra_columns(tmp_path):
    book = Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in [["Verdicts"], [None, "User ID", "Label", "Note"], [None, 7, True, "sure"]]:
        sheet.append(row)
    sheet.append([None, 7, "no"])
    sheet["B4"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    found = read_labels(None, tmp_path / "a.xlsx", extra_cols=["note", "date"])
    assert sorted(map(tuple, found.fillna("").to_numpy())) == [
        ("007", 0, "", ""),
        ("7", 1, "sure", ""),
    ]
    sheet["B3"] = 1500000000000000001
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="rounded"):
        read_labels(None, tmp_path / "a.xlsx")


def test_a_notebook_s_labels_by_post_find_their_users(engine, tmp_path):
    spark = getattr(engine, "spark", None)
    (tmp_path / "posts.csv").write_text(POSTS)
    (tmp_path / "a.csv").write_text("message_id,label\n1,0\n2,1\n3,0\n")
    posts = read_messages(spark, tmp_path / "posts.csv")
    found = read_labels(spark, tmp_path / "a.csv", label_level="post", messages=posts)
    assert dict((found.toPandas() if spark else found).to_numpy()) == {"007": 1, "7": 0}


def test_message_labels(tmp_path):
    (tmp_path / "a.csv").write_text("Message ID,label\n01,yes\n1,no\n2,\n")
    assert read_message_labels(LocalPath, tmp_path / "a.csv", Ledger()).to_pydict() == {
        "message_id": ["01", "1"],
        "label": [1, 0],
    }


def test_a_window_includes_both_its_days_and_undated_posts(read):
    found = read(since="2024-11-02", until="2024-11-08")
    assert rows(found, "message_id") == [("2",), ("3",), ("5",)]
    assert found.left_out == {"posts outside the window": 2}
    assert "undated posts kept in the window: 1" in found.notes


def test_a_window_may_be_empty_but_needs_dates(read):
    dated = "user_id,text,created_at\na,ow,2024-11-01\n"
    assert read(since="2030-01-01", posts=dated).table.num_rows == 0
    with pytest.raises(InputError, match="`time_col`"):
        read(since="2030-01-01", posts="user_id,text\na,ow\n")
    with pytest.raises(InputError, match="not a date"):
        read(since="yesterday")


def studio_task(user, *choices):
    annotations = [{"result": [{"value": {"choices": [choice]}}]} for choice in choices]
    return {"id": 1, "data": {"user_id": user, "text": "x"}, "annotations": annotations}


def prodigy_task(user, answer, **shown):
    return {"text": "x", "meta": {"user_id": user}, "answer": answer, **shown}


TOOLS = {
    "doccano": lines(
        *({"id": 1, "user_id": u, "label": y} for u, y in [("7", ["positive"]), ("d", ["No"])]),
        {"id": 3, "user_id": "@c", "label": []},
    ),
    "Label Studio": json.dumps(
        [studio_task("@c"), studio_task("7", "Yes", "Yes"), studio_task("d", "No")]
    ),
    "Label Studio's CSV": "annotation_id,sentiment,user_id\n1,Positive,7\n2,Negative,d\n3,,@c\n",
    "Prodigy's binary": lines(
        prodigy_task("7", "accept", label="ADVERSE_EVENT"),
        prodigy_task("d", "accept", label="NEGATIVE"),
        prodigy_task("d", "reject", label="ADVERSE_EVENT"),
        prodigy_task("@c", "ignore", label="ADVERSE_EVENT"),
    ),
    "Prodigy's choice": lines(
        prodigy_task("7", "accept", accept=["POSITIVE"]),
        prodigy_task("d", "accept", accept=["NEGATIVE"]),
        prodigy_task("@c", "reject", accept=["POSITIVE"]),
    ),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_labels_as_annotation_tools_export_them(read, tool):
    assert labels_of(read(a=TOOLS[tool])) == {"1": None, "2": None, "3": 1, "4": None, "5": 0}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (json.dumps([studio_task("7", "Yes", "No")]), "has the label .*Yes.*No"),
        (lines({"user_id": "7", "label": ["rash"]}), "has the label .*rash"),
        (lines(*(prodigy_task("7", "accept", label=y) for y in "AB")), "several classes"),
        ("annotation_id,user_id,label,choice\n1,7,0,Yes\n", "both label and choice"),
        ("user_id,sentiment\n7,positive\n", "no column label"),
    ],
)
def test_a_tool_s_labels_that_could_mean_either_are_refused(tmp_path, table, cause):
    (tmp_path / "a.txt").write_text(table)
    with pytest.raises(InputError, match=cause):
        read_labels(None, tmp_path / "a.txt")


def test_a_task_s_own_id_and_a_cancelled_annotation_label_nothing(read):
    done, cancelled = (studio_task(None, "Yes") | {"data": {"id": post}} for post in "34")
    cancelled["annotations"][0]["was_cancelled"] = True
    found = read(a=json.dumps([done, cancelled]), source="reddit", label_level="post")
    assert labels_of(found) == {"1": None, "2": None, "3": 1, "4": None, "5": None}


def test_prodigy_s_rejections_hold_in_the_posts_and_under_a_named_column(read):
    task = {"user_id": "7", "message_id": "3", "text": "x", "label": "YES", "answer": "reject"}
    assert labels_of(read(lines(task))) == {"3": 0}
    assert labels_of(read(a=lines(task), label_col="label"))["3"] == 0


def test_a_date_that_cannot_be_read_is_in_no_window(read):
    posts = POSTS + "e,6,last Tuesday,ow\ne,7,2024-09-01 10:00 IST,ow\n"
    found = read(posts, since="2024-11-08")
    assert rows(found, "message_id") == [("3",), ("4",), ("5",)]
    assert found.left_out == {
        "posts outside the window": 2,
        "posts with a date that cannot be read": 2,
    }
    assert len(read(posts).table) == 7
    with pytest.raises(InputError, match=r"9 of 14 posts have a date that cannot be read.*'soon'"):
        read(POSTS + "e,6,soon,ow\n" * 9, since="2024-11-08")
