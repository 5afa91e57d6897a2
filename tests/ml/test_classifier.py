import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from chispa import assert_approx_df_equality, assert_df_equality
from problems import Problem, flu, planted
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator
from pyspark.sql import functions as F
from scipy.special import expit, logsumexp
from sklearn.metrics import log_loss, roc_auc_score

from ssmil_spark import InputError, SSMClassifier, SSMModel, UserEvaluator, with_user_folds

PROBLEM = planted(users=150, unlabelled=0.2)
LABELLED = PROBLEM.labels < 2


@pytest.fixture(scope="module")
def frame(spark):
    shuffled = np.random.default_rng(0).permutation(PROBLEM.sizes.sum())
    return PROBLEM.frame(spark, shuffled).localCheckpoint()


@pytest.fixture(scope="module")
def model(frame):
    return SSMClassifier(l1=1.0, nu=0.2, numWorkers=2).fit(frame)


def user_probabilities(model):
    scores = PROBLEM.x @ model.coefficients.toArray() + model.intercept
    bags = np.split(scores, np.cumsum(PROBLEM.sizes)[:-1])
    return expit([logsumexp(10 * bag) / 10 for bag in bags])


def test_the_fit_minimises_the_stated_objective(model):
    stated = PROBLEM.objective(model.coefficients.toArray(), model.intercept, l1=1, nu=0.2)
    assert model.summary.converged and model.summary.workers == 2
    assert model.summary.objective == pytest.approx(stated, rel=1e-10)
    assert stated == pytest.approx(PROBLEM.fit(l1=1, nu=0.2).report.objective, rel=1e-8)


def test_users_and_messages_are_scored_as_in_training(model, frame):
    users = model.predictUsers(frame).orderBy("user_id").collect()
    np.testing.assert_allclose([user.probability for user in users], user_probabilities(model))
    assert [user.n_messages for user in users] == PROBLEM.sizes.tolist()

    scores = PROBLEM.x @ model.coefficients.toArray() + model.intercept
    starts = np.cumsum(PROBLEM.sizes) - PROBLEM.sizes
    tops = [
        start + bag.round(9).argmax()
        for start, bag in zip(starts, np.split(scores, starts[1:]), strict=True)
    ]
    assert [user.message_id for user in users] == tops

    messages = model.transform(frame).orderBy("message_id").collect()
    np.testing.assert_allclose([message.score for message in messages], scores, atol=1e-9)
    assert messages[3].features.toArray().tolist() == PROBLEM.x[3].tolist()


def test_one_message_each_equals_mllib(spark):
    frame = planted(users=300, most=1, bias=-1).frame(spark).localCheckpoint()
    peer = LogisticRegression(regParam=2 / 300, elasticNetParam=1, standardization=False, tol=1e-9)
    expected = peer.fit(frame).summary.objectiveHistory[-1] * 300
    assert SSMClassifier(l1=2.0).fit(frame).summary.objective == pytest.approx(expected, rel=1e-6)


def test_flu_on_1_2_and_5_workers_in_any_row_order(spark, real_data):
    from ssmil_spark.datasets.flu import read_flu
    from ssmil_spark.datasets.tables import MESSAGES, message_table
    from ssmil_spark.spark.engine import SparkEngine

    table = message_table(read_flu(real_data / "flu" / "data.mat"))
    labelled = SparkEngine(spark).generated(lambda _: table, 1, MESSAGES).where("label is not null")
    labelled, expected = labelled.localCheckpoint(), flu(real_data).fit(l1=1, nu=0)
    for workers in (1, 2, 5):
        shuffled = labelled.sortWithinPartitions(F.xxhash64("message_id", F.lit(workers)))
        model = SSMClassifier(l1=1.0, numWorkers=workers).fit(shuffled)
        assert model.summary.workers == workers and model.summary.passes <= 45
        assert model.summary.objective == pytest.approx(expected.report.objective, rel=1e-9)
        np.testing.assert_allclose(model.coefficients, expected.model.coefficients, atol=1e-6)


def test_empty_partitions_mixed_vectors_and_boolean_labels(spark):
    rows = [
        ("a", Vectors.dense(2, 0), True),
        ("a", Vectors.sparse(2, {}), None),
        ("b", Vectors.sparse(2, {0: 0.0, 1: 1.0}), False),
        ("c", Vectors.dense(0, 0), False),
    ]
    frame = spark.createDataFrame(rows, ["who.id", "x", "sick"])
    names = {"userCol": "who.id", "featuresCol": "x", "labelCol": "sick"}
    model = SSMClassifier(solver="nssm", l1=0.1, numWorkers=5, **names).fit(frame)
    same = Problem(
        np.array([[2, 0], [0, 0], [0, 1], [0, 0.0]]), np.array([2, 1, 1]), np.array([1, 0, 0])
    )
    expected = same.fit(solver="nssm", l1=0.1).report.objective
    assert model.summary.objective == pytest.approx(expected, rel=1e-6)


def test_a_million_messages_of_one_user_spill_to_disk_and_give_the_same_fit(spark, monkeypatch):
    monkeypatch.setattr("ssmil_spark.spark.resources.memory_budget", lambda context: 1 << 20)
    user = F.least("id", F.lit(40))
    frame = spark.range(1_000_040).select(
        user.alias("user_id"),
        F.array(F.col("id") % 2, F.col("id") % 3).alias("features"),
        F.when(user % 4 == 0, 1).otherwise(-1).alias("label"),
    )
    summary = SSMClassifier(l1=0.5, numWorkers=2).fit(frame).summary
    ids, users = np.arange(1_000_040), np.arange(41)
    same = Problem(
        np.column_stack([ids % 2, ids % 3]), np.where(users < 40, 1, 10**6), users % 4 == 0
    )
    assert summary.spilled_bytes > 0
    assert summary.objective == pytest.approx(same.fit(l1=0.5).report.objective, rel=1e-8)


