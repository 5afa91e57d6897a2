"""Marking in Chromium, and what the commands then make of the downloads."""

import csv
import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from reviewing import content_of, marked, read_rows, write_rows

from ssmil_spark import read_labels

RELEASED = Path(__file__).parents[1] / "fixtures/review_0_1_0"
POSTS = [
    ("u_early", "2024-10-01", "I went to the emergency room with a fever"),
    ("u_early", "2024-10-15", "my cat has a rash"),
    ("u_fever", "2024-10-08", "fever and chills after my shot"),
    ("u_rash", "2024-10-15", "a rash since the shot"),
    ("u_well", "2024-10-15", "had my shot, off to work"),
]
HARMLESS = ("u_fever", "2024-10-20", "lovely weather today")
RISKY_NOTE = '=1+1, "quoted";=2\nnext line'


def card(tab, user):
    return tab.get_by_role("article", name=f"User {user}")


def mark(tab, user, verdict=None, note=None):
    if verdict:
        card(tab, user).get_by_role("button", name=verdict).click()
    if note:
        card(tab, user).get_by_label("Note").fill(note)


def sign(tab, name):
    tab.fill("#reviewer", name)
    tab.keyboard.press("Enter")


def imported(tab, *files):
    tab.set_input_files("#files", files)
    expect(tab.locator("#imported")).to_contain_text(files[-1].name)
    return tab.inner_text("#imported")


def labels_in(*files, **options):
    return dict(read_labels(None, files, **options)[["user_id", "label"]].values)


@pytest.fixture
def posts(export):
    return export(POSTS)


@pytest.fixture
def cases(ssmil, tmp_path):
    def listed(posts, *files):
        output = ["--output", tmp_path / "cases.csv", "--overwrite"]
        code, listed.printed = ssmil("cases", "--input", posts, "--reviewed", *files, *output)
        assert code == 0, listed.printed
        return {row["user_id"]: row for row in read_rows(tmp_path / "cases.csv")}

    return listed


def test_reviewers_who_differ_are_both_heard(new_tab, download, report, cases, posts):
    page, files = report(posts), []
    for verdict, note in (("Yes", "timing fits"), ("No", "had a cold")):
        mark(tab := new_tab(page), "u_fever", verdict, note)
        mark(tab, "u_rash", "Yes")
        files.append(download(tab))
    listed = cases(posts, *files)
    assert listed.keys() == {"u_fever", "u_rash"}
    assert re.fullmatch(r".+: timing fits\n.+: had a cold", listed["u_fever"]["note"])
    assert [listed[user]["status"] for user in ("u_fever", "u_rash")] == ["disputed", "confirmed"]
    assert "agree in 1 of 2 pairs" in cases.printed
    assert cases(posts, *reversed(files), files[0]) == listed
    assert labels_in(*files) == {"u_rash": 1}

    # The second reviewer finds the dispute on the next page, and gives way.
    tab.goto(report(posts, "--reviewed", *files).as_uri())
    tab.get_by_role("tab", name="Disputed").click()
    expect(card(tab, "u_fever")).to_contain_text("timing fits")
    expect(card(tab, "u_fever")).to_have_attribute("data-verdict", "no")
    mark(tab, "u_fever", "Yes")
    assert labels_in(*files, download(tab)) == {"u_fever": 1, "u_rash": 1}


def test_a_note_with_no_verdict_is_kept(new_tab, download, report, cases, posts):
    page = report(posts)
    mark(first := new_tab(page), "u_fever", "Yes")
    mark(second := new_tab(page), "u_fever", note="ask for the lot number")
    mark(second, "u_rash", note="cannot tell")
    files = download(first), download(second)
    assert "ask for the lot number" in cases(posts, *files)["u_fever"]["note"]
    assert "a note and no verdict" in cases.printed
    (tab := new_tab(report(posts, "--reviewed", *files))).get_by_role("tab", name="Notes").click()
    expect(tab.locator(".card")).to_contain_text(["cannot tell"])


def test_a_mark_that_was_removed_is_no_case(new_tab, download, report, cases, posts):
    mark(tab := new_tab(report(posts)), "u_fever", "Yes")
    mark(tab, "u_rash", "Yes")
    before = download(tab)
    mark(tab, "u_fever", "Yes")
    after = download(tab)
    assert cases(posts, before, after).keys() == cases(posts, after, before).keys() == {"u_rash"}
    assert labels_in(after, before) == {"u_rash": 1}


@pytest.mark.parametrize(("verdict", "elsewhere"), [("No", False), ("Yes", True)])
def test_a_case_outlasts_its_user_s_return(
    new_tab, download, report, cases, export, posts, verdict, elsewhere
):
    mark(tab := new_tab(report(posts)), "u_fever", "Yes", "rang the clinic")
    first, more = download(tab), export([*POSTS, (*HARMLESS[:2], "a dull headache")], "more.csv")
    tab = new_tab() if elsewhere else tab
    tab.goto(report(more, "--reviewed", first).as_uri())
    shown = card(tab, "u_fever").inner_text()
    mark(tab, "u_fever", verdict)
    case = cases(more, first, second := download(tab))["u_fever"]
    assert "rang the clinic" in case["note"] and case["text"] == POSTS[2][2]
    assert labels_in(first, second) == {"u_fever": 1}
    assert "rang the clinic" in shown and POSTS[2][2] in shown


