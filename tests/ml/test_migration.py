"""Stages that 0.1.0 saved, against what 0.1.0 made of posts that are now read differently."""

import json
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

from ssmil_spark import KeywordVectorizerModel, SSMModel

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASED = FIXTURES / "model_format_1"
EXPECTED = pd.read_json(FIXTURES / "format_1_negations.jsonl", lines=True, precise_float=True)
POSTS = EXPECTED[["user_id", "text"]]


def test_a_model_saved_again_has_every_weight_and_setting_and_its_summary(tmp_path):
    SSMModel.load(RELEASED).save(again := tmp_path / "again")
    then, now = (json.loads((own / "model.json").read_text()) for own in (RELEASED, again))
    assert (then["format_version"], now["format_version"]) == (1, 2)
    assert now["params"].items() >= then["params"].items()
    assert now["learned"]["pooling"].items() >= then["learned"].pop("pooling").items()
    assert now["learned"]["encoder"] == then["learned"].pop("encoder_fingerprint")
    assert now["learned"].items() >= then["learned"].items()
    assert pq.read_table(again / "terms.parquet") == pq.read_table(RELEASED / "terms.parquet")

    found = SSMModel.load(again).predictUsers(POSTS)
    assert found.probability.tolist() == pytest.approx(EXPECTED.probability.tolist(), abs=1e-9)


def test_its_weights_keep_the_negation_that_they_were_learned_under(ssmil, tmp_path):
    POSTS.to_csv(posts := tmp_path / "posts.csv", index=False)
    output = tmp_path / "users.parquet"
    assert ssmil("predict", "--model", RELEASED, "--input", posts, "--output", output)[0] == 0
    found = pd.read_parquet(output).sort_values("user_id")
    assert found.probability.tolist() == pytest.approx(EXPECTED.probability.tolist(), abs=1e-9)


def test_a_vectorizer_counts_as_it_did(spark):
    vectorizer = KeywordVectorizerModel.load(str(FIXTURES / "vectorizer_format_1"))
    rows = vectorizer.transform(spark.createDataFrame(POSTS)).orderBy("user_id").collect()
    assert [row.features.toArray().tolist() for row in rows] == EXPECTED.features.tolist()
