"""Serious events and masking through the commands, on each engine."""

import json
import re

import pandas as pd
import pyarrow.parquet as pq
import pytest

NEWS = [
    "Health worker in Alaska suffers anaphylaxis minutes after vaccine https://example.com/1",
    "BREAKING: Alaska health worker suffered anaphylaxis after the vaccine, via @paper",
    "Wow, scary. Health worker in Alaska suffers anaphylaxis minutes after vaccine",
    "Regulators in Norway are investigating reports of anaphylaxis among elderly residents",
]
POSTS = [
    *((f"reader{n}", text) for n, text in enumerate(NEWS)),
    ("denier", "no seizure, stroke or anaphylaxis here"),
    ("nephew", "my aunt died on Sunday"),
    ("first", "I had a seizure"),
    ("second", "I had a seizure"),
]


def write_posts(folder, posts):
    table = pd.DataFrame(posts, columns=["user_id", "text"])
    dates = pd.date_range("2024-10-01", periods=len(table))
    table.assign(created_at=dates).to_csv(folder / "posts.csv", index=False)
    return folder / "posts.csv"


@pytest.fixture
def report(ssmil, tmp_path):
    def content(posts, *flags):
        page = tmp_path / "page.html"
        code, printed = ssmil(
            "report", "--input", write_posts(tmp_path, posts), "--output", page, *flags
        )
        assert code == 0, printed
        return json.loads(re.search(r'application/json">(.*?)</script>', page.read_text())[1])

    return content


@pytest.fixture
def train(ssmil, tmp_path):
    def model(ill, well, *flags):
        posts = [(f"u{n}", (well, ill)[n % 2]) for n in range(12)]
        labels = tmp_path / "labels.csv"
        labels.write_text("user_id,label\n" + "".join(f"u{n},{n % 2}\n" for n in range(12)))
        given = "--input", write_posts(tmp_path, posts), "--labels", labels, "--l1", 0.1
        code, printed = ssmil("train", *given, "--output", tmp_path / "model", *flags)
        assert code == 0, printed
        return tmp_path / "model"

    return model


def test_own_reports_come_first_and_a_story_is_listed_once(report):
    content = report(POSTS, "--show-ids")
    users = content["review"]["users"]
    listed = [
        (users[entry["user"]]["name"], entry["tier"], entry["copies"])
        for entry in content["review"]["watch"]
    ]
    assert listed == [
        ("second", "own", 1),
        ("first", "own", 1),
        ("nephew", "known", 1),
        ("reader3", "other", 1),
        ("reader0", "other", 3),
        ("denier", "negated", 1),
    ]
    assert content["overview"]["watch"] == {
        "own": [["seizure", 2]],
        "known": [["death", 1]],
        "other": [["anaphylaxis", 4]],
    }


def test_a_retelling_that_adds_a_serious_term_is_not_folded_away(report):
    posts = [("early", NEWS[0]), ("late", NEWS[0].replace("vaccine", "vaccine and dies"))]
    review = report(posts, "--show-ids")["review"]
    assert "late" in {review["users"][entry["user"]]["name"] for entry in review["watch"]}


def test_distinct_events_in_like_words_are_not_one_story(report):
    posts = [
        ("a", "had a seizure today"),
        *[("b", "fine")] * 30,
        ("a", "had another seizure today"),
    ]
    posts += [
        ("c", "Woman dies after flu vaccine in Ohio"),
        ("d", "Teen dies after flu vaccine in Peru"),
    ]
    assert [entry["copies"] for entry in report(posts)["review"]["watch"]] == [1, 1, 1, 1]


def test_a_page_with_no_serious_term_keeps_its_title_and_readings(report):
    text = "fever on 10/05/24, BP 175/105, lot 5823107, ring 202-555-0178"
    content = report([("a", text)], "--title", "Season 2024-2025")
    (user,) = content["review"]["users"].values()
    shown = "".join(piece for piece, _ in user["posts"][0]["pieces"])
    assert shown == text.replace("202-555-0178", "[phone]")
    assert (content["title"], content["review"]["watch"]) == ("Season 2024-2025", [])


def test_no_person_enters_a_model_or_what_predict_prints(train, ssmil, tmp_path):
    contacts = r"u/zq\_one zq.two [at] example [dot] org zq3.bsky.social zqé@example.com 2025550178"
    model = train(f"fever {contacts}", "fine")
    names = pq.read_table(model / "terms.parquet")["name"].to_pylist()
    assert "fever" in names and not re.search("zq|one|two|555", " ".join(names))

    given = "--model", model, "--input", tmp_path / "posts.csv", "--output", tmp_path / "out.csv"
    printed = ssmil("predict", *given, "--show", 1)[1]
    assert "fever [handle] [e-mail] [link] [e-mail] [phone]" in printed


def test_predict_says_whose_event_each_term_is(train, ssmil, tmp_path):
    model, output = train("fever", "fine"), tmp_path / "users.parquet"
    posts = write_posts(tmp_path, [("a", "my aunt died"), ("a", "I fainted, no stroke")])
    assert ssmil("predict", "--model", model, "--input", posts, "--output", output)[0] == 0
    (user,) = pq.read_table(output).to_pylist()
    assert user["watch_terms"] == ["died", "fainted", "not_stroke"]
    assert user["watch_whose"] == ["known", "own", "own"]


def test_a_model_keeps_the_grammar_that_it_was_trained_with(train, ssmil, tmp_path):
    (grammar := tmp_path / "french.txt").write_text("[negation of a thing]\nsans\n")
    model, output = train("avec fièvre", "sans fièvre", "--grammar", grammar), tmp_path / "u.csv"
    grammar.unlink()
    assert "not_fièvre" in pq.read_table(model / "terms.parquet")["name"].to_pylist()

    (watch := tmp_path / "watch.txt").write_text("fièvre\n")
    posts = write_posts(tmp_path, [("a", "no fièvre"), ("b", "sans fièvre")])
    given = "--model", model, "--input", posts, "--watchlist", watch, "--output", output
    assert ssmil("predict", *given)[0] == 0
    assert pd.read_csv(output).watch_terms.tolist() == ["fièvre", "not_fièvre"]