def test_a_no_on_another_export_with_no_dates_leaves_the_case(tab, download, report, cases, export):
    files, weeks = (
        [],
        [export([("u_fever", "", f"a {what}")], f"{what}.csv") for what in ("fever", "rash")],
    )
    for posts, verdict in zip(weeks, ("Yes", "No"), strict=True):
        tab.goto(report(posts).as_uri())
        mark(tab, "u_fever", verdict)
        files.append(download(tab))
    assert cases(weeks[0], *files).keys() == {"u_fever"}


def test_a_returned_user_is_listed_whatever_they_wrote(new_tab, download, report, export, posts):
    mark(tab := new_tab(report(posts)), "u_fever", "Yes")
    tab.goto(report(export([*POSTS, HARMLESS], "more.csv"), "--reviewed", download(tab)).as_uri())
    tab.get_by_role("tab", name="Returned").click()
    expect(tab.locator(".card")).to_contain_text(["lovely weather"])


def test_a_no_on_one_week_leaves_the_others_waiting(new_tab, download, report, posts):
    mark(tab := new_tab(report(posts, "--since", "2024-10-14")), "u_early", "No")
    tab.goto(report(posts, "--reviewed", download(tab)).as_uri())
    expect(card(tab, "u_early").locator(".text")).to_have_text([POSTS[0][2]])
    expect(card(tab, "u_early")).to_have_attribute("data-verdict", "")


def test_a_no_on_one_week_leaves_a_yes_on_all(new_tab, download, report, cases, posts):
    mark(tab := new_tab(report(posts)), "u_early", "Yes")
    tab.goto(report(posts, "--since", "2024-10-14").as_uri())
    mark(tab, "u_early", "No")
    assert cases(posts, download(tab)).keys() == {"u_early"}


def test_the_name_whose_event_and_seriousness_reach_the_cases(
    new_tab, download, report, cases, posts
):
    mark(tab := new_tab(report(posts)), "u_fever", "Yes")
    unsigned = download(tab)
    sign(tab, "Reviewer A")
    card(tab, "u_fever").get_by_label("Whose event").select_option("known")
    card(tab, "u_fever").get_by_label("Serious").check()
    case = cases(posts, unsigned, download(tab))["u_fever"]
    assert (case["whose"], case["serious"]) == ("known", "yes")
    assert re.fullmatch(r"Reviewer A: yes 20\d\d-\S+Z", case["verdicts"])

    sign(tab, "Reviewer B")
    expect(card(tab, "u_fever")).to_have_attribute("data-verdict", "")
    expect(card(tab, "u_fever")).to_contain_text("Reviewer A: yes")


def test_a_remark_or_a_slip_in_another_browser_leaves_the_verdict(
    new_tab, download, report, cases, posts
):
    sign(first := new_tab(page := report(posts)), "Reviewer A")
    sign(second := new_tab(page), "Reviewer A")
    for user in ("u_fever", "u_rash"):
        mark(first, user, "Yes")
    mark(second, "u_fever", note="I stand by it")
    card(second, "u_fever").get_by_label("Serious").check()
    mark(second, "u_rash", "No")
    second.keyboard.press("u")
    listed = cases(posts, download(first), download(second))
    assert listed.keys() == {"u_fever", "u_rash"}
    assert listed["u_fever"]["serious"] == "yes" and "I stand by it" in listed["u_fever"]["note"]


def test_an_undo_after_a_download_withdraws_the_verdict(new_tab, download, report, cases, posts):
    (tab := new_tab(report(posts))).keyboard.press("y")
    before = download(tab)
    tab.keyboard.press("u")
    assert len(cases(posts, before)) == 1 and not cases(posts, before, download(tab))


def test_a_corrected_name_keeps_its_verdicts(new_tab, download, report, cases, posts):
    sign(tab := new_tab(report(posts)), "Reveiwer")
    mark(tab, "u_fever", "Yes", "timing fits")
    before = download(tab)
    tab.on("dialog", lambda dialog: dialog.accept())
    for name in ("Reviewer", "Reveiwer", "Reviewer"):
        sign(tab, name)
    case = cases(posts, before, download(tab))["u_fever"]
    assert case["note"] == "timing fits" and case["verdicts"].count(": yes") == 1
    expect(card(tab, "u_fever")).to_have_attribute("data-verdict", "yes")


def test_a_dispute_in_a_sheet_can_be_ended_on_the_page(new_tab, download, report, posts, tmp_path):
    rows = [{"user_id": "u_rash", "label": n, "reviewer": name} for n, name in enumerate("AB")]
    sign(
        tab := new_tab(report(posts, "--reviewed", sheet := write_rows(tmp_path / "a.csv", rows))),
        "A",
    )
    tab.get_by_role("tab", name="Disputed").click()
    mark(tab, "u_rash", "Yes")
    assert labels_in(sheet, download(tab)) == {"u_rash": 1}


