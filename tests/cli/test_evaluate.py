import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from ssmil_spark.evaluation import cross_validation


@pytest.fixture
def posts(tmp_path):
    """40 labelled users and 10 others. A positive user's second message is the telling one."""
    rng = np.random.default_rng(0)
    rows = []
    for user in range(50):
        positive = user % 2
        for place in range(2 + positive + user % 3):
            telling = int(positive and place == 1)
            text = "fever chills" if telling else " ".join(rng.choice(["tea", "bus", "rain"], 2))
            label = positive if user < 40 else None
            rows.append((f"u{user}", f"m{len(rows)}", text, label, telling))
    table = pd.DataFrame(rows, columns=["user_id", "message_id", "text", "label", "telling"])
    table.drop(columns="telling").to_parquet(tmp_path / "posts.parquet")
    marks = table[["message_id", "telling"]].rename(columns={"telling": "label"})
    marks.to_csv(tmp_path / "marks.csv", index=False)
    return table


def test_fits_see_only_their_share_of_labels(ssmil, posts, tmp_path, monkeypatch):
    seen, train = [], cross_validation.train

    def spy(messages, *others):
        rows = pa.concat_tables(messages.map(pa.table)).to_pylist()
        seen.append({row["user_id"]: row["label"] for row in rows})
        return train(messages, *others)

    monkeypatch.setattr(cross_validation, "train", spy)
    code, said = ssmil(
        *("evaluate", "--input", tmp_path / "posts.parquet", "--output", tmp_path / "out"),
        *("--folds", 2, "--max-labels", 12, "--l1", 0.1, "--baselines", "TF-IDF", "wellsvm"),
        *("--message-labels", tmp_path / "marks.csv"),
    )
    assert code == 0, said
    users = posts.dropna().groupby("user_id")["label"]
    held_out = [sorted(users.groups.keys() - fold.keys()) for fold in seen]
    assert sorted(held_out[0] + held_out[1]) == sorted(users.groups)
    for fold in seen:
        assert len(fold) == 30
        assert sorted(label for label in fold.values() if label is not None) == [0] * 6 + [1] * 6

    metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())
    assert (metrics["auc"], metrics["accuracy"], metrics["evidence_hit_rate"]) == (1, 1, 1)
    assert metrics["evidence_users"] == 20
    others = metrics["baselines"]
    by_count = [roc_auc_score(users.max()[fold], users.size()[fold]) for fold in held_out]
    assert others["message count"]["auc"] == pytest.approx(np.mean(by_count))
    assert others["TF-IDF"]["evidence_hit_rate"] == 1 and others["WELLSVM"]["auc"] > 0.9
    assert "message count" in said and "95% interval" in said


def test_dense_features_with_repeats(ssmil, tmp_path):
    rng = np.random.default_rng(0)
    labels = np.arange(60) % 2
    features = rng.standard_normal((60, 2)) + labels[:, None]
    table = pd.DataFrame({"user_id": np.arange(60), "features": list(features), "label": labels})
    table.to_parquet(tmp_path / "bags.parquet")
    code, said = ssmil(
        *("evaluate", "--input", tmp_path / "bags.parquet", "--output", tmp_path / "out"),
        *("--folds", 2, "--repeats", 2, "--l1", 0.1, "--baselines", "tf-idf", "migraph"),
    )
    assert code == 0, said
    metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())
    assert len({fold["brier"] for fold in metrics["by_fold"]}) == 4
    best = roc_auc_score(labels, features.sum(axis=1))
    assert metrics["auc"] == pytest.approx(best, abs=0.06)
    assert metrics["baselines"]["miGraph"]["auc"] > 0.7
    assert "TF-IDF is left out" in said


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--folds", 1], "folds must be at least 2"), (["--folds", 25], "label 5 more")],
)
def test_impossible_folds_are_refused(ssmil, posts, tmp_path, flags, cause):
    paths = ("--input", tmp_path / "posts.parquet", "--output", tmp_path / "out")
    code, said = ssmil("evaluate", *paths, *flags)
    assert code == 2 and cause in said
    assert not (tmp_path / "out").exists()


def test_the_commands_load_without_the_optional_libraries():
    script = (
        "import sys; sys.modules.update(sklearn=None, matplotlib=None, pyspark=None);"
        "from ssmil_spark.cli import data, evaluate, reproduce, scaling"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
