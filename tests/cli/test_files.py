"""The project file, the summary, the lists, and outputs that cannot be written."""

import json
import shutil

import pandas as pd
import pytest
from reading import remote

from ssmil_spark.cli import train
from ssmil_spark.cli.main import main

PROJECT = """
user-col = "who"
text_col = "said"
labels = ["data/labels.csv"]
model = "model"
key_file = "our.key"
watchlist = "lists/watch.txt"
symptoms = "symptoms"
query = "flu_query.txt"
l1 = 0.5
word_pairs = false
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files") / "data"
    assert main(["data", "posts", "--users", "150", "--output", str(folder)]) == 0
    return folder


@pytest.fixture
def here(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(data, tmp_path, dirs_exist_ok=True)
    return tmp_path


TRAIN = "train", "--input", "posts.csv", "--labels", "labels.csv", "--l1", 1


def test_a_project_serves_each_verb_from_any_folder_and_flags_win(ssmil, data, here):
    study = here / "study"
    shutil.copytree(data, study / "data")
    (study / "lists").mkdir()
    (study / "lists/watch.txt").write_text("flu shot\n", encoding="utf-16")
    (study / "study.toml").write_text(PROJECT)
    posts = pd.read_csv("posts.csv").rename(columns={"user_id": "who", "text": "said"})
    posts.to_csv("week.csv", index=False)

    def run(verb, *flags):
        given = "--project", "study/study.toml", "--input", "week.csv", "--summary", "s.json"
        code, printed = ssmil(verb, *given, *flags)
        assert code == 0, printed
        return json.loads((here / "s.json").read_text())

    summary = run("train")
    assert summary["settings"]["l1"] == 0.5 and " " not in "".join(summary["strongest_keywords"])
    assert run("predict", "--output", "users.csv")["watched"] > 50
    assert run("predict", "--output", "few.csv", "--watchlist=watchlist")["watched"] < 10
    run("report", "--output", "page.html")
    assert (study / "our.key").exists() and (study / "model/model.json").exists()
    assert run("cohort", "--output", "all.csv", "--all-users")["users"] == 150
    pd.read_csv("labels.csv")[:20].to_csv("fewer.csv", index=False)
    summary = run("train", "--labels", "fewer.csv", "--l1-grid", "0.25", "--output", "other")
    assert summary["settings"]["l1"] == 0.25 and summary["users"]["unlabelled"] == 130


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("sorce = 'reddit'", "sets 'sorce'"),
        ("overwrite = true", "sets 'overwrite'"),
        ("labels = 3", "as a path"),
        ("source = reddit", "not valid TOML"),
    ],
)
def test_a_faulty_project_is_refused(command, here, content, cause):
    (here / "p.toml").write_text(content)
    code, printed = command(*TRAIN, "--output", "m", "--project", "p.toml")
    assert code == 2 and "p.toml" in printed and cause in printed


@pytest.mark.parametrize(
    "flags",
    [
        ["--output", "posts.csv/m"],
        ["--output", "m" * 250],
        ["--output", "m", "--summary", "labels.csv/s.json"],
        ["--output", "m", "--summary", "m/s.json"],
        ["--output", "m", "--summary", "labels.csv"],
        ["--output", "m", "--summary", "."],
    ],
)
def test_what_cannot_be_written_is_found_before_the_fit(ssmil, here, monkeypatch, flags):
    monkeypatch.setattr(train, "train_on_posts", lambda *_: pytest.fail("the fit began"))
    before = sorted(here.iterdir())
    code, printed = ssmil(*TRAIN, *flags)
    assert code == 2 and flags[-1] in printed and sorted(here.iterdir()) == before


def test_only_paths_are_compared_with_the_summary(ssmil, here):
    code, printed = ssmil(*TRAIN, "--output", "m", "--text-col", "text", "--summary", "text/s.json")
    assert code == 0, printed


def test_the_summary_may_be_remote(spark, command, here):
    assert command(*TRAIN, "--output", "m", "--summary", remote(here / "s.json"))[0] == 0
    assert json.loads((here / "s.json").read_text())["model"] == "m"


def test_a_preset_s_name_works_for_every_list(ssmil, here):
    posts = "--input", "posts.csv"
    assert ssmil(*TRAIN, "--keywords", "symptoms", "--output", "m")[0] == 0
    lists = "--symptoms", "conf/watchlist.txt", "--watchlist", "symptoms.txt"
    assert ssmil("report", *posts, *lists, "--aggregates-only", "--output", "p.html")[0] == 0
    lists = "--query", "flu_query", "--phrases", "flu_vaccinated.txt"
    assert ssmil("cohort", *posts, *lists, "--output", "c.csv")[0] == 0


def test_a_list_that_is_not_unicode_is_read_with_a_warning(command, here):
    (here / "words.txt").write_bytes("fever\nfièvre\n".encode("cp1252"))
    code, printed = command(*TRAIN, "--keywords", "words.txt", "--output", "m")
    assert code == 0 and "words.txt was read as Windows-1252" in printed


def test_names_may_hold_a_colon(ssmil, here):
    (here / "posts.csv").rename(posts := "posts 2024-10-07T10:00.csv")
    given = "--input", posts, "--labels", "labels.csv"
    assert ssmil("train", *given, "--l1", 1, "--output", "model:1")[0] == 0
    for output in ("users 10:00.parquet", "at 10:00/users.parquet"):
        code, printed = ssmil(
            "predict", "--input", "p*:00.csv", "--model", "model:1", "--output", output
        )
        assert code == 0, printed
        assert len(pd.read_parquet(here / output)) == 150
