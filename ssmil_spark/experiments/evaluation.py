"""Cross-validation by user on DataFrames. Each fit, with its search, sees training labels only.

The driver holds one row per labelled user, and messages only where baselines are asked for.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ssmil_spark.errors import InputError
from ssmil_spark.experiments.baselines import RIVAL
from ssmil_spark.experiments.collected import MESSAGE_LABEL, PLACE, check_baselines, collect
from ssmil_spark.experiments.comparison import count_alone, hold_out
from ssmil_spark.experiments.metrics import HeldOut, evidence_hit_rate, summarize
from ssmil_spark.experiments.splits import stratified_sample
from ssmil_spark.io.checks import require_labels
from ssmil_spark.io.tables import parsed_once
from ssmil_spark.ml.classifier import SSMClassifier
from ssmil_spark.ml.folds import with_user_folds
from ssmil_spark.solver.arrays import Ints

log = logging.getLogger(__name__)

MESSAGE_COUNT = "message count"
# A labelled user has one of these letters for each split.
_ROLES, _TRAIN, _HIDDEN, _TEST = "_roles", "T", "U", "H"


@dataclass(frozen=True)
class Plan:
    folds: int = 5
    repeats: int = 1
    max_labels: int | None = None  # per training fold; the other training users are unlabelled
    baselines: Sequence[str] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        least = {"folds": 2, "repeats": 1, "max_labels": 2, "seed": 0}
        for name, bound in least.items():
            if (value := getattr(self, name)) is not None and value < bound:
                raise InputError(f"{name} must be at least {bound}, not {value}")


@dataclass(frozen=True)
class _Split:
    """Places in the table of labelled users."""

    train: Ints
    test: Ints


def cross_validate(
    messages: DataFrame,
    classifier: SSMClassifier,
    plan: Plan,
    message_labels: DataFrame | None = None,
) -> dict[str, Any]:
    """The content of metrics.json. The frames are as `read_messages` and its kin give them."""
    require_labels(messages)
    if message_labels is not None:
        message_labels = parsed_once(message_labels)  # every fold joins it
    messages = _with_message_labels(messages, message_labels)
    users = _labelled_users(messages, plan)
    labels, sizes = users["label"].to_numpy(), users["messages"].to_numpy()
    eligible = users["eligible"].to_numpy(bool)
    if message_labels is not None and not eligible.any():
        raise InputError(
            "the message labels cover no positive user in full who has both positive and negative "
            "messages, so there is no evidence to score: check their message ids"
        )
    splits = list(_splits(users, plan))
    cast = _with_roles(messages, users, splits)
    check_baselines(cast, plan.baselines)
    encoded = classifier.encode(cast).persist()
    try:
        log.info("preparing the folds")
        encoded.count()
        ours = []
        for number in range(len(splits)):
            log.info("fold %d of %d", number + 1, len(splits))
            ours.append(_fit_and_score(encoded, classifier, users, message_labels, number))
        others = {MESSAGE_COUNT: [count_alone(sizes, labels, s.train, s.test) for s in splits]}
        others |= _run_baselines(encoded, splits, plan)
    finally:
        encoded.unpersist()

    def described(folds: list[HeldOut]) -> dict[str, Any]:
        hit_rate = None if message_labels is None else evidence_hit_rate(folds, eligible)
        evidence = {} if hit_rate is None else {"evidence_hit_rate": hit_rate}
        return evidence | summarize(labels, sizes, folds)

    counts = {"labelled_users": len(users), "positive_users": int(labels.sum())}
    counts |= {} if message_labels is None else {"evidence_users": int(eligible.sum())}
    design = {name: getattr(plan, name) for name in ("folds", "repeats", "max_labels", "seed")}
    baselines = {name: described(folds) for name, folds in others.items()}
    return {**design, **counts, **described(ours), "baselines": baselines}


def _with_message_labels(messages: DataFrame, message_labels: DataFrame | None) -> DataFrame:
    if message_labels is None:
        return messages.withColumn(MESSAGE_LABEL, F.lit(None).cast("double"))
    if "message_id" not in messages.columns:
        raise InputError("message labels need the input's message ids: name them with --id-col")
    given = message_labels.select("message_id", F.col("label").alias(MESSAGE_LABEL))
    return messages.join(given, "message_id", "left")


def _labelled_users(messages: DataFrame, plan: Plan) -> pd.DataFrame:
    """One row each, by id: label, messages, eligible for the hit rate, and a fold per repeat."""
    marked, size = F.col(MESSAGE_LABEL), F.count(F.lit(1))
    mixed = (F.max(marked) > F.min(marked)) & (F.count(marked) == size) & (F.max("label") == 1)
    users = messages.groupBy("user_id").agg(
        F.max("label").alias("label"),
        (F.max("label") > F.min("label")).alias("conflict"),
        size.alias("messages"),
        F.coalesce(mixed, F.lit(False)).alias("eligible"),
    )
    labelled = users.where(F.col("label").isNotNull()).toArrow().sort_by("user_id")
    table = labelled.to_pandas()
    _check_labels(table, plan.folds)
    small = messages.sparkSession.createDataFrame(labelled.select(["user_id", "label"]))
    for repeat in range(plan.repeats):
        dealt = with_user_folds(small, plan.folds, plan.seed + repeat)
        table[f"fold{repeat}"] = dealt.toArrow().sort_by("user_id")["fold"].to_numpy()
    return table


def _check_labels(users: pd.DataFrame, folds: int) -> None:
    if users["conflict"].any():
        user = users["user_id"][users["conflict"]].iloc[0]
        raise InputError(f"user {user} has conflicting labels: give each user one")
    for label, kind in ((1, "positive"), (0, "negative")):
        if (found := int((users["label"] == label).sum())) < folds:
            raise InputError(
                f"{folds} folds need at least {folds} {kind} users, and there are {found}: "
                f"label {folds - found} more" + ", or pass fewer --folds" * (found >= 2)
            )


def _splits(users: pd.DataFrame, plan: Plan) -> Iterator[_Split]:
    rng = np.random.default_rng(plan.seed)
    for repeat in range(plan.repeats):
        for fold in range(plan.folds):
            held_out = users[f"fold{repeat}"] == fold
            visible = users["label"].mask(held_out).to_numpy()
            train = stratified_sample(visible, plan.max_labels or len(users), rng)
            yield _Split(train, np.flatnonzero(held_out))


def _with_roles(messages: DataFrame, users: pd.DataFrame, splits: Sequence[_Split]) -> DataFrame:
    """One join serves every split, so that a fold is a filter on the cached rows."""
    letters = np.full((len(users), len(splits)), _HIDDEN)
    for number, split in enumerate(splits):
        letters[split.train, number], letters[split.test, number] = _TRAIN, _TEST
    roles = letters.view(f"U{len(splits)}").ravel()
    table = pa.table({"user_id": users["user_id"], PLACE: np.arange(len(users)), _ROLES: roles})
    return messages.join(messages.sparkSession.createDataFrame(table), "user_id", "left")


def _fit_and_score(
    frame: DataFrame,
    classifier: SSMClassifier,
    users: pd.DataFrame,
    message_labels: DataFrame | None,
    number: int,
) -> HeldOut:
    role = F.substring(_ROLES, number + 1, 1)
    training = frame.where(~role.eqNullSafe(_TEST))
    model = classifier.fit(training.withColumn("label", F.when(role == _TRAIN, F.col("label"))))
    scored = model.predictUsers(frame.where(role == _TEST), watch=[])
    marked = _with_message_labels(scored, message_labels)
    said = marked.select("user_id", "probability", "prediction", MESSAGE_LABEL)
    table = said.toArrow().sort_by("user_id").to_pandas()
    settings = model.summary.settings | {"threshold": model.value("threshold")}
    return HeldOut(
        pd.Index(users["user_id"]).get_indexer(table["user_id"]),
        table["probability"].to_numpy(),
        table["prediction"].to_numpy() == 1,
        table["probability"].to_numpy(),
        table[MESSAGE_LABEL].to_numpy(),
        settings | {"converged": model.summary.converged},
    )


def _run_baselines(
    frame: DataFrame, splits: Sequence[_Split], plan: Plan
) -> dict[str, list[HeldOut]]:
    if not plan.baselines:
        return {}
    from ssmil_spark.experiments.baselines.methods import method_named  # needs scikit-learn

    data, message_labels = collect(frame, plan.baselines)
    results: dict[str, list[HeldOut]] = {}
    for name in plan.baselines:
        if name == RIVAL and data.texts is None and not data.holds_keywords:
            log.warning("%s is left out: it needs text or keyword counts", name)
            continue
        for number, split in enumerate(splits, 1):
            log.info("%s: fold %d of %d", name, number, len(splits))
            visible = data.keeping_labels(split.train)
            fold = hold_out(method_named(name, plan.seed), visible, split.test, message_labels)
            results.setdefault(name, []).append(fold)
    return results
