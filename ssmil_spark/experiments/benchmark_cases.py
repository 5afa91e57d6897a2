"""The contests of `ssmil benchmark`. Each makes its data, at `scale` times the standard size."""

import time
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from pyspark.ml import PipelineModel
from pyspark.ml.classification import LogisticRegression, LogisticRegressionModel
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.feature import CountVectorizer, RegexTokenizer
from pyspark.ml.functions import vector_to_array
from pyspark.ml.tuning import CrossValidator
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ssmil_spark.core.features import KEYWORDS
from ssmil_spark.core.losses import Loss
from ssmil_spark.datasets.generated import Generated, dense_rows, keyword_bags, zipf_texts
from ssmil_spark.datasets.planted import PlantedModel
from ssmil_spark.experiments.benchmark import Contest, Run
from ssmil_spark.io.locations import Location
from ssmil_spark.ml.classifier import SSMClassifier
from ssmil_spark.ml.fitted import SSMModel
from ssmil_spark.selection.validation import FOLDS
from ssmil_spark.solver.shard import Shard
from ssmil_spark.solver.sssm_requests import Evaluate
from ssmil_spark.spark.engine import SparkEngine

_L1 = 10.0
_KEYWORDS = 1000
_WIDE = 1_000_000
_DIMENSIONS = 200
_VOCABULARY = 100_000
_PASSES = 20


class Cases:
    def __init__(self, engine: SparkEngine, folder: Location, scale: float, seed: int) -> None:
        self._engine, self._spark = engine, engine.spark
        self._folder, self._scale, self._seed = folder, scale, seed

    def fit(self) -> Contest:
        rows = self._count(4_000_000)
        return _one_fit(f"{_KEYWORDS:,} keywords", rows, self._keywords("fit", rows, 1))

    def wide(self) -> Contest:
        rows = self._count(1_000_000)
        return _one_fit(f"{_WIDE:,} keywords", rows, self._keywords("wide", rows, 1, _WIDE))

    def dense(self) -> Contest:
        rows = self._count(300_000)
        data = dense_rows(users=rows, dimensions=_DIMENSIONS, seed=self._seed)
        return _one_fit(f"{_DIMENSIONS} dense columns", rows, self._stored("dense", data))

    def search(self) -> Contest:
        rows, grid = self._count(1_000_000), np.geomspace(1000, 1, 10).tolist()
        read = self._keywords("search", rows, 1)

        def ours() -> Run:
            return _our_run(SSMClassifier(l1Grid=grid, searchMessages=rows).fit(read()))

        def peer() -> Run:
            logistic = _logistic(rows)
            validator = CrossValidator(
                estimator=logistic,
                estimatorParamMaps=[{logistic.regParam: l1 / rows} for l1 in grid],
                evaluator=MulticlassClassificationEvaluator(metricName=cast(Any, "logLoss")),
                numFolds=FOLDS,
                parallelism=self._spark.sparkContext.defaultParallelism,
                seed=self._seed,
            )
            best: Any = validator.fit(read().select("features", "label")).bestModel
            return _peer_run(best, rows)

        return Contest(
            f"Choosing among {len(grid)} penalties by {FOLDS} folds: {rows:,} rows",
            "MLlib CrossValidator",
            ours,
            peer,
            lambda run: SSMClassifier(l1=run.details["l1"]).fit(read()).summary.objective,
            needs_warming=False,  # the peer's fifty fits warm it, and would take minutes more
        )

    def text(self) -> Contest:
        rows = self._count(1_000_000)
        read = self._texts("text", rows, 1)

        def peer() -> Run:
            last: Any = _fit_pipeline(read(), rows).stages[-1]
            return _peer_run(last, rows)

        return Contest(
            f"{rows:,} texts to a model",
            "MLlib RegexTokenizer, CountVectorizer, LogisticRegression",
            lambda: _our_run(_word_classifier().fit(read())),
            peer,
        )

    def scoring(self) -> Contest:
        users = self._count(100_000)
        read, training = self._texts("scoring", users, 10), self._texts("training", 2 * users, 1)
        model, pipeline = _word_classifier().fit(training()), _fit_pipeline(training(), 2 * users)

        def peer() -> Run:
            probability = vector_to_array(F.col("probability"))[1]
            return _drained(pipeline.transform(read()).groupBy("user_id").agg(F.max(probability)))

        return Contest(
            f"{10 * users:,} texts to scored users",
            "the MLlib pipeline's transform and a group-by max",
            lambda: _drained(model.predictUsers(read())),
            peer,
        )

    def one_pass(self) -> Contest:
        users, rng = self._count(20_000), np.random.default_rng(self._seed)
        planted = PlantedModel(100, _KEYWORDS, 6, seed=self._seed)
        # Blocks of about the size that a worker makes.
        parts = [planted.draw_counts(rng, min(1500, users - n)) for n in range(0, users, 1500)]
        shard = Shard([part.as_bags() for part in parts], {KEYWORDS: _KEYWORDS})
        theta = rng.normal(size=_KEYWORDS + 1)

        def bare() -> None:
            for part in parts:
                part.features.T @ (part.features @ theta[:-1])

        return Contest(
            f"One sSSM pass: {users:,} users of 100 messages",
            "SciPy's X @ w and X.T @ r",
            lambda: _repeated(lambda: Evaluate(Loss(10.0, 10.0), theta).answer(shard)),
            lambda: _repeated(bare),
        )

    def workers(self) -> Contest:
        users = self._count(60_000)
        read = self._keywords("workers", users, 100)

        def solve(workers: int) -> Run:
            model = SSMClassifier(l1=_L1, numWorkers=workers).fit(read())
            run, seconds = _our_run(model), model.summary.seconds
            solving = seconds["total"] - seconds["load"]
            return Run(run.objective, solving, run.details)

        work = f"Solving on 2 workers: {users:,} users of 100 messages"
        return Contest(work, "1 worker", lambda: solve(2), lambda: solve(1))

    def _count(self, standard: int) -> int:
        return max(round(standard * self._scale), 100)

    def _keywords(
        self, name: str, users: int, messages: int, width: int = _KEYWORDS
    ) -> Callable[[], DataFrame]:
        shape: dict[str, Any] = {"users": users, "messages_per_user": messages, "seed": self._seed}
        return self._stored(name, keyword_bags(keywords=width, **shape))

    def _texts(self, name: str, users: int, messages: int) -> Callable[[], DataFrame]:
        shape: dict[str, Any] = {"users": users, "messages_per_user": messages, "seed": self._seed}
        return self._stored(name, zipf_texts(**shape))

    def _stored(self, name: str, data: Generated) -> Callable[[], DataFrame]:
        """Every timed run starts from Parquet."""
        data.write(self._engine, path := self._folder / f"{name}.parquet")
        return lambda: self._spark.read.parquet(path.uri)


