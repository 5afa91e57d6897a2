import bz2
import csv
import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import folder_of, lines, load, rows

from ssmil_spark.errors import InputError
from ssmil_spark.io import splits
from ssmil_spark.io.formats import fields
from ssmil_spark.io.splits import HEAD_BYTES

BIG = 1500000000000000000  # neighbours collide as floats
ACHE, FINE = "Jab at noon & now my head is splitting 🤕", "No rash.\nFeeling fine"
ESCAPED = ACHE.replace("&", "&amp;")


def test_twitter_v1_gives_whole_texts_and_counts_retweets_and_notices(engine, tmp_path):
    def tweet(n, **fields):
        when = "Tue Nov 05 23:10:00 -0200 2024"
        return {"id": BIG + n, "user": {"id": BIG + n}, "created_at": when, **fields}

    stream = lines(
        tweet(1, text="Jab at…", extended_tweet={"full_text": ESCAPED}),
        tweet(2, text=FINE),
        tweet(3, text="Jab at…", retweeted_status={"id": BIG + 1}),
        {"delete": {"status": {"id": 4}}},
    )
    read = load(folder_of(tmp_path, {"a.jsonl": stream}), engine, source="twitter-v1")
    assert rows(read, "user_id", "message_id", "text", "created_at") == [
        (str(BIG + n), str(BIG + n), text, "2024-11-06 01:10:00")
        for n, text in [(1, ACHE), (2, FINE)]
    ]
    assert read.left_out == {"retweets": 1, "records that are not posts": 1}


def test_twitter_v2_in_each_of_its_shapes(engine, tmp_path):
    def tweet(n, kind=None):
        marks = {"referenced_tweets": [{"type": kind, "id": "1"}]} if kind else {}
        return {"id": str(n), "author_id": f"u{n}", "text": ESCAPED, **marks}

    files = {
        "flat.jsonl": lines(tweet(1), tweet(2, "retweeted"), {"data": tweet(3, "quoted")}),
        "pages.jsonl": lines({"data": [tweet(4), tweet(5, "retweeted"), tweet(1)]}, {"meta": {}}),
        "table.csv": f"id,author_id,referenced_tweets.retweeted.id,text\n6,u6,,{ACHE}\n7,u7,1,x\n",
    }
    read = load(folder_of(tmp_path, files), engine, source="twitter-v2")
    assert rows(read, "user_id", "text") == [(f"u{n}", ACHE) for n in (1, 3, 4, 6)]
    assert read.left_out == {"retweets": 3, "records that are not posts": 1, "duplicates": 1}


def test_reddit_joins_title_and_body_and_has_no_deleted_user(engine, tmp_path):
    dump = lines(
        {"author": "a", "created_utc": 86400 * 20000, "body": ESCAPED},
        {"author": "[deleted]", "created_utc": "1728000000", "body": "[removed]"},
        {"author": "b", "created_utc": 1728000060.0, "title": "Day two.", "selftext": FINE},
    )
    files = {"dump.ndjson.gz": gzip.compress(dump.encode())}
    read = load(folder_of(tmp_path, files), engine, source="reddit")
    assert rows(read, "user_id", "text", "created_at") == [
        ("a", ACHE, "2024-10-04 00:00:00"),
        ("b", f"Day two. {FINE}", "2024-10-04 00:01:00"),
    ]
    assert read.left_out == {"rows with no user": 1}


def test_bluesky_in_every_way_that_json_is_laid_out(engine, tmp_path):
    def posts(name):
        record = {"text": FINE, "facets": [{"features": [{"tag": "flu"}]}]}
        post = {"author": {"did": name}, "record": record}
        return [{"uri": "1", **post}, {"post": {"uri": "2", **post}}]

    layouts = {
        "indented": lambda p: json.dumps(p, indent=2).replace("\n", "\r\n"),
        "unindented": lambda p: json.dumps(p, indent=0),
        "one line": lambda p: "\ufeff" + json.dumps(p),
        "line each": lambda p: "[\n" + ",\n".join(map(json.dumps, p)) + "\n]",
        "end to end": lambda p: "\n".join(json.dumps(post, indent=1) for post in p),
        "feed": lambda p: json.dumps({"feed": p, "cursor": "x"}, indent=4),
    }
    files = {f"{name}.json": write(posts(name)) for name, write in layouts.items()}
    read = load(folder_of(tmp_path, files), engine, source="bluesky")
    assert read.table.column_names == ["user_id", "text", "message_id"]
    assert rows(read, *read.table.column_names) == [
        (n, FINE, i) for n in sorted(layouts) for i in "12"
    ]
    assert read.left_out == {}


