import csv
import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from ssmil_spark.errors import InputError
from ssmil_spark.io.files import HEAD_BYTES
from ssmil_spark.io.messages import load_messages

BIG = 1500000000000000000  # neighbours collide as floats
ACHE, FINE = "Jab at noon & now my head is splitting 🤕", "No rash.\nFeeling fine"
ESCAPED = ACHE.replace("&", "&amp;")


def rows(messages, *names):
    frame = messages.frame.selectExpr(*(f"string({name})" for name in names))
    return sorted(map(tuple, frame.collect()), key=str)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def folder_of(tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path


def test_twitter_v1_gives_whole_texts_and_counts_retweets_and_notices(spark, tmp_path):
    def tweet(n, **fields):
        when = "Tue Nov 05 23:10:00 -0200 2024"
        return {"id": BIG + n, "user": {"id": BIG + n}, "created_at": when, **fields}

    stream = lines(
        tweet(1, text="Jab at…", extended_tweet={"full_text": ESCAPED}),
        tweet(2, text=FINE),
        tweet(3, text="Jab at…", retweeted_status={"id": BIG + 1}),
        {"delete": {"status": {"id": 4}}},
    )
    read = load_messages(spark, folder_of(tmp_path, {"a.jsonl": stream}), source="twitter-v1")
    assert rows(read, "user_id", "message_id", "text", "created_at") == [
        (str(BIG + n), str(BIG + n), text, "2024-11-06 01:10:00")
        for n, text in [(1, ACHE), (2, FINE)]
    ]
    assert read.left_out == {"retweets": 1, "records that are not posts": 1}


def test_twitter_v2_in_each_of_its_shapes(spark, tmp_path):
    def tweet(n, kind=None):
        marks = {"referenced_tweets": [{"type": kind, "id": "1"}]} if kind else {}
        return {"id": str(n), "author_id": f"u{n}", "text": ESCAPED, **marks}

    files = {
        "flat.jsonl": lines(tweet(1), tweet(2, "retweeted"), {"data": tweet(3, "quoted")}),
        "pages.jsonl": lines({"data": [tweet(4), tweet(5, "retweeted"), tweet(1)]}, {"meta": {}}),
        "table.csv": f"id,author_id,referenced_tweets.retweeted.id,text\n6,u6,,{ACHE}\n7,u7,1,x\n",
    }
    read = load_messages(spark, folder_of(tmp_path, files), source="twitter-v2")
    assert rows(read, "user_id", "text") == [(f"u{n}", ACHE) for n in (1, 3, 4, 6)]
    assert read.left_out == {"retweets": 3, "records that are not posts": 1, "duplicates": 1}


def test_reddit_joins_title_and_body_and_has_no_deleted_user(spark, tmp_path):
    dump = lines(
        {"author": "a", "created_utc": 86400 * 20000, "body": ESCAPED},
        {"author": "[deleted]", "created_utc": "1728000000", "body": "[removed]"},
        {"author": "b", "created_utc": 1728000060.0, "title": "Day two.", "selftext": FINE},
    )
    files = {"dump.ndjson.gz": gzip.compress(dump.encode())}
    read = load_messages(spark, folder_of(tmp_path, files), source="reddit")
    assert rows(read, "user_id", "text", "created_at") == [
        ("a", ACHE, "2024-10-04 00:00:00"),
        ("b", f"Day two. {FINE}", "2024-10-04 00:01:00"),
    ]
    assert read.left_out == {"rows with no user": 1}


def test_bluesky_in_every_way_that_json_is_laid_out(spark, tmp_path):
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
    read = load_messages(spark, folder_of(tmp_path, files), source="bluesky")
    assert read.frame.columns == ["user_id", "text", "message_id"]
    assert rows(read, *read.frame.columns) == [(n, FINE, i) for n in sorted(layouts) for i in "12"]
    assert read.left_out == {}


def test_a_sheet_as_a_spreadsheet_saves_it(spark, tmp_path):
    sheet = (
        '\ufeff"Clinic; week 45";;;\r\n;;;\r\nUser ID; TEXT ;Label;Created At\r\n'
        '007;"a ""bad""; night\\";Yes;05/11/2024 08:00\r\n;;;\r\n'
        '7;"No rash.\r\nFeeling fine";no;25/11/2024 09:30\r\nTotal;;1;\r\n'
    )
    read = load_messages(spark, folder_of(tmp_path, {"week [45].CSV": sheet}))
    assert rows(read, "user_id", "text", "label", "created_at") == [
        ("007", 'a "bad"; night\\', "1.0", "2024-11-05 08:00:00"),
        ("7", FINE, "0.0", "2024-11-25 09:30:00"),
    ]
    assert read.left_out == {"totals rows": 1}


def test_other_programs_dialects_give_the_same_text(spark, tmp_path):
    text = '"Ouch", I said'
    files = {
        "spark.csv": 'user_id,text\na,"\\"Ouch\\", I said"\n',
        "plain.tsv": f"user_id\ttext\nb\t{text}\n",
        "old mac.csv": 'text,user_id\r"""Ouch"", I said",c\r',
        "joined.csv": '\ufeff"user_id","text"\n\ufeff"user_id","text"\nd,"""Ouch"", I said"',
    }
    read = load_messages(spark, folder_of(tmp_path, files))
    assert rows(read, "user_id", "text") == [(user, text) for user in "abcd"]


def test_faults_are_counted_and_drop_no_other_post(spark, tmp_path):
    sheet = (
        b"user_id,message_id,created_at,text\n"
        b"a,1,2024-11-05,caf\xe9 visit\na,1,2024-11-05,edited\na,1,2024-11-05,edited\n"
        b"b,1.50000E+18,soon,ow\nb,1.50000E+18,01/02/2024,ow\n"
        b",5,2024-11-05,whose\nc,6,2024-11-05,one, two\nstray line\n"
    )
    read = load_messages(spark, folder_of(tmp_path, {"a.csv": sheet}))
    assert rows(read, "user_id", "message_id", "text", "created_at") == [
        ("a", "1", "caf\ufffd visit", "2024-11-05 00:00:00"),
        ("a", "1", "edited", "2024-11-05 00:00:00"),
        *[("b", None, "ow", None)] * 2,
    ]
    assert read.left_out == {"unreadable lines": 2, "rows with no user": 1, "duplicates": 1}
    for cause in ("--date-order", "'soon'", "ids that a spreadsheet rounded", "not UTF-8"):
        assert sum(cause in note for note in read.notes) == 1


def test_a_key_that_first_appears_late_in_a_large_file_is_read(spark, tmp_path):
    early = [{"User": {"Name": "a"}, "text": "x" * HEAD_BYTES}]
    late = [{"User": {"Name": "b"}, "text": "y", "ill": value} for value in (True, float("nan"))]
    files = {"a.jsonl": lines(*early, *late) + '{"User": {"Na'}
    read = load_messages(spark, folder_of(tmp_path, files), user_col="user.name", label_col="ill")
    assert read.frame.columns == ["user_id", "text", "label"]
    assert rows(read, "user_id", "label") == [("a", None), ("b", "1.0"), ("b", None)]
    assert read.left_out == {"unreadable lines": 1}


def test_parquet_keeps_features_and_stays_a_plain_scan(spark, tmp_path):
    (tmp_path / "who.id=007").mkdir()
    table = {"who": [{"id": "nested"}] * 2, "Features": [[1.0, 2.0]] * 2, "label": [-1, 1]}
    pq.write_table(pa.table(table), tmp_path / "who.id=007/part-0.parquet")
    read = load_messages(spark, tmp_path, user_col="who.id")
    assert list(map(tuple, read.frame.collect())) == [("007", [1, 2], 0), ("007", [1, 2], 1)]
    plan = read.frame._jdf.queryExecution().executedPlan().toString()
    assert "Exchange" not in plan and "InMemoryRelation" not in plan


def test_parquet_as_pandas_writes_it(spark, tmp_path):
    times = pa.array([1730793600 * 10**9] * 2, pa.timestamp("ns"))
    table = {"user_id": [7.0, None], "text": [None, "ow"], "created_at": times}
    pq.write_table(pa.table(table), tmp_path / "a.parquet")
    read = load_messages(spark, tmp_path / "a.parquet")
    assert rows(read, *table) == [("7", "", "2024-11-05 08:00:00")]
    assert read.left_out == {"rows with no user": 1}


def test_an_edited_file_is_read_afresh_and_unneeded_labels_are_ignored(spark, tmp_path):
    for text in ("first", "other"):
        folder_of(tmp_path, {"a.csv": f"user_id,text,label\na,{text},maybe\n"})
        read = load_messages(spark, tmp_path, labels=False)
        assert list(map(tuple, read.frame.collect())) == [("a", text)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "user_id,text\n1.50000E+18,ow\n", r"rounded, 1\.50000E\+18"),
        ("a.csv", "Export\nwho;text\na;ow\n", r"no column user_id \(found: who, text\)"),
        ("a.json", '{"author_id": "1", "text": "ow"}', "--source twitter-v2"),
        ("a.csv", "user_id,text,Text ,text\na,b,c,d\n", "has both"),
        ("a.csv", "user_id,text,label\na,ow,2\n", "the label '2'"),
        ("a.csv", "user_id,text,label\na,ow,-1\nb,ow,0\n", "both 0 and -1"),
        ("a.csv", "user_id,text\n", "no rows"),
        ("a.csv", "", "is empty"),
        ("a.csv", "user_id,text\na,ow\n".encode("utf-16"), "not UTF-8"),
        ("a.csv", 'user_id,text\na,"ow\nb,fine\nc,fine\n', "never closed"),
        ("a.csv", 'user_id,text\na,"ow\nb,fine\nc,"fine, thanks"\nd,ok\n', "never closed"),
        ("a.jsonl", '{"user_id": 1, "text": "ow"}\n<html>\n</html>\n', "mostly unreadable"),
        ("a.parquet", "PAR1 cut short", "damaged"),
        ("a.xlsx", "user_id,text\n", "not a readable workbook"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(spark, tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        load_messages(spark, folder_of(tmp_path, {name: content}) / name)


AWKWARD = st.text(st.sampled_from("ab é🤒\"',;|\t\n\\#=@{}[]"), min_size=1, max_size=12)
POSTS = st.tuples(st.from_regex(r"[0-9]{1,19}|@[a-z]{1,4}", fullmatch=True), AWKWARD)


# Each example is a Spark read, so shrinking a failure would take minutes.
@settings(
    phases=[Phase.generate],
    max_examples=4,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(POSTS, min_size=40, max_size=60), st.sampled_from(",;\t|"), st.booleans())
def test_what_python_writes_is_read_back(spark, tmp_path_factory, posts, separator, windows):
    posts = [(user, text.strip() or "-") for user, text in posts]  # a CSV's padding is dropped
    folder = tmp_path_factory.mktemp("posts")
    encoding, ending = ("utf-8-sig", "\r\n") if windows else ("utf-8", "\n")
    with (folder / "a.csv").open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=ending)
        writer.writerows([("user_id", "text"), *posts])
    records = [{"user_id": user, "text": text} for user, text in posts]
    (folder / "b.json").write_text(json.dumps(records, indent=2) if windows else lines(*records))
    assert rows(load_messages(spark, folder), "user_id", "text") == sorted(posts * 2, key=str)
