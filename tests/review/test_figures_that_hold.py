"""What train, predict and the page claim, beside the truth about generated users."""

import json
import random
import re
from types import SimpleNamespace

import pandas as pd
import pytest
from loops import POSITIVE_SHARE, loop
from playwright.sync_api import expect
from reviewing import content_of, marked, write_rows

from ssmil_spark import SSMClassifier, read_labels
from ssmil_spark.cli.main import main

CLAIM = re.compile(r"precision \d\.\d\d")
CHAT = (
    "love|hate|back to",
    "the match|a new book|our garden|the train home|dinner with friends|the weather|that film",
    "today|again|now",
)
FEELINGS = ["a fever and chills", "a headache and a sore arm", "nausea and a fever", "a rash"]
DOSE = "Got my second dose"


def posts_of(users, seed=0, share=0.1, length=3, name="user"):
    """Most positive users name a symptom, and some negative ones do too."""
    draw, rows = random.Random(seed), []
    for n in range(users):
        positive, luck, feeling = draw.random() < share, draw.random(), draw.choice(FEELINGS)
        texts = [" ".join(draw.choice(own.split("|")) for own in CHAT) for _ in range(length)]
        if luck < (0.75 if positive else 0.02):
            texts[0] = f"{DOSE} and now I have {feeling}"
        elif luck > 0.97 and not positive:
            texts[0] = f"{DOSE}{draw.choice(['!!', ' this morning', ', so glad', ' at last'])}"
        rows += [{"user_id": f"{name}{n}", "text": text, "truth": int(positive)} for text in texts]
    return pd.DataFrame(rows)


def labels_of(posts):
    return posts.groupby("user_id").truth.max().rename("label")


@pytest.fixture
def run(ssmil, tmp_path):
    """Gives what a command printed, and its summary."""

    def ran(verb, posts, *flags, labels=None):
        posts.to_csv(tmp_path / "posts.csv", index=False)
        if labels is not None:
            labels.to_csv(tmp_path / "labels.csv")
            flags += ("--labels", tmp_path / "labels.csv")
        output = {
            "train": "model",
            "predict": "users.csv",
            "report": "page.html",
            "evaluate": "results",
        }[verb]
        flags += (
            "--output",
            tmp_path / output,
            "--overwrite",
            "--summary",
            tmp_path / "summary.json",
        )
        code, printed = ssmil(
            verb, "--input", tmp_path / "posts.csv", *flags, *["--workers", 1] * (verb == "train")
        )
        assert code == 0, printed
        return printed, json.loads((tmp_path / "summary.json").read_text())

    return ran


@pytest.fixture(scope="module")
def fair(tmp_path_factory):
    """A model from the labels of a random sample."""
    folder, posts = tmp_path_factory.mktemp("fair"), posts_of(1000, share=0.3)
    posts.to_csv(folder / "posts.csv", index=False)
    labels_of(posts).sample(400, random_state=0).to_csv(folder / "labels.csv")
    words = [
        "--input",
        folder / "posts.csv",
        "--labels",
        folder / "labels.csv",
        "--output",
        folder / "model",
    ]
    assert main(["train", *map(str, words)]) == 0
    return ["--model", folder / "model"]


def scored(tmp_path, posts):
    users = pd.read_csv(tmp_path / "users.csv").join(labels_of(posts), "user_id")
    true = (users.label * users.prediction).sum()
    return SimpleNamespace(
        users=users, precision=true / users.prediction.sum(), recall=true / users.label.sum()
    )


def assert_holds(figures, truth):
    for name in ("precision", "recall"):
        low, high = figures[f"{name}_interval"]
        assert low <= getattr(truth, name) <= high and high - low < 0.75


def test_users_like_the_labelled_ones_get_a_figure_with_its_count_and_interval(run, fair, tmp_path):
    printed, summary = run("predict", posts := posts_of(3000, seed=1, share=0.3), *fair)
    assert re.search(r"precision \S+ \(\S+ to \S+\) and recall .* from 400 ", printed)
    assert_holds(summary["expected"], scored(tmp_path, posts))
    assert summary["warnings"] == []


