"""Files as R, pandas, Windows, archives and data lakes save them."""

import bz2
import gzip
import json
import lzma
from compression import zstd
from datetime import time

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import folder_of, lines, load, remote, rows

from ssmil_spark.errors import InputError
from ssmil_spark.io.formats import fields
from ssmil_spark.io.splits import HEAD_BYTES

POSTS = [("rené", "can’t lift my arm"), ("zoé", "€5, “ow”")]
SHEET = 'user_id,text\r\nrené,can’t lift my arm\r\nzoé,"€5, “ow”"\r\n'
RECORDS = "".join(
    json.dumps({"user_id": user, "text": text}, ensure_ascii=False) + "\n" for user, text in POSTS
)


@pytest.fixture(
    params=[
        "embedded",
        pytest.param("spark", marks=pytest.mark.spark),
        pytest.param("remote", marks=pytest.mark.spark),
    ]
)
def read(request):
    """Reads a path on each engine, and on Spark through Hadoop too."""
    if request.param == "embedded":
        return load
    from ssmil_spark.spark.engine import SparkEngine

    engine = SparkEngine(request.getfixturevalue("spark"))
    place = remote if request.param == "remote" else str
    return lambda path, **options: load(place(path), engine, **options)


def long_window(data):
    """As `zstd --long=31` writes a stream whose size it does not know."""
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return packer.compress(data[:9]) + packer.compress(data[9:]) + packer.flush()


def test_every_encoding_and_compression_gives_the_same_posts(read, tmp_path):
    files = {
        f"{encoding}.{ending}": content.encode(encoding)
        for encoding in ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
        for ending, content in (("csv", SHEET), ("jsonl", RECORDS))
    }
    files |= {
        "RC_2024-10.zst": long_window(RECORDS.encode()),
        "RC_2024-11": RECORDS,
        "RC_2024-12": gzip.compress(RECORDS.encode()),
        "RS_2012-01.xz": lzma.compress(RECORDS.encode()),
        "wide.csv.bz2": bz2.compress(SHEET.encode("utf-16")),
        "unpacked by a browser.csv.gz": SHEET,
    }
    found = read(folder_of(tmp_path, files | {"README": "Posts of October"}))
    assert rows(found, "user_id", "text") == sorted(POSTS * len(files))
    assert not found.left_out
    assert ["README" in found.notes[0], "read as Windows-1252" in found.notes[1]] == [True, True]


def test_a_given_encoding_holds_for_files_with_no_byte_order_mark(tmp_path):
    files = {
        "posts.csv": "user_id,text\nзоя,болит рука\n".encode("cp1251"),
        "labels.csv": "user_id,label\nзоя,1\n".encode("utf-8-sig"),
    }
    folder_of(tmp_path, files)
    found = load(tmp_path / "posts.csv", labels=tmp_path / "labels.csv", encoding="windows-1251")
    assert rows(found, "user_id", "text", "label") == [("зоя", "болит рука", "1.0")]
    with pytest.raises(InputError, match="'klingon' is no encoding"):
        load(tmp_path / "posts.csv", encoding="klingon")


def test_labels_saved_on_windows_match_posts_saved_on_a_mac(engine, tmp_path):
    labels = "user_id;label\r\nzoé;0\r\nrené;1\r\n".encode("cp1252")
    folder_of(tmp_path, {"posts.csv": SHEET.replace("zoé", "zoe\u0301"), "labels.csv": labels})
    found = load(tmp_path / "posts.csv", engine, tmp_path / "labels.csv")
    assert rows(found, "user_id", "label") == [("rené", "1.0"), ("zoé", "0.0")]


def test_a_cut_emoji_costs_only_itself_and_a_late_accent_merges_no_users(tmp_path):
    found = load(
        folder_of(tmp_path, {"a.csv": b"user_id,text\nbo,ow \xf0\x9f\n" + SHEET.encode() * 2})
    )
    assert rows(found, "user_id", "text") == [("bo", "ow \ufffd"), *sorted(POSTS * 2)]
    late = ("user_id,text\n" + f"bo,{'ow ' * 400}\n" * 1000 + "zoé,ow\nzoë,ow\n").encode("cp1252")
    with pytest.raises(InputError, match="encoding=cp1252"):
        load(folder_of(tmp_path, {"a.csv": late}))
    assert len(load(tmp_path, encoding="cp1252").table["user_id"].unique()) == 3