def test_a_sheet_as_a_spreadsheet_saves_it(engine, tmp_path):
    sheet = (
        '\ufeff"Clinic; week 45";;;\r\n;;;\r\nUser ID; TEXT ;Label;Created At\r\n'
        '007;"a ""bad""; night\\";Yes;05/11/2024 08:00\r\n;;;\r\n'
        '7;"No rash.\r\nFeeling fine";no;25/11/2024 09:30\r\nTotal;;1;\r\n'
    )
    read = load(folder_of(tmp_path, {"week [45].CSV": sheet}), engine)
    assert rows(read, "user_id", "text", "label", "created_at") == [
        ("007", 'a "bad"; night\\', "1.0", "2024-11-05 08:00:00"),
        ("7", FINE, "0.0", "2024-11-25 09:30:00"),
    ]
    assert read.left_out == {"totals rows": 1}


def test_other_programs_dialects_give_the_same_text(tmp_path):
    text = '"Ouch", I said'
    files = {
        "spark.csv": 'user_id,text\na,"\\"Ouch\\", I said"\n',
        "plain.tsv": f"user_id\ttext\nb\t{text}\n",
        "old mac.csv": 'text,user_id\r"""Ouch"", I said",c\r',
        "joined.csv": '\ufeff"user_id","text"\n\ufeff"user_id","text"\nd,"""Ouch"", I said"',
    }
    read = load(folder_of(tmp_path, files))
    assert rows(read, "user_id", "text") == [(user, text) for user in "abcd"]


def test_faults_are_counted_and_drop_no_other_post(engine, tmp_path):
    sheet = (
        b"user_id,message_id,created_at,text\n"
        b"a,1,2024-11-05,caf\xe9 visit\na,1,2024-11-05,edited\na,1,2024-11-05,edited\n"
        b"b,1.50000E+18,soon,ow\nb,1.50000E+18,01/02/2024,ow\n"
        b",5,2024-11-05,whose\nc,6,2024-11-05,one, two\nstray line\n"
    )
    read = load(folder_of(tmp_path, {"a.csv": sheet}), engine, encoding="utf-8")
    assert rows(read, "user_id", "message_id", "text", "created_at") == [
        ("a", "1", "caf\ufffd visit", "2024-11-05 00:00:00"),
        ("a", "1", "edited", "2024-11-05 00:00:00"),
        *[("b", None, "ow", None)] * 2,
    ]
    assert read.left_out == {"unreadable lines": 2, "rows with no user": 1, "duplicates": 1}
    for cause in ("`date_order=", "'soon'", "ids that a spreadsheet rounded", "not UTF-8"):
        assert sum(cause in note for note in read.notes) == 1


def test_a_key_that_first_appears_late_in_a_large_file_is_read(tmp_path):
    early = [{"User": {"Name": "a"}, "text": "x" * HEAD_BYTES}]
    late = [{"User": {"Name": "b"}, "text": "y", "ill": value} for value in (True, float("nan"))]
    files = {"a.jsonl": lines(*early, *late) + '{"User": {"Na'}
    read = load(folder_of(tmp_path, files), user_col="user.name", label_col="ill")
    assert read.table.column_names == ["user_id", "text", "label"]
    assert rows(read, "user_id", "label") == [("a", None), ("b", "1.0"), ("b", None)]
    assert read.left_out == {"unreadable lines": 1}


