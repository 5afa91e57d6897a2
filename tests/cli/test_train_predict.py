import json

import pandas as pd
import pytest

from ssmil_spark.cli.main import main


@pytest.fixture(scope="module")
def work(engine_name, tmp_path_factory):
    folder = tmp_path_factory.mktemp("train")
    assert main(["data", "posts", "--users", "400", "--output", f"{folder}/data"]) == 0
    given = ["--input", f"{folder}/data/posts.csv", "--labels", f"{folder}/data/labels.csv"]
    assert main(["train", *given, "--engine", engine_name, "--output", f"{folder}/model"]) == 0
    return folder


@pytest.fixture
def predict(ssmil, work, tmp_path):
    def run(*flags):
        output, summary = tmp_path / "users.csv", tmp_path / "summary.json"
        given = ["--model", work / "model", "--input", work / "data/posts.csv"]
        code, printed = ssmil("predict", *given, "--output", output, "--summary", summary, *flags)
        assert code == 0, printed
        return pd.read_csv(output, dtype={"user_id": str}), json.loads(summary.read_text())

    return run


def test_the_summary_counts_what_was_read_and_says_what_was_chosen(work):
    summary = json.loads((work / "model/summary.json").read_text())
    labels = pd.read_csv(work / "data/labels.csv")
    assert summary["users"]["positive"] == labels.label.sum()
    assert sum(summary["users"].values()) == 400
    assert summary["converged"] and "cross-validation" in summary["search"]["reason"]


def test_predict_lists_the_likeliest_first_and_flags_exactly_the_top(predict):
    users, summary = predict("--top", 7)
    assert users.probability.is_monotonic_decreasing and len(users) == 400
    assert users.prediction.tolist() == [1] * 7 + [0] * 393 and summary["flagged"] == 7


@pytest.mark.parametrize("ending", ["parquet", "xlsx"])
def test_other_formats_hold_the_same_ranking(predict, ssmil, work, tmp_path, ending):
    expected, output = predict("--top", 7)[0], tmp_path / f"users.{ending}"
    given = ["--model", work / "model", "--input", work / "data/posts.csv", "--top", 7]
    assert ssmil("predict", *given, "--output", output)[0] == 0
    found = pd.read_excel(output) if ending == "xlsx" else pd.read_parquet(output)
    assert list(found.columns) == list(expected.columns)
    for name in ("user_id", "prediction", "message_id"):
        assert found[name].tolist() == expected[name].tolist()


def test_a_minimum_recall_moves_the_threshold(predict):
    users, summary = predict("--min-recall", 0.99)
    assert summary["expected"]["recall"] >= 0.99
    assert (users.prediction == (users.probability >= summary["threshold"])).all()


def test_an_empty_window_gives_an_empty_result(predict):
    users, summary = predict("--since", "2100-01-01")
    assert users.empty and "keywords" in users.columns and summary["users"] == 0


def test_flags_beat_the_config_and_the_iteration_limit_is_said(ssmil, work, tmp_path):
    given = ["--input", work / "data/posts.csv", "--labels", work / "data/labels.csv"]
    flags = ["--config", "paper.toml", "--l1", 0.5, "--keywords", "symptoms.txt", "--max-iter", 2]
    code, printed = ssmil("train", *given, *flags, "--output", tmp_path / "m")
    settings = json.loads((tmp_path / "m/summary.json").read_text())["settings"]
    assert code == 0 and "did NOT converge: it reached the limit of 2 iterations" in printed
    assert (settings["l1"], settings["nu"]) == (0.5, 1.0)


def test_a_failed_run_keeps_the_old_model(ssmil, work, tmp_path):
    (tmp_path / "one.csv").write_text("user_id,text,label\na,flu shot,1\nb,flu shot,1\n")
    before = (work / "model/model.json").read_bytes()
    given = ["--input", tmp_path / "one.csv", "--output", work / "model"]
    assert "--overwrite" in ssmil("train", *given)[1]
    assert "would write into" in ssmil("train", *given, "--summary", work / "model/model.json")[1]
    assert "inside the input" in ssmil("train", "--input", tmp_path, "--output", tmp_path / "m")[1]
    code, printed = ssmil("train", *given, "--overwrite")
    assert code == 2 and printed.splitlines()[-1].startswith("error: all 2 labelled users are")
    assert (work / "model/model.json").read_bytes() == before
    assert sorted(path.name for path in work.iterdir()) == ["data", "model"]


def test_a_worker_s_complaint_reaches_the_user_as_one_line(ssmil, tmp_path):
    for name, last in (("good", [0.0, 1.0]), ("bad", [0.0])):
        rows = [("a", [1.0, 0.0], 1), ("b", last, 0)]
        pd.DataFrame(rows, columns=["user_id", "features", "label"]).to_parquet(
            tmp_path / f"{name}.parquet"
        )
    ssmil("train", "--input", tmp_path / "good.parquet", "--l1", 1, "--output", tmp_path / "m")
    given = ["--model", tmp_path / "m", "--input", tmp_path / "bad.parquet"]
    code, printed = ssmil("predict", *given, "--output", tmp_path / "users.csv")
    assert code == 2 and not (tmp_path / "users.csv").exists()
    assert printed.splitlines()[-1] == "error: user b has features of length 1, where 2 is expected"
    given = ["--input", tmp_path / "good.parquet", tmp_path / "bad.parquet", "--workers", 1]
    assert "error: user " in ssmil("train", *given, "--output", tmp_path / "other")[1]


def test_the_benchmark_compares_equal_objectives(spark, command, tmp_path):
    flags = ["--cases", "text", "dense", "one_pass", "--scale", 0.001, "--repeats", 1]
    code, printed = command("benchmark", *flags, "--summary", tmp_path / "s.json")
    assert code == 0, printed
    assert abs(json.loads((tmp_path / "s.json").read_text())["text"]["objective_gap"]) < 1e-4