GOOD = [("a", [1.0, 0.0], 1), ("b", [0.0, 1.0], 0)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no rows"),
        (GOOD[:1], "all 1 labelled users are positive"),
        ([*GOOD, ("a", [1.0, 1.0], 0)], "user a has conflicting labels"),
        ([*GOOD, ("c", [float("nan"), 1.0], 0)], "user c has a feature that is NaN"),
        ([*GOOD, ("c", [float("-inf"), 1.0], 0)], "user c has a feature that is NaN, infinite"),
        ([*GOOD, ("c", [1.0], 0)], "user c has features of length 1, where 2"),
        ([*GOOD, ("c", None, 0)], "user c has a message with no features"),
        ([*GOOD, ("c", [1.0, 1.0], 2)], "user c has a label that is not"),
        ([*GOOD, ("c", [1.0, 1.0], -1)], "both 0 and -1"),
        ([*GOOD, (None, [1.0, 1.0], 0)], "no user id"),
    ],
)
def test_bad_input_is_named(engine, rows, message):
    types = {"user_id": pa.string(), "features": pa.list_(pa.float64()), "label": pa.int32()}
    frame = pa.Table.from_pylist(
        [dict(zip(types, row, strict=True)) for row in rows], pa.schema(types)
    )
    frame = engine.spark.createDataFrame(frame) if hasattr(engine, "spark") else frame
    with pytest.raises(InputError, match=message):
        SSMClassifier(l1=1.0).fit(frame)


def test_a_missing_column_lists_those_found(frame):
    with pytest.raises(InputError, match="no column 'person'; found user_id, message_id, features"):
        SSMClassifier(userCol="person").fit(frame)
    with pytest.raises(InputError, match="no column 'featurs'"):
        SSMClassifier(featuresCol="featurs").fit(frame.withColumn("text", F.lit("flu")))


def test_a_pipeline_saves_and_loads(model, frame, tmp_path):
    PipelineModel([model]).save(str(tmp_path / "fitted"))
    loaded = PipelineModel.load(str(tmp_path / "fitted"))
    assert loaded.stages[0].summary == model.summary
    assert_df_equality(
        loaded.transform(frame).drop("features"), model.transform(frame).drop("features")
    )

    Pipeline(stages=[SSMClassifier(l1=3, solver="nssm")]).save(str(tmp_path / "unfitted"))
    (stage,) = Pipeline.load(str(tmp_path / "unfitted")).getStages()
    assert (stage.getL1(), stage.getSolver(), stage.getL2()) == (3.0, "nssm", None)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.json", lambda data: data[:200], "damaged: model.json cannot be read"),
        ("terms.parquet", lambda data: data[:-9], "damaged"),
        ("model.json", lambda data: data.replace(b'"intercept": -', b'"intercept": '), "damaged"),
        ("model.json", lambda data: json.dumps({"format_version": 9}).encode(), "has format 9"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(model, tmp_path, name, change, message):
    model.save(str(tmp_path / "m"))
    (tmp_path / "m" / name).write_bytes(change((tmp_path / "m" / name).read_bytes()))
    with pytest.raises(InputError, match=message):
        SSMModel.load(str(tmp_path / "m"))


def test_overwriting_replaces_a_model_and_nothing_else(model, tmp_path):
    model.save(str(tmp_path / "m"))
    model.copy({model.threshold: 0.9}).write().overwrite().save(str(tmp_path / "m"))
    assert SSMModel.load(str(tmp_path / "m")).getThreshold() == 0.9
    with pytest.raises(InputError, match="did not write"):
        model.write().overwrite().save(str(tmp_path))


def test_a_model_of_format_1_scores_as_it_did(spark, tmp_path):
    fixtures = Path(__file__).parents[1] / "fixtures"
    model = SSMModel.load(str(shutil.copytree(fixtures / "model_format_1", tmp_path / "m")))
    expected = spark.createDataFrame(
        json.loads((fixtures / "model_format_1_scores.json").read_text())
    )
    scored = model.predictUsers(expected.select("user_id", "text")).select(expected.columns)
    assert_approx_df_equality(scored.orderBy("user_id"), expected, 1e-9, ignore_nullable=True)


def test_the_evaluator_judges_users(model, frame):
    scored, labels = model.transform(frame), PROBLEM.labels[LABELLED]
    users = model.predictUsers(frame).orderBy("user_id").collect()
    probabilities = np.array([user.probability for user in users])[LABELLED]
    assert UserEvaluator().evaluate(scored) == pytest.approx(roc_auc_score(labels, probabilities))
    loss = UserEvaluator(metricName="logLoss").evaluate(scored)
    assert loss == pytest.approx(log_loss(labels, probabilities))


def test_cross_validation_keeps_users_whole(frame):
    folded = with_user_folds(frame, numFolds=2).localCheckpoint()
    users = folded.select("user_id", "label", "fold").distinct().collect()
    assert len(users) == len(PROBLEM.sizes)
    assert np.ptp(np.bincount([user.fold for user in users if user.label == 1])) <= 1

    classifier = SSMClassifier()
    validated = CrossValidator(
        estimator=classifier,
        estimatorParamMaps=[{classifier.l1: 1000.0}, {classifier.l1: 0.5}],
        evaluator=UserEvaluator(),
        numFolds=2,
        foldCol="fold",
        parallelism=2,
    ).fit(folded)
    assert validated.bestModel.summary.settings["l1"] == 0.5
