"""The overview's counts stay put, and can be checked."""

import random
from collections import Counter
from datetime import date, timedelta

import pandas as pd
import pytest
from playwright.sync_api import expect
from reviewing import content_of, write_rows

from ssmil_spark.cli.main import main

ILL = ["awful fever after the shot", "awful rash after the shot", "awful chills and a headache"]
WELL = ["nice walk after the shot", "nice lunch", "nice book, no fever", "nice cure for a cough"]
WEEKS = [date(2024, 12, 2) + timedelta(weeks=week) for week in (0, 1, 2, 5, 6)]


def timelines(users=120):
    draw = random.Random(0)
    return [
        (
            f"user{n}",
            str(draw.choice(WEEKS) + timedelta(days=draw.randrange(7))),
            f"{text} {draw.choice('abc')}",
        )
        for n in range(users)
        for text in draw.choices(WELL, k=4) + draw.choices(ILL if n % 3 == 0 else WELL, k=2)
    ]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    rows = [
        {"user_id": user, "text": text, "label": int(int(user[4:]) % 3 == 0)}
        for user, _, text in timelines()
    ]
    assert (
        main(
            [
                "train",
                "--input",
                str(write_rows(folder / "posts.csv", rows)),
                "--output",
                str(folder / "model"),
            ]
        )
        == 0
    )
    return folder / "model"


def weeks_of(page):
    return {week: tuple(counts) for week, *counts in content_of(page)["overview"]["weeks"]}


def test_a_week_s_count_is_predict_s_on_that_week_alone(ssmil, report, export, model, tmp_path):
    posts = export(timelines())
    weeks = weeks_of(report(posts, "--model", model))
    window = ["--since", WEEKS[1], "--until", WEEKS[1] + timedelta(days=6)]
    ssmil(
        "predict", "--input", posts, "--model", model, *window, "--output", tmp_path / "users.csv"
    )
    users = pd.read_csv(tmp_path / "users.csv")
    assert weeks[str(WEEKS[1])] == (users.prediction.sum(), len(users))

    earlier = export([post for post in timelines() if post[1] < str(WEEKS[2])], "earlier.csv")
    for page in (report(earlier, "--model", model), report(posts, "--model", model, *window[:2])):
        assert weeks_of(page).items() < weeks.items()


def test_a_week_that_the_window_cuts_is_not_passed_off_as_whole(report, export):
    page = report(export(timelines()), "--since", "2024-12-04", "--until", "2024-12-31")
    assert list(weeks_of(page)) == [
        "2024-12-04",
        "2024-12-09",
        "2024-12-16",
        "2024-12-23",
        "2024-12-30",
    ]
    assert content_of(page)["overview"]["part_weeks"] == ["2024-12-04", "2024-12-30"]


def test_silent_weeks_stay_on_the_axis_beside_a_stray_date(report, export):
    page = report(export([*timelines(), ("stray", "2001-01-01", "a fever")]))
    assert [active > 0 for _, active in weeks_of(page).values()] == [1, 1, 1, 0, 0, 1, 1]
    assert content_of(page)["overview"]["weeks_left_off"] == 1


def test_the_symptom_counts_are_those_of_predict_s_column(ssmil, report, export, model, tmp_path):
    posts, users = export(timelines()), tmp_path / "users.parquet"
    assert ssmil("predict", "--input", posts, "--model", model, "--output", users)[0] == 0
    flagged = pd.read_parquet(users).query("prediction == 1")
    counted = Counter(group for groups in flagged.symptoms for group in groups)
    assert counted == dict(content_of(report(posts, "--model", model))["overview"]["symptoms"])
    assert counted["rash"] == len({user for user, _, text in timelines() if "rash" in text})
    assert "cough" not in counted


def test_each_chart_has_a_table_that_keys_reach_on_a_phone(new_tab, report, export, model):
    page = report(export(timelines()), "--model", model)
    tab = new_tab(page, viewport={"width": 390, "height": 800})
    for name in ("Model", "Overview"):
        tab.get_by_role("tab", name=name).click()
        assert tab.locator("svg.chart").count() == tab.locator("table").count() > 2
    chart = tab.locator("section", has_text="Flagged users by week")
    chart.locator("summary").press("Enter")
    flagged, active = weeks_of(page)["2025-01-06"]
    expect(chart.get_by_role("row", name="2025-01-06").locator("td")).to_have_text(
        [str(flagged), str(active), f"{flagged / active:.1%}"]
    )
    expect(chart.locator("svg text", has_text="2024-12-02")).to_be_visible()
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_page_made_without_labels_does_not_count_them(new_tab, report, export):
    (tab := new_tab(report(export(timelines())))).get_by_role("tab", name="Overview").click()
    assert "The input" in tab.inner_text("main") and "with a label" not in tab.inner_text("main")