def test_parquet_keeps_features_and_the_values_of_folders(engine, tmp_path):
    (tmp_path / "who.id=007").mkdir()
    table = {"who": [{"name": "x"}] * 2, "Features": [[1.0, 2.0]] * 2, "label": [-1, 1]}
    pq.write_table(pa.table(table), tmp_path / "who.id=007/part-0.parquet")
    read = load(tmp_path, engine, user_col="who.id")
    assert rows(read, *read.table.column_names) == [
        ("007", "[1.0, 2.0]", y) for y in ("0.0", "1.0")
    ]


def test_parquet_as_pandas_writes_it(tmp_path):
    times = pa.array([1730793600 * 10**9] * 2, pa.timestamp("ns"))
    table = {"user_id": [7.0, None], "text": [None, "ow"], "created_at": times}
    pq.write_table(pa.table(table), tmp_path / "a.parquet")
    read = load(tmp_path / "a.parquet")
    assert rows(read, *table) == [("7", "", "2024-11-05 08:00:00")]
    assert read.left_out == {"rows with no user": 1}


def test_an_edited_file_is_read_afresh_and_unneeded_labels_are_ignored(engine, tmp_path):
    for text in ("first", "other"):
        folder_of(tmp_path, {"a.csv": f"user_id,text,label\na,{text},maybe\n"})
        read = load(tmp_path, engine, labels=None)
        assert rows(read, *read.table.column_names) == [("a", text)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "user_id,text\n1.50000E+18,ow\n", r"rounded, 1\.50000E\+18"),
        ("a.csv", "Export\nwho;text\na;ow\n", r"no column user_id \(found: who, text\)"),
        ("a.json", '{"author_id": "1", "text": "ow"}', "`source=twitter-v2`"),
        ("a.csv", "user_id,text,Text ,text\na,b,c,d\n", "has both"),
        ("a.csv", "user_id,text,label\na,ow,2\n", "the label '2'"),
        ("a.csv", "user_id,text,label\na,ow,-1\nb,ow,0\n", "both 0 and -1"),
        ("a.csv", "user_id,text\n", "no rows"),
        ("a.csv", "", "is empty"),
        ("a.csv", b"\0\1\2\0\0\0" * 99, "not text in a known encoding"),
        ("a.csv", 'user_id,text\na,"ow\nb,fine\nc,fine\n', "never closed"),
        ("a.csv", 'user_id,text\na,"ow\nb,fine\nc,"fine, thanks"\nd,ok\n', "never closed"),
        ("a.jsonl", '{"user_id": 1, "text": "ow"}\n<html>\n</html>\n', "mostly unreadable"),
        ("a.parquet", "PAR1 cut short", "damaged"),
        ("a.csv.gz", gzip.compress(b"user_id,text\n" + b"a,ow\n" * 99_000)[:-20], "cut short"),
        ("a.xlsx", "user_id,text\n", "not a readable workbook"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        load(folder_of(tmp_path, {name: content}) / name)


AWKWARD = st.text(st.sampled_from("ab é🤒\"',;|\t\n\\#=@{}[]"), min_size=1, max_size=12)
POSTS = st.tuples(st.from_regex(r"[0-9]{1,19}|@[a-z]{1,4}", fullmatch=True), AWKWARD)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(POSTS, min_size=1, max_size=30),
    st.sampled_from(",;\t|"),
    st.booleans(),
    st.integers(1, 200),
)
def test_what_python_writes_is_read_back_in_pieces_of_any_size(
    tmp_path_factory, posts, separator, windows, size
):
    posts = [(user, text.strip() or "-") for user, text in posts]  # a CSV's padding is dropped
    if separator == "\t":  # with a tab and a line break, a quoted text may read as two rows
        posts = [(user, text.replace("\t", "|") if "\n" in text else text) for user, text in posts]
    folder = tmp_path_factory.mktemp("posts")
    encoding, ending = ("utf-8-sig", "\r\n") if windows else ("utf-8", "\n")
    with (folder / "a.csv").open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=ending)
        writer.writerows([("user_id", "text"), *posts])
    records = [{"user_id": user, "text": text} for user, text in posts]
    (folder / "b.json").write_text(json.dumps(records, indent=2) if windows else lines(*records))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fields, "PIECE_BYTES", size)
        patch.setattr(splits, "SPLIT_BYTES", 3 * size)
        assert rows(load(folder), "user_id", "text") == sorted(posts * 2, key=str)


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ('a, "sore, red"', "sore, red"),
        ('a,"sore" ', "sore"),
        ('a,a 5" bruise', 'a 5" bruise'),
        ('a,she said "ow" twice', 'she said "ow" twice'),
        ('a,"Ouch" I said', '"Ouch" I said'),
        ('a,"never closed', '"never closed'),
        ('a,"one\nb,two"', "one\nb,two"),
        ("a,ow,,", "ow"),
    ],
)
def test_an_odd_quote_costs_no_other_row(tmp_path, line, text):
    others = [(f"u{n}", "fine, thanks") for n in range(300)]
    sheet = "".join(f'{user},"{said}"\n' for user, said in others)
    read = load(folder_of(tmp_path, {"a.csv": f"user_id,text\n{line}\n{sheet}"}))
    assert rows(read, "user_id", "text") == sorted([("a", text), *others], key=str)
    assert any("never closed" in note for note in read.notes) == ("never" in line)


