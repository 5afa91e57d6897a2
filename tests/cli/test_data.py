import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat


def test_flu_users_get_distinct_ids(ssmil, spark, tmp_path):
    arrays = {
        "data": np.array([[1, 0], [0, 0], [0, 3]], np.uint8),
        "InstanceIndex": [[2], [1], [2]],
        "label": [[0], [1]],
        "unlabel": np.array([[2, 2]], np.uint8),
        "unlabelInstanceIndex": [[1]],
    }
    savemat(tmp_path / "data.mat", arrays)
    code, said = ssmil("data", "flu", "--input", tmp_path / "data.mat", "--output", tmp_path / "o")
    assert code == 0, said
    rows = spark.read.parquet(str(tmp_path / "o")).orderBy("message_id").collect()
    found = [(row.user_id, list(row.features.toArray()), row.label) for row in rows]
    assert found == [(1, [0, 0], 0), (2, [1, 0], 1), (2, [0, 3], 1), (3, [2, 2], None)]


def test_synthetic_bags_are_dense_vectors(ssmil, spark, tmp_path):
    code, said = ssmil("data", "synthetic", "--users", 30, "--output", tmp_path / "o")
    assert code == 0, said
    rows = spark.read.parquet(str(tmp_path / "o")).collect()
    assert f"{len(rows)} generated messages of 30 users" in said
    assert np.std([row.features.values for row in rows]) == pytest.approx(1, abs=0.05)


def test_posts_are_mostly_unlabelled(ssmil, tmp_path):
    assert ssmil("data", "posts", "--users", 200, "--output", tmp_path / "o")[0] == 0
    posts, labels = (pd.read_csv(tmp_path / "o" / name) for name in ("posts.csv", "labels.csv"))
    assert posts.user_id.nunique() == 200 and posts.message_id.is_unique
    assert set(labels.user_id) < set(posts.user_id) and len(labels) < 100
    assert set(labels.label) == {0, 1}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["flu"], "needs --input"),
        (["flu", "--input", __file__], "is not a MATLAB file"),
        (["posts", "--keywords", 5], "--keywords does not apply"),
        (["keywords", "--users", 0], "at least 1 user"),
        (["keywords", "--labelled-share", 20], "from 0 to 1"),
    ],
)
def test_bad_requests_name_the_cause_and_write_nothing(ssmil, tmp_path, words, cause):
    code, said = ssmil("data", *words, "--output", tmp_path / "o")
    assert code == 2 and cause in said
    assert not list(tmp_path.iterdir())