def test_marks_from_another_page_count_in_this_one_s_audit(new_tab, download, report, cases, posts):
    mark(tab := new_tab(report(posts, "--until", "2024-10-10")), "u_fever", "Yes")
    tab.goto(report(posts).as_uri())
    tab.get_by_role("tab", name="Audit").click()
    for user in ("u_early", "u_rash", "u_well"):
        mark(tab, user, "No")
    cases(posts, download(tab))
    assert "4 verdicts for the 4 users" in cases.printed and "precision 0.33" in cases.printed


def test_a_download_can_be_imported(new_tab, download, report, posts, tmp_path):
    sign(first := new_tab(page := report(posts)), "Reviewer A")
    mark(first, "u_fever", "Yes", RISKY_NOTE)
    mark(first, "u_rash", "No")
    rows = read_rows(saved := download(first))
    with (resaved := tmp_path / "resaved.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([rows[0], *(row.values() for row in rows)])
    for file in (saved, resaved):
        tab = new_tab(page)
        assert "Imported 2 verdicts" in imported(tab, file)
        tab.reload()
        expect(card(tab, "u_fever").get_by_label("Note")).to_have_value(RISKY_NOTE)
        expect(card(tab, "u_rash")).to_have_attribute("data-verdict", "no")
        assert read_rows(download(tab)) == rows
        assert "u_fever" not in tab.evaluate("JSON.stringify(localStorage)")

    mark(first, "u_fever", "No")
    imported(first, saved)
    expect(card(first, "u_fever")).to_have_attribute("data-verdict", "no")


def test_a_file_that_does_not_belong_is_not_imported(new_tab, download, report, posts, tmp_path):
    mark(other := new_tab(report(posts, "--title", "Another question")), "u_fever", "Yes")
    tab = new_tab(report(posts))
    assert "another title or another pseudonym key" in imported(tab, download(other))
    assert "columns user_id and label" in imported(tab, posts)
    odd = write_rows(tmp_path / "odd.csv", [{"user_id": "u_rash", "label": "maybe"}])
    assert '"maybe" is not yes or no' in imported(tab, odd)
    expect(tab.locator("#download")).to_be_disabled()


def test_files_and_browser_marks_of_0_1_0_show_in_the_page(new_tab, download, report):
    key = RELEASED / "test_key.txt"
    page, rows = (
        report(RELEASED / "posts.csv", "--key-file", key),
        read_rows(RELEASED / "verdicts.csv"),
    )
    sketch = json.loads((RELEASED / "sketch.json").read_text())
    book = sketch[0] + sketch[-1]
    names = {"user": "user_id", "verdict": "label", "until": "reviewed_until", "post": "message_id"}
    stored = {f"ssmil-book:{book}": " ".join(sketch)} | {
        f"ssmil-mark:{book}:{row['user_id']}": json.dumps(
            {old: row[new] for old, new in names.items()} | {"note": "kept", "time": 1.7e12}
        )
        for row in rows
    }
    (remembering := new_tab(page)).evaluate("(items) => Object.assign(localStorage, items)", stored)
    remembering.reload()
    imported(importing := new_tab(page), RELEASED / "verdicts.csv")
    for tab in (remembering, importing):
        assert labels_in(download(tab), key_file=key) == {"007": 1, "zoë": 1, "c": 0}
        mark(tab, "007", "Yes")
        after = labels_in(RELEASED / "verdicts.csv", download(tab), key_file=key)
        assert after == {"zoë": 1, "c": 0}
    expect(remembering.get_by_label("Note").first).to_have_value("kept")


def test_earlier_notes_are_masked_and_stay_text(new_tab, ssmil, posts, tmp_path):
    note = "<img src=x> ring 202-555-0143 or hidden@example.com"
    notes = write_rows(
        tmp_path / "notes.csv", [{"user_id": "u_rash", "label": "", "note": note, "whose": note}]
    )
    assert (
        ssmil("report", "--input", posts, "--reviewed", notes, "--output", tmp_path / "page.html")[
            0
        ]
        == 0
    )
    tab = new_tab(tmp_path / "page.html")
    expect(tab.locator(".history .note")).to_have_text(["<img src=x> ring [phone] or [e-mail]"])
    assert not re.search("u_rash|0143|hidden@", (tmp_path / "page.html").read_text())


def test_the_page_records_the_draw_as_the_simulated_reviewer_does(new_tab, download, report, posts):
    tab = new_tab(page := report(posts))
    for keys in ("y", "4"):
        tab.keyboard.press(keys)
    for _ in range(3):
        tab.locator(".card[data-verdict='']").first.get_by_role("button", name="Yes").click()
    simulated = marked(page, lambda user: True, queue=1, audit=3)
    for given, row in zip(read_rows(download(tab)), simulated, strict=True):
        assert given.items() >= {
            (k, str(v)) for k, v in row.items() if k not in ("reviewer", "decided_at")
        }
    assert len(content_of(page)["review"]["audit"]) == 4
