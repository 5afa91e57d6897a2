"""pandas and Arrow frames, and the scikit-learn estimator. None of it needs Java."""

import inspect
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from problems import planted
from scipy import sparse
from scipy.special import expit, logsumexp
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score

from ssmil_spark import InputError, SSMClassifier, SSMModel, UserEvaluator
from ssmil_spark.datasets.demo import generate_posts
from ssmil_spark.model.options import TRAINING
from ssmil_spark.sklearn import SSMBagClassifier

PROBLEM = planted(users=150, unlabelled=0.2)
BAGS = np.split(PROBLEM.x, np.cumsum(PROBLEM.sizes)[:-1])
LABELS = np.where(PROBLEM.labels < 2, PROBLEM.labels, np.nan)
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def posts():
    posts, labels = generate_posts(users=300, labelled_share=0.7)
    posts["created_at"] = pd.to_datetime(posts.created_at)
    return posts.merge(labels, how="left")


@pytest.mark.parametrize("kind", [pd.DataFrame, pa.Table])
def test_a_frame_is_fitted_and_scored_by_the_stated_formulas_and_keeps_its_kind(kind):
    owners = np.repeat(np.arange(150), PROBLEM.sizes)
    frame = pd.DataFrame({"who": owners, "features": list(PROBLEM.x), "label": LABELS[owners]})
    shuffled = frame.sample(frac=1, random_state=0)
    given = shuffled if kind is pd.DataFrame else pa.Table.from_pandas(shuffled)

    model = SSMClassifier(userCol="who", l1=1.0, nu=0.2, numWorkers=3).fit(given)
    messages, users = model.transform(given), model.predictUsers(given)

    assert type(messages) is type(users) is kind
    beta = model.coefficients.toArray()
    assert model.summary.objective == pytest.approx(
        PROBLEM.objective(beta, model.intercept, l1=1, nu=0.2)
    )
    assert model.summary.objective == pytest.approx(PROBLEM.fit(l1=1, nu=0.2).report.objective)
    scores = PROBLEM.x @ beta + model.intercept
    np.testing.assert_allclose(messages["score"], scores[shuffled.index], atol=1e-9)
    expected = expit([logsumexp(10 * scores[owners == user]) / 10 for user in range(150)])
    np.testing.assert_allclose(users["probability"], expected)
    known = ~np.isnan(LABELS)
    auc = roc_auc_score(LABELS[known], np.asarray(users["probability"])[known])
    assert UserEvaluator(userCol="who").evaluate(messages) == pytest.approx(auc)


def test_pandas_and_spark_give_the_same_users(spark, posts):
    local = SSMClassifier(l1=0.3, l2=0.1).fit(posts).predictUsers(posts)
    frame = spark.createDataFrame(posts)
    other = (
        SSMClassifier(l1=0.3, l2=0.1).fit(frame).predictUsers(frame).toArrow().sort_by("user_id")
    )
    pd.testing.assert_frame_equal(
        local.drop(columns="keywords"),
        other.to_pandas().drop(columns="keywords"),
        check_dtype=False,
        atol=1e-6,
    )


def test_pandas_own_types_an_odd_index_and_no_rows(posts):
    odd = posts.astype({"user_id": "category", "text": "string[pyarrow]", "label": "boolean"})
    odd = odd.set_axis([0] * len(odd)).assign(unused=[object()] * len(odd))
    model = SSMClassifier(l1=0.3).fit(odd)
    assert model.summary.objective == pytest.approx(
        SSMClassifier(l1=0.3).fit(posts).summary.objective
    )
    assert model.transform(odd).score.tolist() == model.transform(posts).score.tolist()
    assert "score" not in odd.columns
    assert list(model.predictUsers(posts[:0]).columns) == list(model.predictUsers(posts).columns)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"text": 5}, "must hold text"),
        ({"user_id": None}, "no user id"),
        ({"label": "maybe"}, "a label that is not"),
    ],
)
def test_a_bad_column_is_named(posts, change, cause):
    with pytest.raises(InputError, match=cause):
        SSMClassifier(l1=1).fit(posts.assign(**change))


def test_a_model_of_format_1_scores_as_it_did_and_saves_again(tmp_path):
    SSMModel.load(FIXTURES / "model_format_1").save(tmp_path / "again")
    expected = pd.DataFrame(json.loads((FIXTURES / "model_format_1_scores.json").read_text()))
    for path in (FIXTURES / "model_format_1", tmp_path / "again"):
        found = SSMModel.load(path).predictUsers(expected[["user_id", "text"]])
        pd.testing.assert_frame_equal(found[expected.columns], expected, rtol=0, atol=1e-9)


