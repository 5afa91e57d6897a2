"""A key or a click marks the user whom the reviewer meant, and a filter shows what it found."""

import pytest
from playwright.sync_api import expect

from ssmil_spark.cli.main import main

SYMPTOMS = ["fever and chills", "chills and fever", "a fever, then chills", "chills, then a fever"]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    rows = [f'user{n},"{SYMPTOMS[0]}"\nuser{n},walked the dog' for n in range(40)]
    rows += [f'many,"{text}"' for text in [*SYMPTOMS, "a rash"]]
    rows += [
        "long,"
        + " so so" * 200
        + (" so" * 400).join([" cough", " nausea", " fever", " chills", " headache", " rash"])
    ]
    (folder / "posts.csv").write_text("\n".join(["user_id,text", *rows]))
    words = ["--input", folder / "posts.csv", "--output", folder / "page.html", "--show-ids"]
    assert main(["report", *map(str, words)]) == 0
    return folder / "page.html"


@pytest.fixture
def tab(new_tab, page):
    return new_tab(page)


def verdicts(tab):
    return tab.locator(".card").evaluate_all("(cards) => cards.map((card) => card.dataset.verdict)")


def press(tab, keys):
    for key in keys:
        tab.keyboard.press(key)


@pytest.mark.parametrize("drop_down", ["#status", "#symptom"])
def test_typing_in_a_drop_down_marks_nobody(tab, drop_down):
    tab.focus(drop_down)
    press(tab, "ny")
    expect(tab.locator("#download")).to_be_disabled()


def test_after_scrolling_only_a_card_on_screen_is_marked(tab):
    tab.evaluate("scrollTo(0, 3000)")
    press(tab, "y")
    assert not any(verdicts(tab))
    press(tab, "y")
    expect(tab.locator("[data-verdict=yes]")).to_be_in_viewport()
    assert verdicts(tab).index("yes") > 5


def test_u_undoes_the_marks_in_turn(tab):
    press(tab, "yu")
    assert not any(verdicts(tab))
    press(tab, "ynyuu")
    assert verdicts(tab)[:3] == ["yes", "", ""]
    press(tab, "knu")
    assert verdicts(tab)[0] == "yes"
    press(tab, "u")
    assert not any(verdicts(tab))


def test_a_double_click_leaves_the_mark(tab):
    for _ in range(2):
        tab.get_by_role("button", name="Yes").nth(1).dblclick()
        assert verdicts(tab)[1] == "yes"


def test_a_search_closes_what_it_opened(tab):
    tab.locator(".card summary").nth(2).click()
    tab.locator("#search").press_sequentially("dog")
    expect(tab.locator(".card:visible details[open]")).to_have_count(40)
    tab.fill("#search", "")
    expect(tab.locator("details[open]")).to_have_count(1)


def test_every_card_of_a_symptom_filter_shows_the_symptom(tab):
    tab.select_option("#symptom", "rash")
    cards = tab.locator(".card:visible").all()
    assert any("many" in card.inner_text() for card in cards)
    for card in cards:
        expect(card.locator("mark.symptom", has_text="rash")).to_be_visible()
