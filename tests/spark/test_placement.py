import numpy as np
import pytest
from problems import Problem
from pyspark.sql import functions as F

from ssmil_spark import InputError, SSMClassifier
from ssmil_spark.ml.spark_frame import key_of
from ssmil_spark.spark.placement import Placement

ROWS = 40_000
# The users of a row in the first partition and of one in the last, far from their ends.
HOME, STRAY = 5_000, 35_000
WITH_STRAY = f"if(id = {STRAY}, {HOME}, id)"


def frame_of(spark, user, label="user_id % 2", partitions=4):
    users = spark.range(ROWS, numPartitions=partitions).withColumn("user_id", F.expr(user))
    features = F.expr("array(id % 2 + id % 3, id % 5)")
    return users.select("user_id", features.alias("features"), F.expr(label).alias("label"))


def placement_of(frame):
    return Placement.survey(frame.select(key_of(frame.user_id)), most_workers=5)


def test_whole_users_in_even_partitions_stay_where_they_are(spark):
    placement = placement_of(frame_of(spark, "id div 10"))
    assert [placement.stays_on(workers) for workers in (2, 3, 4, 5)] == [True, False, True, False]
    assert "Exchange" not in placement.spread_over(2)._jdf.queryExecution().toString()


@pytest.mark.parametrize("user", ["(id + 1) div 2", "id % 9000"])
def test_users_across_a_boundary_or_scattered_are_shuffled_together(spark, user):
    placement = placement_of(frame_of(spark, user))
    homes = placement.spread_over(2).withColumn("home", F.spark_partition_id()).distinct()
    assert homes.groupBy("_key").count().agg(F.max("count")).first()[0] == 1


def test_rows_that_a_shuffle_has_yet_to_divide_are_not_trusted_to_stay(spark):
    assert not placement_of(frame_of(spark, "id").repartition("user_id")).stays_on(2)


@pytest.mark.parametrize("stray", [False, True])
def test_a_fit_in_place_finds_a_split_user_that_the_survey_missed(spark, monkeypatch, stray):
    monkeypatch.setattr("ssmil_spark.spark.overlap._KEYS_AT_ONCE", 7_000)
    frame = frame_of(spark, WITH_STRAY if stray else "id")
    assert placement_of(frame).stays_on(2)

    model = SSMClassifier(l1=1.0, numWorkers=2).fit(frame)

    ids = np.arange(ROWS)
    users = np.where(stray & (ids == STRAY), HOME, ids)
    ids = ids[np.argsort(users)]
    names, sizes = np.unique(users, return_counts=True)
    problem = Problem(np.column_stack([ids % 2 + ids % 3, ids % 5]), sizes, names % 2)
    assert sum(model.summary.users.values()) == len(names) and not model.summary.relaunches
    assert model.summary.objective == pytest.approx(problem.fit(l1=1).report.objective, rel=1e-9)


def test_labels_that_conflict_across_workers_are_refused(spark):
    frame = frame_of(spark, WITH_STRAY, label=f"cast(id >= {STRAY} as int)")
    with pytest.raises(InputError, match=f"user {HOME} has conflicting labels"):
        SSMClassifier(l1=1.0, numWorkers=2).fit(frame)
