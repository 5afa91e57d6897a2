"""The two engines on public data, and Spark on a file system that only Hadoop reaches."""

import gzip
import json
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import folder_of, lines, load, remote, rows

from ssmil_spark import SSMModel, read_messages
from ssmil_spark.engine.reading import ReadOptions, read_posts
from ssmil_spark.errors import InputError, SSMError
from ssmil_spark.io.zones import Zone
from ssmil_spark.spark.engine import SparkEngine


@pytest.mark.parametrize("data", ["psytar", "flu"])
def test_both_give_the_same_flags_and_probabilities(spark, command, real_data, tmp_path, data):
    posts, labels = real_data / "psytar/messages.csv", ["--labels", real_data / "psytar/labels.csv"]
    if data == "flu":
        posts, labels = tmp_path / "flu", []
        assert (
            command("data", "flu", "--input", real_data / "flu/data.mat", "--output", posts)[0] == 0
        )
    results = []
    for engine in ("embedded", "spark"):
        given, model = ["--input", posts, "--engine", engine], tmp_path / engine
        assert command("train", *given, *labels, "--output", model)[0] == 0
        assert command("predict", *given, "--model", model, "--output", f"{model}.csv")[0] == 0
        results.append(pd.read_csv(f"{model}.csv").set_index("user_id").sort_index())
    one, other = results
    assert one.prediction.equals(other.prediction) and 0 < one.prediction.mean() < 1
    np.testing.assert_allclose(one.probability, other.probability, rtol=0, atol=1e-6)


def test_remote_files_read_as_local_ones_though_spark_cuts_them(spark, tmp_path):
    posts = [{"user_id": f"u{n}", "text": f"day {n},\nstill sore 🤒"} for n in range(300)]
    sheet = "\ufeffuser_id,text\r\n" + "".join(f'{p["user_id"]},"{p["text"]}"\r\n' for p in posts)
    (tmp_path / "parts/user_id=007").mkdir(parents=True)
    pq.write_table(pa.table({"text": ["ow"]}), tmp_path / "parts/user_id=007/part-0.parquet")
    (texts := tmp_path / "texts").mkdir()
    files = {
        "a [1] 100%.csv": sheet,
        "b.csv.gz": gzip.compress(sheet.encode()),
        "c.jsonl": lines(*posts),
    }
    folder_of(texts, files | {"d.json": json.dumps(posts, indent=1)})
    pd.DataFrame(posts).to_excel(texts / "e.xlsx", index=False)
    pq.write_table(pa.Table.from_pylist(posts), texts / "f.parquet")

    spark.conf.set("spark.sql.files.maxPartitionBytes", "4000")
    try:
        found = load([remote(texts), remote(tmp_path / "parts")], SparkEngine(spark))
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")
    expected = [*[tuple(post.values()) for post in posts] * 6, ("007", "ow")]
    assert rows(found, "user_id", "text") == sorted(expected, key=str)


def test_a_remote_path_chooses_spark(spark, command, tmp_path):
    root = remote(tmp_path)
    assert command("data", "posts", "--users", 100, "--output", f"{root}/data")[0] == 0
    pd.read_csv(tmp_path / "data/labels.csv").to_parquet(tmp_path / "labels.parquet")
    posts, model = ["--input", f"{root}/data/p*.csv"], f"{root}/model"
    code, said = command(
        "train", *posts, "--labels", f"{root}/labels.parquet", "--l1", 0.1, "--output", model
    )
    assert code == 0, said
    for ending in ("csv", "parquet"):
        assert (
            command("predict", *posts, "--model", model, "--output", f"{root}/users.{ending}")[0]
            == 0
        )
    expected = SSMModel.load(model).predictUsers(read_messages(None, tmp_path / "data/posts.csv"))
    for found in (pd.read_csv(tmp_path / "users.csv"), pd.read_parquet(tmp_path / "users.parquet")):
        np.testing.assert_allclose(found.sort_values("user_id").score, expected.score)


def test_vectors_keep_their_names_from_spark_s_parquet_to_a_model(spark, ssmil, tmp_path):
    from pyspark.ml.feature import VectorAssembler

    users = spark.range(40).selectExpr("id user_id", "id % 2 label", "id % 2 fever", "id % 3 tea")
    vectors = VectorAssembler(inputCols=["fever", "tea"], outputCol="features").transform(users)
    vectors.write.parquet(str(tmp_path / "vectors"))
    assert (
        ssmil("train", "--input", tmp_path / "vectors", "--l1", 1, "--output", tmp_path / "m")[0]
        == 0
    )
    assert SSMModel.load(tmp_path / "m").featureNames == ["fever", "tea"]
    assert read_messages(spark, tmp_path / "vectors").where(
        "user_id = '5'"
    ).first().features.tolist() == [1, 2]


def test_a_glob_of_remote_parquet_keeps_dotted_names_and_zoneless_times(spark, tmp_path):
    for user in "ab":
        noon = pa.array([datetime(2024, 10, 7, 12)], pa.timestamp("ns"))
        table = pa.table({"author.id": [user], "text": ["ow"], "created_at": noon})
        pq.write_table(table, tmp_path / f"{user}.parquet")
    engine = SparkEngine(spark, Zone.named("America/New_York"))
    read = load(f"{remote(tmp_path)}/*.parquet", engine, user_col="author.id")
    assert rows(read, "user_id", "created_at") == [(user, "2024-10-07 16:00:00") for user in "ab"]


def test_a_remote_name_that_spark_would_skip_is_refused(spark, tmp_path):
    folder_of(tmp_path, dict.fromkeys(["a.csv", "_b.csv"], "user_id,text\na,ow\n"))
    with pytest.raises(InputError, match=r"rename .*_b\.csv"):
        load([remote(tmp_path / "a.csv"), remote(tmp_path / "_b.csv")], SparkEngine(spark))


def test_posts_that_cannot_be_read_again_after_a_lost_cache_are_an_error(spark, tmp_path):
    posts = read_posts(
        SparkEngine(spark), folder_of(tmp_path, {"a.csv": "user_id,text\na,ow\n"}), ReadOptions()
    )
    assert posts.map(len) == [1]
    posts.blocks.release()
    (tmp_path / "a.csv").unlink()
    with pytest.raises(SSMError, match=r"a\.csv"):
        posts.map(len)
