"""The whole loop on one small export: train, review in Chromium, retrain, review again."""

import copy
import csv
import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from reviewing import content_of, read_rows

from ssmil_spark import SSMModel, read_messages
from ssmil_spark.cli.main import main
from ssmil_spark.io.pseudonyms import Pseudonyms, key_path
from ssmil_spark.review.page import render

MARKUP = "</script><script>window.ran = 1</script><img src=x onerror=window.ran=1><!-- $data"
CONTACTS = ["@hidden_handle", "hidden@example.com", "https://example.com/hidden", "202-555-0143"]
NOTE = '=1+1, "quoted";=2\nnext line'
SAFE_NOTE = "'=1+1, \"quoted\";'=2\nnext line"


def exported_posts():
    """User, day of October 2024, text. The 7th and the 14th are Mondays."""
    posts = []
    for n in range(12):
        posts += [(f"ill_{n}", 8, "awful fever" + " again" * n), (f"ill_{n}", 15, "nice walk")]
        posts += [(f"well_{n}", 9, "nice walk" + " again" * n)]
    return [
        *posts,
        *((f"person_{n}", 15, f"awful fever, and a rash on day {n}") for n in range(3)),
        ("person_markup", 8, f"awful fever {MARKUP} {' '.join(CONTACTS)}"),
        ("person_long", 9, "nice walk " * 100_000 + "anaphylaxis " + "nice walk " * 100),
        ("person_denies", 16, "nice walk, no seizure"),
        *((f"person_copy{n}", 9 + n, f"RT @hidden{n}: nice walk to the ICU") for n in range(3)),
    ]


def write_posts(path, posts):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(
            [["user_id", "message_id", "created_at", "days_since_vaccination", "text"]]
            + [
                [user, f"message_{row}", f"2024-10-{day:02}T10:00:00Z", day - 7, text]
                for row, (user, day, text) in enumerate(posts)
            ]
        )
    return path


