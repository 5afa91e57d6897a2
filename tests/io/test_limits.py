"""Input that is large but ordinary is read, and input past a limit is refused by name."""

import gzip
import json
import tracemalloc

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook
from reading import folder_of, lines, load, rows

from ssmil_spark.errors import InputError
from ssmil_spark.io import splits, streams
from ssmil_spark.io.formats import fields, workbook
from ssmil_spark.io.sources import known_sources
from ssmil_spark.text.words import END, tokenize

POST = {"user_id": "a", "text": "ow"}


def test_thousands_of_columns_with_long_names(tmp_path):
    names = ",".join(f"a rather long name for column {n}" for n in range(5000))
    sheet = f"{names},user_id,text\n" + "".join(f"{'1,' * 5000}u{n},ow\n" for n in range(9))
    assert rows(load(folder_of(tmp_path, {"a.csv": sheet})), "user_id") == [
        (f"u{n}",) for n in range(9)
    ]


def test_a_formatted_cell_in_the_last_column_of_each_row_takes_no_memory(tmp_path):
    book = Workbook()
    for row in [("user_id", "text"), *[("a", "ow")] * 2000]:
        book.active.append(row)
        book.active.cell(book.active._current_row, 16384).number_format = "0.0"
    book.save(tmp_path / "a.xlsx")
    tracemalloc.start()
    found = load(tmp_path / "a.xlsx")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found.table) == 2000 and peak < 50 << 20  # padded rows would take 260 MB


def test_a_workbook_that_unpacks_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "_MOST_UNPACKED_BYTES", 1000)
    Workbook().save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=r"a\.xlsx unpacks to more than the limit"):
        load(tmp_path / "a.xlsx")


@pytest.mark.parametrize("before", [0, 1])
def test_a_message_above_the_limit(engine, tmp_path, before):
    text = lines(*[POST] * before, {"text": "ow " * (7 << 20), "user_id": "bo"})
    with pytest.raises(InputError, match=r"a\.jsonl has a message above the limit of 10 MB.* bo"):
        load(folder_of(tmp_path, {"a.jsonl": text}), engine)


@pytest.mark.parametrize(
    "start", ["", "user_id,text\na,", 'user_id,text\na,"', '{"text": "', f'{lines(POST)}{{"a": "']
)
def test_a_line_above_the_limit(tmp_path, monkeypatch, start):
    for limit in ("MAX_RECORD_BYTES", "MAX_ROW_BYTES"):
        monkeypatch.setattr(streams, limit, 1 << 20)
    monkeypatch.setattr(fields, "PIECE_BYTES", 1 << 18)
    packed = gzip.compress(start.encode() + b"a" * (4 << 20))
    with pytest.raises(InputError, match=r"a\.gz has a line or a record above the limit of 1 MB"):
        load(folder_of(tmp_path, {"a.gz": packed}) / "a.gz")


def test_lines_that_end_in_a_bare_return_are_not_one_line(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "MAX_ROW_BYTES", 100)
    monkeypatch.setattr(fields, "PIECE_BYTES", 100)
    assert len(load(folder_of(tmp_path, {"a.csv": "user_id,text\r" + "a,ow\r" * 99})).table) == 99


def test_an_array_on_one_line_may_be_longer_than_a_record(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "MAX_RECORD_BYTES", 1000)
    monkeypatch.setattr(fields, "PIECE_BYTES", 101)
    monkeypatch.setattr(splits, "SPLIT_BYTES", 3000)
    posts = [{"user_id": f"u{n}", "text": "é}, {🤒"} for n in range(500)]
    found = load(folder_of(tmp_path, {"a.json": json.dumps(posts, ensure_ascii=False)}))
    assert rows(found, *POST) == sorted((tuple(post.values()) for post in posts), key=str)


@pytest.mark.parametrize("before", [0, 1])
def test_a_record_nested_too_deeply(tmp_path, before):
    deep = '{"a":' * 200_000 + "1" + "}" * 200_000
    with pytest.raises(InputError, match=r"a\.jsonl has a record nested.*limit"):
        load(folder_of(tmp_path, {"a.jsonl": lines(*[POST] * before) + deep}))


def test_features_too_large_for_a_float_are_missing(tmp_path):
    records = lines({"user_id": "a", "features": [10**400]}, {"user_id": "b", "features": [1]})
    assert rows(load(folder_of(tmp_path, {"a.jsonl": records})), "features") == [
        ("[1.0]",),
        (None,),
    ]


def test_a_letter_keeps_only_thirty_marks():
    tokens = tokenize(pa.array(["x" + "\u0301\u0316" * 40_000 + " rash"]))
    assert tokens.words.take(tokens.ids).to_pylist() == [
        "x" + "\u0316" * 15 + "\u0301" * 15,
        "rash",
        END,
    ]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.text(max_size=30), min_size=1, max_size=5))
def test_a_text_has_the_same_words_whatever_its_neighbours(texts):
    def words(some):
        tokens = tokenize(pa.array(some))
        found = list(zip(tokens.words.take(tokens.ids).to_pylist(), tokens.marks, strict=True))
        return [found[a:b] for a, b in zip(tokens.offsets, tokens.offsets[1:], strict=False)]

    assert words(texts) == [words([text])[0] for text in texts]
    assert all(word and " " not in word for own in words(texts) for word, _ in own)


KEYS = "user_id text created_at label id author body data children replies did commit record"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("a1-:é ", max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5)
    ),
    max_leaves=12,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(VALUES, max_size=4), st.sampled_from([None, *known_sources()]))
def test_no_other_record_costs_a_sound_post_or_gives_an_obscure_error(
    tmp_path_factory, others, source
):
    posts = [{"user_id": f"sound {n}", "text": "ow"} for n in range(9)]
    folder = folder_of(tmp_path_factory.mktemp("json"), {"a.jsonl": lines(*posts, *others)})
    try:
        found = load(folder, source=source, labels=None)
    except InputError as error:
        assert "a.jsonl" in str(error)
    else:
        assert {tuple(post.values()) for post in posts} <= set(rows(found, *POST))
