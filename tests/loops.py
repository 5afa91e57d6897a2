"""Simulated review loops on labelled text: `python tests/loops.py FOLDER [LOOPS]`.

FOLDER has messages.csv and labels.csv. docs/accuracy.md has the method and the figures.
"""

import contextlib
import io
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from reviewing import marked, write_rows
from sklearn.metrics import average_precision_score

from ssmil_spark.cli.main import main

POSITIVE_SHARE, HELD_OUT, AUDITED = 0.1, 0.3, 100
ROUND = {"queue": 50, "teach": 50}


class Study:
    def __init__(self, data, folder, seed):
        self.folder, self.seed = folder, seed
        self.truth = (
            pd.read_csv(data / "labels.csv", dtype={"user_id": str}).set_index("user_id").label
        )
        users = self.truth.sample(frac=1, random_state=seed)
        self.held_out = users.groupby(users).sample(frac=HELD_OUT, random_state=seed)
        rest = users.drop(self.held_out.index)
        positives = round((rest == 0).sum() * POSITIVE_SHARE / (1 - POSITIVE_SHARE))
        self.pool = pd.concat([rest[rest == 0], rest[rest == 1][:positives]])
        posts = pd.read_csv(data / "messages.csv", dtype=str)
        for name, own in (("pool", self.pool), ("held_out", self.held_out)):
            posts[posts.user_id.isin(own.index)].to_csv(folder / f"{name}.csv", index=False)

    def run(self, command, *words, posts="pool", output):
        summary, printed = self.folder / "summary.json", io.StringIO()
        words = [command, "--input", self.folder / f"{posts}.csv", "--engine", "embedded", *words]
        words += ["--output", self.folder / output, "--overwrite", "--summary", summary]
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            assert main(list(map(str, words))) == 0, printed.getvalue()
        return json.loads(summary.read_text())

    def report(self, rows):
        flags = ["--show-ids", "--key-file", self.folder / "key"]
        if rows:
            reviewed = write_rows(self.folder / "verdicts.csv", rows)
            flags += ["--model", self.folder / "model", "--reviewed", reviewed]
        return self.run("report", *flags, output="page.html")

    def review(self, rows, **counts):
        self.report(rows)
        return rows + marked(self.folder / "page.html", self.truth.get, **counts)

    def train(self, rows):
        labels = write_rows(self.folder / "labels.csv", rows)
        return self.run("train", "--labels", labels, "--workers", 1, output="model")

    def predict(self, posts):
        summary = self.run(
            "predict", "--model", self.folder / "model", posts=posts, output="users.csv"
        )
        users = pd.read_csv(self.folder / "users.csv", dtype={"user_id": str}).set_index("user_id")
        return users.assign(label=self.truth), summary

    def on_held_out(self):
        """The AUPR, precision and recall, with the positive users weighted down to their share."""
        users, _ = self.predict("held_out")
        share = users.label.mean()
        weights = users.label.map(
            {1: POSITIVE_SHARE / share, 0: (1 - POSITIVE_SHARE) / (1 - share)}
        )
        aupr = average_precision_score(users.label, users.score, sample_weight=weights)
        return {"aupr": aupr} | figures(users, weights)


def figures(users, weights=1):
    true, flagged, positive = (
        (own * weights).sum()
        for own in (users.label * users.prediction, users.prediction, users.label)
    )
    return {
        "precision": true / flagged if flagged else None,
        "recall": true / positive if positive else None,
        "missed": positive - true,
    }


def compared(name, claimed, true, *kinds):
    """Whether each interval holds the true figure, its width, and the error, or None."""
    outcome = {}
    for kind in kinds:
        low, high = interval = (claimed or {}).get(f"{kind}_interval") or (None, None)
        known = None not in (*interval, true[kind])
        outcome[f"{name}: {kind} covered"] = float(low <= true[kind] <= high) if known else None
        outcome[f"{name}: {kind} width"] = high - low if known else None
        outcome[f"{name}: {kind} error"] = claimed[kind] - true[kind] if known else None
    return outcome


def claims_a_figure(study, rows):
    trained = study.train(rows).get("cross_validation", {})
    return float(bool(trained.get("precision") or study.predict("pool")[1]["expected"]))


def loop(data, seed):
    with TemporaryDirectory() as folder:
        study, outcome = Study(data, Path(folder), seed), {}
        drawn = study.pool.sample(2 * sum(ROUND.values()), random_state=seed)
        summary = study.train(drawn.reset_index().to_dict("records"))
        true = study.on_held_out()
        outcome["random: AUPR"] = true["aupr"]
        outcome |= compared("random", summary.get("cross_validation"), true, "precision", "recall")

        rows = study.review([], **ROUND)
        outcome["first round: claims a figure"] = claims_a_figure(study, rows)
        study.report(rows)
        from_queues = [row for row in rows if row["draw"] == "queue"]
        from_queues += marked(study.folder / "page.html", study.truth.get, queue=100)
        rows += marked(study.folder / "page.html", study.truth.get, **ROUND)
        bare = [{name: row[name] for name in ("user_id", "label")} for row in from_queues]
        outcome["queue alone: claims a figure"] = claims_a_figure(study, bare)
        outcome["page: claims a figure"] = claims_a_figure(study, rows)
        outcome["page: AUPR"] = study.on_held_out()["aupr"]
        outcome["page: gain in AUPR"] = outcome["page: AUPR"] - outcome["random: AUPR"]

        true = figures(study.predict("pool")[0].drop([row["user_id"] for row in rows]))
        rows = study.review(rows, audit=AUDITED)
        audit = study.report(rows)["audit"]
        outcome |= compared("audit", audit, true, "precision", "recall", "missed")

        summary, true = study.train(rows), study.on_held_out()
        outcome["retrained: AUPR"] = true["aupr"]
        return outcome | compared(
            "retrained", summary["cross_validation"], true, "precision", "recall"
        )


if __name__ == "__main__":
    seeds = range(int(sys.argv[2]) if len(sys.argv) > 2 else 20)
    outcomes = pd.DataFrame([loop(Path(sys.argv[1]), seed) for seed in seeds], dtype=float)
    print(outcomes.agg(["mean", "sem", "count"]).T.round(3).to_string())
