"""Timelines that are shorter or longer than a model's own."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ssmil_spark import SSMClassifier, SSMModel


def dealt(sentences, users, fewest, most, rng):
    """A quarter of the users have one telling post."""
    sizes, positive = rng.integers(fewest, most + 1, users), np.arange(users) % 4 == 0
    telling = np.isin(np.arange(sizes.sum()), (np.cumsum(sizes) - sizes)[positive])
    plain, told = (sentences.text[sentences.label == kind].to_numpy(object) for kind in (0, 1))
    texts = np.where(telling, rng.choice(told, len(telling)), rng.choice(plain, len(telling)))
    columns = {"user_id": np.arange(users).repeat(sizes), "label": positive.repeat(sizes)}
    return pd.DataFrame(columns | {"text": texts})


@pytest.fixture(scope="module", params=["ade", "psytar"])
def sentences(request, real_data):
    """Those to train on, and others."""
    folder = real_data / request.param
    labels = pd.read_csv(folder / "message_labels.csv")
    both = pd.read_csv(folder / "messages.csv").dropna().merge(labels, on="message_id")
    held_out = both.user_id.factorize()[0] % 3 == 0
    return both[~held_out], both[held_out]


def test_a_week_of_posts_flags_few_users(sentences):
    rng = np.random.default_rng(0)
    model = SSMClassifier().fit(dealt(sentences[0], 1200, 20, 60, rng))
    quarter = dealt(sentences[1], 600, 20, 60, rng)
    week = quarter[rng.random(len(quarter)) < 1 / 13]
    assert model.predictUsers(week).prediction.mean() <= 0.07
    assert model.predictUsers(quarter).prediction.mean() > 0.1


def test_long_timelines_are_not_flagged_for_their_length(sentences):
    rng = np.random.default_rng(0)
    model = SSMClassifier().fit(dealt(sentences[0], 1200, 2, 11, rng))
    flagged = model.predictUsers(dealt(sentences[1], 600, 20, 60, rng)).prediction
    assert flagged.mean() <= 0.45
    assert flagged[::4].mean() > flagged[flagged.index % 4 > 0].mean() > 0


def of_lengths(*lengths, text="lovely weather"):
    return pd.DataFrame({"user_id": np.arange(len(lengths)).repeat(lengths), "text": text})


def test_the_size_term_stops_at_the_lengths_that_it_saw(ssmil, tmp_path):
    lengths = np.random.default_rng(0).integers(4, 13, 200)
    posts = of_lengths(*lengths).assign(label=(lengths < 8).repeat(lengths))
    posts.to_parquet(tmp_path / "posts.parquet")
    flags = "--l1", 1, "--size-term", "--output", tmp_path / "m"
    assert ssmil("train", "--input", tmp_path / "posts.parquet", *flags)[0] == 0
    scores = SSMModel.load(tmp_path / "m").predictUsers(of_lengths(1, 4, 12, 500)).score
    assert scores[1] > scores[2] + 5
    assert scores[0] == pytest.approx(scores[1] - np.log(4) / 10)
    assert scores[3] == pytest.approx(scores[2])


def test_so_does_that_of_a_format_1_model(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/model_format_1", old := tmp_path / "old")
    document = json.loads((old / "model.json").read_text())
    del document["sha256"]
    document["learned"]["pooling"] |= {"a": 0.5, "size_coefficient": -3.0}
    document["learned"]["summary"]["messages"] = 40 * 30
    content = json.dumps(document, sort_keys=True).encode() + (old / "terms.parquet").read_bytes()
    document["sha256"] = hashlib.sha256(content).hexdigest()
    (old / "model.json").write_text(json.dumps(document))

    model = SSMModel.load(old)
    alone = model.transform(of_lengths(1)).score[0]
    scores = model.predictUsers(of_lengths(1, 10, 30, 90, 900)).score - alone
    as_it_was = (1 / 0.5 - 3) * np.log([10, 30, 90])
    np.testing.assert_allclose(scores, [-3 * np.log(10), *as_it_was, as_it_was[-1]], atol=1e-8)
