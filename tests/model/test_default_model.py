"""What the default model promises on text. Commands run on both engines."""

import json

import numpy as np
import pandas as pd
import pytest

from ssmil_spark import SSMClassifier, SSMModel, UserEvaluator

FELT = ["a fever", "a headache", "chills", "nausea", "a rash", "a sore arm", "dizziness", "a cough"]
FELT += ["fatigue", "swelling", "diarrhea", "insomnia", "palpitations", "tingling", "wooziness"]
HAD = ["a pancake", "a song", "an idea", "a plan", "coffee", "a puppy", "sunshine", "a parcel"]
HAD += ["a smile", "company", "a message", "toast", "snow", "a visitor", "music"]
CHAT = ["watching the game tonight", "the bus is late again", "got my flu shot", "lovely weather"]
CHAT += ["new book arrived", "lunch with the team", "no fever here", "off to the gym"]


def people(users=160, seed=0):
    rng, rows = np.random.default_rng(seed), []
    for user in range(users):
        label = user % 2
        # One user in eight says the opposite of their label.
        things = FELT if label != (rng.random() < 0.125) else HAD
        texts = [f"I woke up with {rng.choice(things)}", *rng.choice(CHAT, rng.integers(1, 5))]
        rows += [(f"u{user}", text, label) for text in texts]
    return pd.DataFrame(rows, columns=["user_id", "text", "label"])


POSTS = people()


@pytest.fixture(scope="module")
def model():
    return SSMClassifier().fit(POSTS)


def timelines(**texts):
    rows = [(user, text) for user, own in texts.items() for text in own]
    return pd.DataFrame(rows, columns=["user_id", "text"])


def scored(model, **texts):
    return model.predictUsers(timelines(**texts)).set_index("user_id")


def test_it_has_an_l1_term_that_leaves_pairs_at_zero_and_converges(model):
    pairs = model.coefficients.toArray()[[" " in name for name in model.featureNames]]
    assert model.summary.settings["l1"] > 0 and model.summary.converged
    assert 0.1 < (pairs == 0).mean() < 1 and not model.summary.settings["size_term"]


def test_the_commands_mend_each_fault_on_either_engine(ssmil, model, tmp_path):
    POSTS.to_csv(tmp_path / "posts.csv", index=False)
    new = timelines(
        once=["Good morning everyone", "lovely weather"],
        often=["Good morning everyone"] * 30 + ["lovely weather"] * 9,
        empty=["", "..."],
        misspelt=["I woke up with woozyness"],
        unlabelled_symptom=["I woke up with a migraine"],
        unknown=["I woke up with a quokka"],
    )
    new.to_parquet(tmp_path / "new.parquet")
    saved, output = tmp_path / "model", tmp_path / "users.parquet"
    code, said = ssmil("train", "--input", tmp_path / "posts.csv", "--output", saved)
    assert code == 0 and "with the symptom list" in said
    flags = "--model", saved, "--input", tmp_path / "new.parquet", "--output", output
    assert ssmil("predict", *flags)[0] == 0

    users = pd.read_parquet(output).set_index("user_id").sort_index()
    expected = model.predictUsers(new).probability
    np.testing.assert_allclose(users.probability, expected, atol=1e-6)
    assert users.probability["often"] == users.probability["once"]
    assert users.n_messages["often"] == 39
    assert users.prediction[["often", "empty", "unlabelled_symptom"]].tolist() == [0, 0, 1]
    assert users.score["misspelt"] > users.score["unknown"] + 0.05
    assert list(users.symptom_keywords["unlabelled_symptom"]) == ["migraine"]