def test_what_r_writes(engine, tmp_path):
    files = {
        "write.csv.csv": '"","user_id","text"\n"1",NA,"whose"\n"2","NA",NA\n"3",1e+05,"NA"\n',
        "write.table.tsv": '"user_id"\t"text"\n"1"\t"a"\t"a \\"bad\\" day"\n"2"\t"b"\t"ow"\n',
        "empty last.tsv": '"user_id"\t"text"\t"note"\n"1"\t"c"\t"ow"\t""\n"2"\t"d"\t"ow"\t""\n',
        "spaces.csv": '"user_id" "text"\n"7" "e" "sore arm"\n"9" "f" "a \\"bad\\" day"\n',
        "no quotes.tsv": "user_id\ttext\n4\tg\tow\n8\th\tow\n",
        "not from r.csv": "user_id,text\n1,ow,\n2,ow,\n",
    }
    found = load(folder_of(tmp_path, files), engine)
    assert dict(rows(found, "user_id", "text")) == dict.fromkeys("12bcdgh", "ow") | {
        "NA": "",
        "100000": "NA",
        "a": 'a "bad" day',
        "f": 'a "bad" day',
        "e": "sore arm",
    }
    assert found.left_out == {"rows with no user": 1}


def test_what_may_be_row_names_or_ids_is_refused(tmp_path):
    with pytest.raises(InputError, match="row names"):
        load(folder_of(tmp_path, {"a.tsv": "user_id\ttext\tnote\n3\ta\tow\t\n7\tb\tow\t\n"}))


def test_ids_as_floats_are_read_if_no_digit_is_lost(engine, tmp_path):
    exact = {"21000001.0": "21000001", "1.2345e+10": "12345000000", "2.1000002E7": "21000002"}
    records = "".join(f'{{"user_id": {number}, "text": "ow"}}\n' for number in exact)
    found = load(folder_of(tmp_path, {"a.jsonl": records}), engine)
    assert rows(found, "user_id") == sorted((user,) for user in exact.values())


@pytest.mark.parametrize(
    "number", ["1.23457E+11", "1.23457e+11", "1.843e+18", "1843000000000000000.0", "1,23E+08"]
)
def test_ids_that_may_have_lost_digits_are_refused(engine, tmp_path, number):
    with pytest.raises(InputError, match="rounded"):
        load(folder_of(tmp_path, {"a.csv": f"user_id;text\n{number};ow\n"}), engine)


@pytest.mark.filterwarnings("ignore:The default formatting of datetime")  # as people save it
@pytest.mark.parametrize("users", [3, HEAD_BYTES // 8])
def test_each_json_layout_of_pandas(engine, tmp_path, users):
    days = pd.to_datetime([f"2024-10-{n % 9 + 1}" for n in range(users)])
    frame = pd.DataFrame({"user_id": range(users), "text": "ow", "created_at": days})
    files = {
        f"{layout} {indent}.json": frame.to_json(orient=layout, indent=indent)
        for layout in ("columns", "index", "split", "table", "records")
        for indent in (0, 2)
    }
    files["lists.json"] = json.dumps(frame.astype(str).to_dict("list"))
    found = load(folder_of(tmp_path, files), engine)
    expected = [(str(n), "ow", str(day)) for n, day in enumerate(days)]
    assert rows(found, "user_id", "text", "created_at") == sorted(expected, key=str)
    assert found.left_out == {"duplicates": 10 * users}


def test_frames_end_to_end_empty_parts_and_a_lone_record(tmp_path):
    def frame(user):
        return pd.DataFrame({"author": [user], "body": "ow", "comments": 2}).to_json()

    files = {"a.json": f"{frame('a')}\n{frame('b')}", "b.json": "[]", "c.gz": gzip.compress(b"")}
    assert rows(load(folder_of(tmp_path, files), source="reddit"), "user_id") == [("a",), ("b",)]
    folder_of(tmp_path, {"a.json": lines({"it": {"who": "a", "said": "ow"}})})
    assert rows(load(tmp_path, user_col="it.who", text_col="it.said"), "text") == [("ow",)]


def test_a_layout_with_no_names_is_refused(tmp_path):
    with pytest.raises(InputError, match="layout 'values'"):
        load(folder_of(tmp_path, {"a.json": '[["a","ow"],["b","ow"]]'}))


STRAY = st.text(st.sampled_from('ab "\\,'), min_size=1, max_size=6)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(STRAY, min_size=1, max_size=8), st.booleans(), st.booleans(), st.integers(1, 99))
def test_quotes_never_join_the_rows_of_a_tsv(tmp_path_factory, texts, late, text_last, size):
    texts = ["x" * HEAD_BYTES] * late + texts
    cells = [("user_id", "text"), *((f"u{n}", text) for n, text in enumerate(texts))]
    sheet = "".join("\t".join(row if text_last else row[::-1]) + "\n" for row in cells)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fields, "PIECE_BYTES", size)
        found = load(folder_of(tmp_path_factory.mktemp("tsv"), {"a.tsv": sheet + "z\tz\n"}))
    letters = [
        (user, text.strip(' "\\').replace('"', "").replace("\\", "")) for user, text in cells
    ]
    read = dict(rows(found, "user_id", "text"))
    assert len(read) == len(texts) + 1
    assert all(
        read[user].replace('"', "").replace("\\", "").strip() == text.strip()
        for user, text in letters[1:]
    )


