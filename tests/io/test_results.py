import csv
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import load_workbook

from ssmil_spark import InputError, read_labels
from ssmil_spark.io.formats import workbook
from ssmil_spark.io.locations import LocalPath
from ssmil_spark.io.outputs import Output
from ssmil_spark.io.results import write_tables
from ssmil_spark.io.zones import Zone

IDS = ["1500000000000000001", "007", "7", "@ann", "'@ann", "=1+1", "1e5", "3-4", "mar1", "o'hara"]
TEXT = '=HYPERLINK("x")\nsore, \x1b 🤒'


@pytest.fixture(scope="module")
def users():
    keywords = [
        {"keyword": "fever", "contribution": 1.2},
        {"keyword": "sore arm", "contribution": 0.434},
    ]
    when = datetime(2024, 11, 5, 8, 30, tzinfo=UTC)
    rest = {"text": TEXT, "created_at": when, "keywords": keywords, "groups": ["pain", "skin"]}
    return pa.Table.from_pylist(
        [{"user_id": user, "probability": 1 / (rank + 1), **rest} for rank, user in enumerate(IDS)]
    )


def written(users, path):
    with Output(LocalPath(path), overwrite=True).staged() as staged:
        write_tables(staged, [users[:3], users[3:]], users.schema, Zone())
    return path


def as_a_spreadsheet_saves(cell):
    if cell[:1] in "=+-@":
        return "#NAME?"
    try:
        return f"{float(cell):.11G}"
    except ValueError:
        return cell


def test_a_csv_is_one_ordered_file_whose_ids_survive_a_spreadsheet(users, tmp_path):
    path = written(users, tmp_path / "users.csv")
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == users.column_names
    keywords = "fever (+1.20); sore arm (+0.43)"
    assert rows[1] == ["'007", "0.5", f"'{TEXT}", "2024-11-05 08:30:00", keywords, "pain; skin"]
    assert [row[0] for row in rows if row[0] in IDS[2::7]] == ["7", "o'hara"]
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        saved = [[*map(as_a_spreadsheet_saves, row), "yes"] for row in rows]
        csv.writer(file, delimiter=";").writerows([[*header, "label"], *saved])
    assert dict(read_labels(None, path).to_numpy()) == dict.fromkeys(IDS, 1)


def test_a_workbook_holds_text_and_no_formula_and_works_as_labels(users, tmp_path):
    book = load_workbook(written(users, tmp_path / "users.xlsx"))
    rows = list(book.active.iter_rows(min_row=2))
    assert [row[0].value for row in rows[:4]] == IDS[:4]
    assert {row[at].data_type for row in rows for at in (0, 2)} == {"s"}
    assert (rows[1][1].value, rows[1][2].value) == (0.5, TEXT.replace("\x1b", " "))
    for number in range(1, len(IDS) + 2):
        book.active.cell(number, 7, "label" if number == 1 else 0)
    book.save(tmp_path / "users.xlsx")
    assert dict(read_labels(None, tmp_path / "users.xlsx").to_numpy()) == dict.fromkeys(IDS, 0)


def test_parquet_is_verbatim_and_replaces_only_our_own(users, tmp_path):
    written(users[:1], tmp_path / "users.parquet")
    path = written(
        users.append_column("label", pa.repeat(True, len(IDS))), tmp_path / "users.parquet"
    )
    table = pq.read_table(path).to_pydict()
    assert (table["user_id"], set(table["text"])) == (IDS, {TEXT})
    assert dict(read_labels(None, path).to_numpy()) == dict.fromkeys(IDS, 1)
    pq.write_to_dataset(users, tmp_path / "theirs.parquet")
    with pytest.raises(InputError, match="did not write"):
        written(users, tmp_path / "theirs.parquet")


def test_an_empty_result_has_its_header(users, tmp_path):
    path = written(users[:0], tmp_path / "users.csv")
    assert path.read_text("utf-8-sig").split() == [",".join(users.column_names)]


def test_refusals_leave_nothing_behind(users, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"\.csv, \.xlsx or \.parquet"):
        written(users, tmp_path / "users.txt")
    monkeypatch.setattr(workbook, "MAX_ROWS", len(IDS) - 1)
    with pytest.raises(InputError, match="rows that a sheet holds"):
        written(users, tmp_path / "users.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_is_a_formula_wherever_a_spreadsheet_splits(tmp_path, separator):
    texts = ["sore arm;=1+1;", 'a;"=1"', "a\t@b", "a\n-1+1", "a; +1", "a;'=b", "a,=1", "NA"]
    table = pa.table({"label": [1] * len(texts), "user_id": texts})
    for ending in ("xlsx", "csv"):
        path = written(table, tmp_path / f"users.{ending}")
        assert set(read_labels(None, path).user_id) == set(texts)
    with path.open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@"))]