def test_a_prevalence_gives_the_figures_and_probabilities_of_that_share(run, fair, tmp_path):
    posts = posts_of(6000, seed=1, share=0.03)
    assert not CLAIM.search(run("predict", posts, *fair)[0])
    before = scored(tmp_path, posts).users
    _, summary = run("predict", posts, *fair, "--prevalence", 0.03)
    assert_holds(summary["expected"], after := scored(tmp_path, posts))
    assert list(after.users.prediction) == list(before.prediction)
    assert after.users.probability.mean() == pytest.approx(0.03, abs=0.01)
    assert before.probability.mean() > 0.08

    for share, reached in (([], False), (["--prevalence", 0.03], True)):
        run("predict", posts, *fair, "--min-precision", 0.5, *share)
        assert (scored(tmp_path, posts).precision > 0.4) == reached


@pytest.mark.parametrize("share", [0, 1, 3])
def test_a_prevalence_is_a_share(command, fair, tmp_path, share):
    code, printed = command(
        "predict",
        *fair,
        "--input",
        "posts.csv",
        "--prevalence",
        share,
        "--output",
        tmp_path / "a.csv",
    )
    assert code == 2 and "between 0 and 1" in printed


def test_unrelated_text_gets_a_warning_and_no_figure(run, fair):
    posts = posts_of(300).assign(text=lambda own: "quarterly revenue rose by " + own.user_id)
    printed, summary = run("predict", posts, *fair)
    assert not CLAIM.search(printed)
    assert "unlike the training data's" in printed and "unlike" in summary["warnings"][0]


def test_other_lengths_of_timeline_get_no_figure(run, fair):
    printed, _ = run("predict", posts_of(300, seed=1, share=0.3, length=12), *fair)
    assert not CLAIM.search(printed) and "12.0 posts each" in printed


def test_a_threshold_above_every_held_out_score_gets_no_figure(run, fair):
    strongest = {"user_id": "worst", "text": f"now I have {' and '.join(FEELINGS)}"}
    posts = pd.concat([posts_of(300, seed=1, share=0.3), pd.DataFrame([strongest])])
    printed, _ = run("predict", posts, *fair, "--top", 1)
    assert not CLAIM.search(printed) and "too few" in printed


@pytest.mark.parametrize("fault", ["no better than chance", "no better than the count of posts"])
def test_a_worthless_model_is_warned_of(run, tmp_path, fault):
    posts = posts_of(200, share=0, length=8)
    labels = labels_of(posts).pipe(lambda own: own + (own.index.str[-1] < "5"))
    if "count" in fault:
        posts = posts[(posts.index % 8 < 2) | (posts.user_id.map(labels) == 1)]
    model = ["--model", tmp_path / "model"]
    for printed, summary in (
        run("train", posts, labels=labels),
        run("predict", posts, *model),
        run("report", posts, *model),
    ):
        assert fault in printed and any(fault in warning for warning in summary["warnings"])
        assert "chance" in fault or not CLAIM.search(printed)
    assert fault in json.dumps(content_of(tmp_path / "page.html")["model"]["warnings"])


def test_labels_from_the_top_of_the_queue_get_no_figure(run, new_tab, tmp_path):
    posts, model = posts_of(2000), ["--model", tmp_path / "model"]
    ill = posts.groupby("user_id").text.first().str.contains("now I have")
    labels = labels_of(posts)[[*ill[ill].index[:110], *ill[~ill].index[:40]]]
    for printed, _ in (run("train", posts, labels=labels), run("predict", posts, *model)):
        assert not CLAIM.search(printed) and "Audit tab" in printed
    printed, _ = run("evaluate", posts, "--folds", 2, "--workers", 1, labels=labels)
    assert "hold for them alone" in printed
    run("report", posts, *model)
    (tab := new_tab(tmp_path / "page.html")).get_by_role("tab", name="Model").click()
    expect(tab.locator("main")).to_contain_text("precision and recall on these users are unknown")


