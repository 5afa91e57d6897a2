import json
from types import SimpleNamespace

import pytest
from reading import load

POSTS = """user_id,message_id,created_at,text
007,before,2024-10-01 08:00,Off to the clinic
007,dose,2024-10-01 09:00,Just got my flu shot!
007,next day,2024-10-02 01:00,@doc my arm hurts
007,day 60,2024-11-30 23:00,Still tired
007,day 61,2024-12-01 00:30,Snow
007,undated,,Dizzy
007,second dose,2025-10-01 09:00,Had my flu jab again
b,negated,2024-10-01 09:00,I haven't had my flu shot
b,later,2025-05-01 09:00,Fever all night
c,off topic,2024-10-01 09:00,Fluent in French
"""


@pytest.fixture
def cohort(ssmil, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "posts.csv").write_text(POSTS)

    def run(output, *flags):
        code, printed = ssmil("cohort", "--input", "posts.csv", "--output", output, *flags)
        assert code == 0, printed
        return {row["message_id"]: SimpleNamespace(**row) for row in load(output).table.to_pylist()}

    return run


def days_of(posts):
    return {name: post.days_since_vaccination for name, post in posts.items()}


def test_each_vaccination_post_opens_a_window_and_other_users_stay_undated(cohort, tmp_path):
    posts = cohort("cohort.csv", "--summary", "summary.json")
    dated = {"dose": 0, "next day": 1, "day 60": 60, "second dose": 0}
    assert days_of(posts) == dated | dict.fromkeys(["undated", "negated", "later"])
    assert (posts["next day"].user_id, posts["next day"].text) == ("007", "@doc my arm hurts")
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["users"], summary["dated_users"], summary["messages"]) == (2, 1, 7)
    assert sorted(summary["left_out"].values()) == [1, 2]


def test_dates_from_a_table_with_a_query_of_ones_own(cohort, tmp_path):
    (tmp_path / "query.txt").write_text("french\nfever\n")
    (tmp_path / "doses.csv").write_text("User ID;Vaccination date\nb;28.04.2025\n007;1.10.2024\n")
    flags = ["--query", "query.txt", "--dates", "doses.csv", "--days", 7, "--dated-only"]
    assert days_of(cohort("cohort.parquet", *flags)) == {"later": 3}


def test_vaccination_posts_found_by_a_model_of_single_messages(cohort, ssmil, tmp_path):
    examples = [f"y{n},clinic today,1\nn{n},today,0\n" for n in range(20)]
    (tmp_path / "single.csv").write_text("message_id,text,label\n" + "".join(examples))
    training = ["--input", "single.csv", "--user-col", "message_id", "--l1", 0.5]
    code, printed = ssmil("train", *training, "--output", "model")
    assert code == 0, printed
    posts = cohort("cohort.parquet", "--model", "model", "--days", 0, "--dated-only")
    assert days_of(posts) == {"before": 0, "dose": 0, "undated": None}


def test_days_are_those_of_the_time_zone(cohort, tmp_path):
    posts = "user_id,message_id,created_at,text\na,dose,2024-10-01T20:00Z,got my flu shot\n"
    posts += "a,ache,2024-10-02T02:00Z,ow\n"
    (tmp_path / "posts.csv").write_text(posts)
    assert days_of(cohort("cohort.parquet", "--time-zone", "America/Chicago")) == {
        "dose": 0,
        "ache": 0,
    }