def test_the_symptom_list_is_dropped_where_cross_validation_disagrees():
    # Half of the listed symptoms mark one class, and half the other.
    words = ["fever", "chills", "feverish", "shivering"]
    rows = [(f"u{n}", f"today {words[n % 4]}", n % 4 // 2) for n in range(200)]
    listed = "[hot]\nfever\nfeverish\nmigraine\n[cold]\nchills\nshivering"
    posts = pd.DataFrame(rows, columns=["user_id", "text", "label"])
    fitted = SSMClassifier(symptoms=listed).fit(posts)
    assert fitted.coefficients[fitted.featureNames.index("migraine")] == pytest.approx(0, abs=0.05)
    assert "nausea" not in fitted.featureNames


def test_an_empty_post_is_not_flagged_even_where_saying_little_is_the_sign():
    rows = [(f"u{n}", "" if n % 3 else CHAT[n % 8], int(n % 3 > 0)) for n in range(90)]
    fitted = SSMClassifier().fit(pd.DataFrame(rows, columns=["user_id", "text", "label"]))
    assert fitted.intercept > 1
    assert scored(fitted, a=[""], b=[None, " "], c=["?!"]).prediction.tolist() == [0, 0, 0]


@pytest.mark.parametrize("distinct", [False, True], ids=["one post", "a template"])
def test_a_bot_with_fifty_thousand_posts_changes_next_to_nothing(distinct):
    posts, rng = people(600), np.random.default_rng(0)
    words = np.array(" ".join(CHAT).split())[rng.integers(25, size=(50_000, 4 * distinct))]
    bot = timelines(bot=["fever weather " + " ".join(own) for own in words])
    plain, flooded = (SSMClassifier(nu=0.0).fit(own) for own in (posts, pd.concat([posts, bot])))
    assert flooded.summary.messages == len(posts) + 50_000
    change = plain.predictUsers(posts).probability - flooded.predictUsers(posts).probability
    assert change.abs().mean() < (0.01 if distinct else 0.002)


def test_a_bot_that_copies_every_post_does_not_put_one_user_s_words_into_the_vocabulary():
    private = timelines(**{f"p{n}": [f"name{n}x"] for n in range(900)})
    posts = pd.concat([POSTS, private, private.assign(user_id="bot")])
    assert sum(name.startswith("name") for name in SSMClassifier().fit(posts).featureNames) == 100


def test_evidence_is_whole_phrases_that_add_up_to_the_score(model):
    texts = {
        "a": ["I woke up with a sore arm and chills, then more chills", "the bus is late again"],
        "b": ["With a fever @nurse, call 555 0142 9"],
    }
    users = scored(model, **texts)
    shown = [[one["keyword"] for one in own] for own in users.keywords]
    assert set(users.symptom_keywords["a"]) == {"sore arm", "chills"} <= set(shown[0])
    assert len(set(shown[0])) == len(shown[0]) and shown[1] == ["fever"]
    edges = {word for own in shown for name in own for word in (name.split()[0], name.split()[-1])}
    assert not edges & {"i", "with", "a", "and", "then", "more"}

    added = [sum(one["contribution"] for one in own) for own in users.keywords]
    totals = added + users.other_words_score + model.intercept
    np.testing.assert_allclose(totals, users.message_score, atol=1e-9)
    assert (users.other_words_score.abs() < 0.5 * np.array(added)).all()


def test_a_phrase_gets_what_its_terms_added_by_the_model_s_own_weights():
    rows = [(f"u{n}", ["I passed out", "I passed it"][n % 2], 1 - n % 2) for n in range(40)]
    rows += [(f"v{n}", ["passed out cold", "out and about"][n % 2], 1 - n % 2) for n in range(40)]
    fitted = SSMClassifier(weighting="counts", symptoms="rash").fit(
        pd.DataFrame(rows, columns=["user_id", "text", "label"])
    )
    weights = dict(zip(fitted.featureNames, fitted.coefficients, strict=True))
    expected = weights["passed"] + weights["out"] + weights["passed out"]
    assert scored(fitted, a=["passed out"]).keywords["a"].tolist() == [
        {"keyword": "passed out", "contribution": pytest.approx(expected)}
    ]


@pytest.mark.parametrize("raising", [True, False])
def test_no_strongest_keyword_starts_or_ends_with_a_function_word(model, raising):
    names = [name.split() for name, _ in model.strongestKeywords(40, raising)]
    edges = {word for words in names for word in (words[0], words[-1])}
    assert len(names) > 15 and not edges & {"a", "an", "the", "with", "i", "my", "is", "to"}


def test_the_evaluator_pools_as_the_model_does(model):
    posts = pd.concat([POSTS, POSTS[::3]])
    users = model.predictUsers(posts).merge(POSTS.groupby("user_id").label.first().reset_index())
    losses = -np.log(np.where(users.label, users.probability, 1 - users.probability))
    found = UserEvaluator(metricName="logLoss").evaluate(model.transform(posts))
    assert found == pytest.approx(losses.mean())


def test_with_l1_it_is_the_paper_s_model():
    plain = SSMClassifier(l1=1.0).fit(POSTS)
    assert "migraine" not in plain.featureNames
    users = scored(plain, once=["a fever"], twice=["a fever"] * 2, misspelt=["feverr"])
    assert users.score["twice"] - users.score["once"] == pytest.approx(np.log(2) / 10)
    assert users.score["misspelt"] == pytest.approx(plain.intercept)


def test_the_nssm_shares_strength_too_and_pools_by_the_maximum():
    fitted = SSMClassifier(solver="nssm").fit(POSTS)
    users = scored(fitted, a=["I woke up with a migraine", "lovely weather"], b=["lovely weather"])
    assert fitted.summary.converged and users.prediction.tolist() == [1, 0]
    np.testing.assert_allclose(users.score, users.message_score)


def test_a_saved_model_notices_a_change_to_its_spelling(model, tmp_path):
    model.save(tmp_path / "m")
    assert json.loads((tmp_path / "m/model.json").read_text())["learned"]["pooling"]["longest"] == 5
    (tmp_path / "m/spelling.parquet").unlink()
    with pytest.raises(Exception, match="is damaged"):
        SSMModel.load(tmp_path / "m")


def test_unlabelled_reviews_help_and_the_model_beats_tf_idf(command, real_data, tmp_path):
    posts, labels = (real_data / f"psytar/{name}.csv" for name in ("messages", "labels"))
    pd.read_csv(labels).sample(250, random_state=0).to_csv(few := tmp_path / "few.csv", index=False)
    everyone = pd.read_csv(posts)
    labelled_only = everyone[everyone.user_id.isin(pd.read_csv(few).user_id)]
    labelled_only.to_csv(tmp_path / "labelled.csv", index=False)
    results = []
    for given in (posts, tmp_path / "labelled.csv"):
        flags = "--labels", few, "--baselines", "tf-idf", "--output", tmp_path / given.stem
        assert command("evaluate", "--input", given, *flags)[0] == 0
        results.append(json.loads((tmp_path / given.stem / "metrics.json").read_text()))
    with_them, without = results
    assert with_them["auc"] > without["auc"] + 0.01
    assert with_them["auc"] > with_them["baselines"]["TF-IDF"]["auc"] + 0.025


def test_workers_without_users_change_nothing(spark):
    posts = POSTS[POSTS.user_id.isin(["u0", "u1", "u2"])]
    alone = SSMClassifier(numWorkers=1).fit(posts)
    for frame in (posts, spark.createDataFrame(posts)):
        spread = SSMClassifier(numWorkers=5).fit(frame)
        np.testing.assert_allclose(spread.coefficients, alone.coefficients, atol=1e-6)