def _one_fit(columns: str, rows: int, read: Callable[[], DataFrame]) -> Contest:
    return Contest(
        f"One fit: {rows:,} rows, {columns}",
        "MLlib LogisticRegression",
        lambda: _our_run(SSMClassifier(l1=_L1).fit(read())),
        lambda: _peer_run(_logistic(rows).fit(read()), rows),
    )


def _logistic(rows: int) -> LogisticRegression:
    """MLlib minimises a mean, so its penalty is ours over the number of rows."""
    return LogisticRegression(regParam=_L1 / rows, elasticNetParam=1.0, standardization=False)


def _word_classifier() -> SSMClassifier:
    return SSMClassifier(l1=_L1, wordPairs=False, minUsers=2, vocabSize=_VOCABULARY)


def _fit_pipeline(texts: DataFrame, rows: int) -> PipelineModel:
    tokenizer = RegexTokenizer(inputCol="text", outputCol="words")
    words = tokenizer.transform(texts)
    counter = CountVectorizer(
        inputCol="words", outputCol="features", minDF=2, vocabSize=_VOCABULARY
    ).fit(words)
    # LogisticRegression reads its input twice; the cache spares it a second tokenizing.
    counts = counter.transform(words).select("features", "label").cache()
    logistic = _logistic(rows).fit(counts)
    counts.unpersist()
    return PipelineModel([tokenizer, counter, logistic])


def _our_run(model: SSMModel) -> Run:
    summary = model.summary
    passes = summary.passes + summary.search["passes"]
    details = {"l1": summary.settings["l1"], "passes": passes, "split_seconds": summary.seconds}
    return Run(summary.objective, details=details)


def _peer_run(model: LogisticRegressionModel, rows: int) -> Run:
    details = {"l1": model.getRegParam() * rows, "iterations": model.summary.totalIterations}
    return Run(model.summary.objectiveHistory[-1] * rows, details=details)


def _drained(frame: DataFrame) -> Run:
    frame.write.format("noop").mode("overwrite").save()
    return Run()


def _repeated(work: Callable[[], object]) -> Run:
    started = time.perf_counter()
    for _ in range(_PASSES):
        work()
    return Run(seconds=(time.perf_counter() - started) / _PASSES)