def test_two_stray_quotes_that_balance_are_text_and_a_quoted_line_break_is_not(engine, tmp_path):
    sheet = 'user_id\ttext\na\t"the worst\nb\tfainted\nc\tsaid nobody"\nd\t"one\ntwo"\n'
    found = load(folder_of(tmp_path, {"a.tsv": sheet}), engine)
    texts = ['"the worst', "fainted", 'said nobody"', "one\ntwo"]
    assert rows(found, "user_id", "text") == list(zip("abcd", texts, strict=True))
    assert "joined a TSV's rows" in found.notes[0]


def test_a_tsv_s_short_rows_stay_apart_unless_it_shows_that_it_quotes(tmp_path):
    sheet = 'user_id\ttext\tlang\na\t"So:\n1.\tfever\n2.\trash"\ten\n'
    assert len(load(folder_of(tmp_path, {"a.tsv": sheet})).table) == 3
    found = load(folder_of(tmp_path, {"a.tsv": f'{sheet}b\t"said ""ow"""\ten\n'}))
    assert rows(found, "user_id", "text") == [("a", "So:\n1.\tfever\n2.\trash"), ("b", 'said "ow"')]


def test_folders_give_their_values_in_any_format(read, tmp_path):
    def day(n):
        return f"year=2024/created_at=2024-10-0{n} 10%3A00"

    files = {
        f"{day(1)}/batch/part-0.csv": "user_id,text\nold,ow\n",
        f"{day(7)}/part-0.csv": "user_id,text\na,ow\n",
        f"{day(8)}/user_id=007/part-0.json": lines({"text": "ow"}),
        f"{day(1)}/own.csv": "user_id,text,created_at\nc,ow,2024-10-09\n",
    }
    pq.write_table(
        pa.table({"text": ["ouch"]}), folder_of(tmp_path, files) / day(8) / "user_id=007/a"
    )
    found = read(tmp_path, since="2024-10-07")
    assert rows(found, "user_id", "created_at") == [
        *[("007", "2024-10-08 10:00:00")] * 2,
        ("a", "2024-10-07 10:00:00"),
        ("c", "2024-10-09 00:00:00"),
    ]


def test_parquet_whose_columns_drift_or_have_odd_types(read, tmp_path):
    odd = {"at": [time(9, 30)], "took": pa.array([1], pa.duration("ns"))}
    tables = [
        {
            "who": [{"id": "a", "at": time(9)}],
            "text": ["ow"],
            "place": [None],
            "label": [None],
            **odd,
        },
        {"who": [{"id": "b"}], "text": pa.array(["ow"], pa.string_view())},
        {"who": [{"id": 2}], "text": pa.array(["ow"]).dictionary_encode(), "place": ["Town"]},
        {
            "who": pa.array([{"id": 2**63}], pa.struct({"id": pa.uint64()})),
            "text": pa.array(["ow"], pa.large_string()),
            "label": pa.array([1], pa.uint8()),
            "place": [0.5],
        },
    ]
    for n, table in enumerate(tables):
        pq.write_table(pa.table(table), tmp_path / f"{n}.parquet")
    assert rows(read(tmp_path, user_col="who.id"), "user_id", "text", "label") == [
        ("2", "ow", None),
        (str(2**63), "ow", "1.0"),
        ("a", "ow", None),
        ("b", "ow", None),
    ]


@pytest.mark.parametrize(
    ("log", "kind"),
    [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_a_table_with_a_log_is_refused_however_it_is_named(read, tmp_path, log, kind):
    (folder_of(tmp_path / "t", {log: "{}"}) / "data").mkdir()
    pq.write_table(pa.table({"user_id": ["a"], "text": ["ow"]}), tmp_path / "t/data/0.parquet")
    for name in (".", "t", "t/data", "t/*/*.parquet", "t/data/0.parquet"):
        with pytest.raises(InputError, match=f"{kind} table"):
            read(tmp_path / name)