def test_json_with_slips_half_an_emoji_and_a_record_cut_short(tmp_path):
    text = (
        '// export\n{"user_id": 1, "text": "can\\\'t lift it",}\n{"user_id": 2, "text": "cut\n'
        '{"user_id": 3, "text": "ow \\ud83e"}{"user_id": 4.0, "text": 5}\n'
    )
    read = load(folder_of(tmp_path, {"a.jsonl": text}))
    assert rows(read, "user_id", "text") == sorted(
        [("1", "can't lift it"), ("3", "ow ?"), ("4", "5")], key=str
    )
    assert read.left_out == {"unreadable lines": 1}


def test_globs_compression_and_features_in_text_formats(tmp_path):
    files = {
        "a.csv.bz2": bz2.compress(b'user_id,features\na,"[0.5, 1]"\n'),
        "b.jsonl.gz": gzip.compress(b'{"user_id": "b", "features": [2, 0.25]}\n'),
        "c.csv": "user_id,features\nc,[9]\n",
    }
    read = load(f"{folder_of(tmp_path, files)}/{{a,b}}.*")
    assert rows(read, "user_id", "features") == [("a", "[0.5, 1.0]"), ("b", "[2.0, 0.25]")]


def test_copies_are_told_by_id_or_else_by_time_and_keep_a_conflict_of_labels(tmp_path):
    sheet = (
        "user_id,message_id,created_at,text,label\n"
        "a,1,2024-11-06,ow,\na,1,2024-11-05,ow,1\nb,1,2024-11-05,ow,1\nb,1,2024-11-05,ow,0\n"
        "c,,2024-11-05,ow,\nc,,2024-11-05,ow,\nc,,2024-11-06,ow,\nd,,,ow,\nd,,,ow,\n"
    )
    read = load(folder_of(tmp_path, {"a.csv": sheet}))
    kept = [("a", "1.0"), ("b", "0.0"), ("b", "1.0"), *[("c", None)] * 2, *[("d", None)] * 2]
    assert rows(read, "user_id", "label") == kept and read.left_out == {"duplicates": 2}


@pytest.mark.parametrize(
    ("damage", "unreadable"),
    [
        ("null", 0),
        ('{"user_id": "x", "text": "a 5" bruise"}', 1),
        (
            '{"user_id": "x", "text": "5" ", "re": [{"n": 1}, {"user_id": "y", "text": "-"}]}',
            1,
        ),
    ],
)
def test_damage_inside_an_array_on_one_line_costs_no_other_record(tmp_path, damage, unreadable):
    records = [json.dumps({"user_id": f"u{n}", "text": "ow"}) for n in range(9)]
    text = f"[{', '.join([*records[:3], damage, *records[3:6], damage, *records[6:]])}]"
    read = load(folder_of(tmp_path, {"a.json": text}))
    assert rows(read, "user_id") == [(f"u{n}",) for n in range(9)]
    assert sum(read.left_out.values()) == 2 * unreadable