@pytest.fixture(scope="module")
def study(engine_name, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hidden_folder")
    posts = write_posts(folder / "posts.csv", exported_posts())
    labels, model, page = folder / "labels.csv", folder / "model", folder / "report.html"
    labels.write_text("user_id,label\n" + "".join(f"ill_{n},1\nwell_{n},0\n" for n in range(12)))
    inputs = ["--input", str(posts), "--labels", str(labels), "--engine", engine_name]
    train = ["train", *inputs, "--output", str(model), "--overwrite", "--workers", "1"]
    assert main([*train, "--l1-grid", "0.01", "0.1", "--a", "2", "--weighting", "presence"]) == 0
    assert main(["report", *inputs, "--model", str(model), "--output", str(page)]) == 0
    return SimpleNamespace(
        posts=posts,
        model=model,
        page=page,
        train=train,
        content=content_of(page),
        key=Pseudonyms.load(key_path()),
    )


def test_the_queue_is_what_predict_gives(study):
    users = SSMModel.load(str(study.model)).predictUsers(read_messages(None, study.posts))
    expected = sorted(users.itertuples(), key=lambda user: (-user.score, user.user_id))
    review = study.content["review"]
    cards = [review["users"][entry["user"]] for entry in review["queue"]]
    assert [study.key.reveal(card["pseudonym"]) for card in cards] == [u.user_id for u in expected]
    for card, user in zip(cards, expected, strict=True):
        assert card["probability"] == pytest.approx(user.probability)
        assert study.key.reveal(card["posts"][0]["pseudonym"]) == user.message_id
    assert all(study.key.reveal(entry["user"]).startswith("person") for entry in review["teach"])


def test_the_watch_list_groups_copies_and_puts_negations_last(study):
    listed = [
        (study.key.reveal(hit["user"]), hit["copies"], hit["tier"])
        for hit in study.content["review"]["watch"]
    ]
    assert listed == [
        ("person_long", 1, "own"),
        ("person_copy0", 3, "other"),
        ("person_denies", 1, "negated"),
    ]


def test_nothing_private_is_in_the_page(study):
    page = study.page.read_text()
    secrets = ["hidden_", "hidden@", "/hidden", "hidden0", "555-0143", '0143"', "person_", "ill_1"]
    assert [
        text for text in [*secrets, "message_1", key_path().read_text().strip()] if text in page
    ] == []
    assert len(page) < 200_000


def test_a_page_that_would_be_too_large_lists_fewer_users(study):
    content = copy.deepcopy(study.content)
    review, first = content["review"], study.content["review"]["queue"][0]["user"]
    card = copy.deepcopy(review["users"][first])
    card["posts"][0]["pieces"] = [["<" * 1200, ""]]
    review["users"] |= {str(n): card for n in range(1000)}
    review["queue"] += [{"user": str(n)} for n in range(1000)]
    assert 4_000_000 < len(render(content)) < 5_000_000
    assert review["queue"][0]["user"] == first
    assert len(review["watch"]) == 3


def test_aggregates_only_has_the_counts_and_no_post(ssmil, study, tmp_path):
    page = tmp_path / "counts.html"
    assert ssmil("report", "--input", study.posts, "--aggregates-only", "--output", page)[0] == 0
    overview = content_of(page)["overview"]
    assert overview["weeks"] == [["2024-10-07", 13, 29], ["2024-10-14", 3, 16]]
    assert dict(overview["symptoms"]).items() >= {("fever", 16), ("rash", 3)}
    assert {day: users for day, users in overview["days"] if users} == {1: 13, 8: 3}
    assert overview["watch"] == {
        "own": [["anaphylaxis", 1]],
        "known": [],
        "other": [["emergency care", 3]],
    }
    assert not re.search(r"awful|nice walk|person_|ssmil-\w{4}-|hidden_", page.read_text())


def test_markup_stays_text_on_every_tab(tab, study):
    tab.goto(study.page.as_uri())
    expect(tab.locator(".card", has_text=MARKUP)).to_have_count(1)
    for key, part in enumerate([".card", "mark.watch", ".card", "svg rect", "svg .curve"], 2):
        tab.keyboard.press(str(key))
        expect(tab.locator(part).first).to_be_attached()
    assert tab.evaluate("[window.ran, document.scripts.length, document.images.length]") == [
        None,
        2,
        0,
    ]


def test_marks_stay_off_an_unrelated_page_with_the_same_users(tab, study, tmp_path):
    unrelated = copy.deepcopy(study.content)
    unrelated["review"]["sketch"] = ["of other posts"]
    (page := tmp_path / "report.html").write_bytes(render(unrelated))
    tab.goto(study.page.as_uri())
    tab.keyboard.press("y")
    expect(tab.locator("#download")).to_be_enabled()
    tab.goto(page.as_uri())
    expect(tab.locator("#download")).to_be_disabled()


def test_review_retrain_and_review_again(tab, download, ssmil, study, tmp_path):
    tab.goto(study.page.as_uri())
    tab.select_option("#symptom", "rash")
    expect(tab.locator(".card:visible")).to_have_count(3)
    tab.locator(".card:visible textarea").first.fill(NOTE)
    for key in ("Escape", "y", "y", "n"):
        tab.keyboard.press(key)
    expect(tab.locator("#download")).to_have_text("Download 3 verdicts")
    tab.reload()
    tab.fill("#search", "RASH day")
    expect(tab.locator(".card:visible [aria-pressed=true]")).to_have_text(["Yes", "Yes", "No"])
    rows = read_rows(verdicts := download(tab))
    assert [row["note"] for row in rows] == [SAFE_NOTE, "", ""]
    first, second, third = (study.key.reveal(row["user_id"]) for row in rows)

    # An earlier file calls the third user positive, under their real id.
    (earlier := tmp_path / "earlier.csv").write_text(f"user_id,label\n{third},1\n")
    retrain = [*study.train, "--labels", earlier, "--labels", verdicts, "--l1", 0.1]
    code, printed = ssmil(*retrain, "--output", tmp_path / "retrained")
    assert code == 0, printed
    assert "14 positive, 13 negative" in printed

    posts = write_posts(tmp_path / "more.csv", [*exported_posts(), (second, 16, "a headache")])
    inputs, page = ["--input", posts, "--reviewed", verdicts], tmp_path / "next.html"
    assert ssmil("report", *inputs, "--show-ids", "--output", page)[0] == 0
    tab.goto(page.as_uri())
    expect(tab.locator("#download")).to_have_text("Download 3 verdicts")
    expect(tab.locator(".card", has_text=re.compile(f"{first}|{third}"))).to_have_count(0)
    returned = tab.locator(".card", has_text=second)
    expect(returned.locator(".text")).to_have_text(["a headache", re.compile("a rash")])
    expect(returned).to_have_attribute("data-verdict", "")
    expect(tab.locator(".card", has_text=CONTACTS[1])).to_have_count(1)

    assert ssmil("cases", *inputs, "--output", tmp_path / "cases.csv")[0] == 0
    cases = {case["user_id"]: case for case in read_rows(tmp_path / "cases.csv")}
    assert cases.keys() == {first, second}
    assert cases[first].items() >= {
        ("created_at", "2024-10-15 10:00:00"),
        ("text", f"awful fever, and a rash on day {first[-1]}"),
        ("note", SAFE_NOTE),
        ("model", study.content["model"]["name"]),
        ("evidence", "reviewed"),
    }
    assert "rash" in cases[first]["symptoms"]
    assert cases[second]["other_posts"] == "2024-10-16: a headache"