def test_a_record_of_picking_is_believed_where_the_scores_do_not_show_it(run):
    labels = labels_of(posts := posts_of(1000, share=0.3)).sample(400, random_state=0).to_frame()
    logged = labels.assign(reviewer="A", decided_at="2025-01-01T10:00Z")
    assert CLAIM.search(run("train", posts, labels=logged)[0])
    assert not CLAIM.search(run("train", posts, labels=logged.assign(draw="teach"))[0])


def test_a_first_round_teaches_that_a_dose_is_no_event(run, tmp_path):
    truth = labels_of(posts := posts_of(3000))
    run("report", posts, "--show-ids")
    review = content_of(tmp_path / "page.html")["review"]
    seen = [
        review["users"][entry["user"]]["id"]
        for name in ("queue", "teach")
        for entry in review[name][:30]
    ]
    run("train", posts, labels=truth[list(dict.fromkeys(seen))])
    new = pd.DataFrame(
        {"user_id": ["dose", "ill"], "text": [f"{DOSE}!!", f"{DOSE} and now I have {FEELINGS[1]}"]}
    )
    run("predict", new, "--model", tmp_path / "model")
    probability = pd.read_csv(tmp_path / "users.csv", index_col="user_id").probability
    assert probability["dose"] < 0.3 and probability["ill"] > 0.5


def test_an_audit_gives_figures_for_everyone(run, new_tab, tmp_path):
    truth, page = labels_of(posts := posts_of(2000)), tmp_path / "page.html"
    # A page's draw depends on its model's name, which is random. With no model it is fixed.
    run("report", posts, "--show-ids")
    verdicts = write_rows(tmp_path / "verdicts.csv", marked(page, truth.get, queue=80, audit=100))
    printed, summary = run("report", posts, "--reviewed", verdicts)
    flagged = posts.groupby("user_id").text.first().str.contains("now I have")
    true = (flagged * truth).sum()
    assert_holds(
        summary["audit"], SimpleNamespace(precision=true / flagged.sum(), recall=true / truth.sum())
    )
    assert "for the 2,000 users" in printed
    (tab := new_tab(page)).get_by_role("tab", name="Audit").click()
    expect(tab.locator(".tiles strong").first).to_have_text(f"{summary['audit']['precision']:.0%}")
    expect(tab.locator(".probability")).to_have_count(0)

    _, trained = run("train", posts, "--labels", verdicts)
    printed, summary = run("predict", new := posts_of(4000, seed=1), "--model", tmp_path / "model")
    assert_holds(summary["expected"], after := scored(tmp_path, new))
    assert read_labels(None, verdicts).label.mean() > 0.4
    assert after.users.probability.mean() == pytest.approx(0.1, abs=0.05)
    assert trained["warnings"] == [] and "not for the users who still wait" in printed


def test_a_whole_loop_on_drug_reviews(real_data):
    outcome = loop(real_data / "psytar", seed=0)
    assert not any(claimed for name, claimed in outcome.items() if "claims" in name)
    assert outcome["page: AUPR"] > 3 * POSITIVE_SHARE and outcome["audit: missed width"] > 0


@pytest.mark.parametrize("solver", ["sssm", "nssm"])
def test_a_user_who_stands_for_three_counts_as_three_users(engine_name, request, tmp_path, solver):
    spark = request.getfixturevalue("spark") if engine_name == "spark" else None
    posts = posts_of(60, share=0.4, length=1).rename(columns={"truth": "label"})
    heavy = posts.index % 4 == 0
    copies = [posts[heavy].assign(user_id=posts.user_id + copy) for copy in "ab"]
    settings = {"solver": solver, "keywords": ["fever", "dose", "love", "today"], "tol": 1e-6}
    fits = []
    # The weights are scaled to a mean of 1, so λ is scaled to match.
    for frame, l1 in (
        (posts.assign(stands_for=1 + 2.0 * heavy), 0.6),
        (pd.concat([posts, *copies]), 0.9),
    ):
        frame = spark.createDataFrame(frame) if spark else frame
        fits.append(
            SSMClassifier(l1=l1, numWorkers=1, **settings).fit(frame).coefficients.toArray()
        )
    assert fits[0] == pytest.approx(fits[1], abs=0.01) and fits[0].any()