def test_the_encoder_gives_the_commands_and_a_notebook_the_same_scores(ssmil, posts, tmp_path):
    posts = posts[posts.user_id < "generated_00040"]
    classifier = SSMClassifier(l1=0.0, l2=0.1, encoder="sentence-transformers/all-MiniLM-L6-v2")
    expected = classifier.fit(encoded := classifier.encode(posts)).predictUsers(encoded)
    posts.to_parquet(tmp_path / "posts.parquet")
    given = ["--input", tmp_path / "posts.parquet"]
    flags = ["--l1", 0, "--l2", 0.1, "--encoder", classifier.getEncoder()]
    assert ssmil("train", *given, *flags, "--output", tmp_path / "m")[0] == 0
    assert (
        ssmil("predict", *given, "--model", tmp_path / "m", "--output", tmp_path / "u.csv")[0] == 0
    )
    found = pd.read_csv(tmp_path / "u.csv").sort_values("user_id")
    np.testing.assert_allclose(found.encoder_score, expected.encoder_score, atol=1e-3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.ndarray.tolist])
def test_bags_of_one_instance_are_logistic_regression(form):
    problem = planted(users=300, most=1, bias=-1)
    names = np.array(["well", "with a reaction"])[problem.labels]
    bags = [form(row[None]) for row in problem.x]
    ours, peer = (
        SSMBagClassifier(l1=0, l2=2, tol=1e-7).fit(bags, names),
        LogisticRegression(alpha=2, tol=1e-9).fit(problem.x, names),
    )
    np.testing.assert_allclose(ours.predict_proba(bags), peer.predict_proba(problem.x), atol=1e-5)
    assert (ours.predict(bags) == peer.predict(problem.x)).all()


@pytest.mark.parametrize("unlabelled", [np.nan, None, -1])
def test_unlabelled_bags(unlabelled):
    y = [unlabelled if np.isnan(label) else int(label) for label in LABELS]
    fitted = SSMBagClassifier(l1=1, nu=0.2).fit(BAGS, y)
    assert fitted.classes_.tolist() == [0, 1]
    assert fitted.model_.summary.objective == pytest.approx(
        PROBLEM.fit(l1=1, nu=0.2).report.objective
    )


def test_scikit_learn_s_tools_work_on_bags_of_texts(posts):
    users = posts.dropna().groupby("user_id")
    bags, y = users.text.agg(list).tolist(), users.label.max().to_numpy()
    estimator = clone(SSMBagClassifier(l1=0.1, l2=0.1, weighting="tfidf"))
    assert (
        cross_val_score(estimator, bags, y, cv=3, scoring="roc_auc", error_score="raise").mean()
        > 0.8
    )
    search = GridSearchCV(
        estimator, {"l1": [1e4, 0.1]}, cv=2, scoring="neg_log_loss", error_score="raise"
    ).fit(bags, y)
    assert search.best_params_ == {"l1": 0.1}
    (shown,) = search.best_estimator_.explain(
        [["nice day", "woke up with fever after the flu shot"]]
    ).itertuples()
    assert (shown.instance, shown.prediction) == (1, 1)


@pytest.mark.parametrize(
    ("bags", "cause"),
    [
        (["a text", "another"], "list of bags"),
        ([["ow"], []], "bag 1 is empty"),
        ([np.eye(2), np.eye(3)], "one width"),
    ],
)
def test_bad_bags_are_named(bags, cause):
    with pytest.raises(InputError, match=cause):
        SSMBagClassifier().fit(bags, [0, 1])


def test_the_estimator_has_every_option_of_training():
    assert set(inspect.signature(SSMBagClassifier).parameters) == {
        option.name for option in TRAINING
    }


def test_scored_messages_can_be_saved_by_pandas_and_still_be_evaluated(posts, tmp_path):
    scored = SSMClassifier(l1=1.0).fit(posts).transform(posts)
    scored.to_parquet(tmp_path / "scored.parquet")
    again = pd.read_parquet(tmp_path / "scored.parquet")
    assert UserEvaluator().evaluate(again) == UserEvaluator().evaluate(scored) > 0.8


def test_a_column_of_tokens_is_not_taken_for_text(posts):
    with pytest.raises(InputError, match="must hold text"):
        SSMClassifier().fit(posts.assign(text=posts.text.str.split()))
