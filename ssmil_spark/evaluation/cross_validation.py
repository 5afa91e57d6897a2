"""Cross-validation by user. Each fit, with its search, sees training labels only.

The driver holds one row per labelled user, and messages only where baselines are asked for.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Floats, Ints
from ssmil_spark.engine.reading import require_labels
from ssmil_spark.engine.rows import UserRows
from ssmil_spark.errors import InputError
from ssmil_spark.evaluation import roles
from ssmil_spark.evaluation.baselines import ENCODED_RIVAL, RIVAL
from ssmil_spark.evaluation.collected import check_baselines, collect
from ssmil_spark.evaluation.comparison import count_alone, hold_out
from ssmil_spark.evaluation.summary import HeldOut, evidence_hit_rate, summarize
from ssmil_spark.io.rules import Embed
from ssmil_spark.model.options import TrainingOptions
from ssmil_spark.model.training import content_of, embedder_for, train
from ssmil_spark.progress import advance
from ssmil_spark.selection.folds import stratified_folds, stratified_sample
from ssmil_spark.users.blocks import EMBEDDING, KEY, STANDS_FOR
from ssmil_spark.users.embedding import Embedder
from ssmil_spark.users.lookup import UserLookup

log = logging.getLogger(__name__)

MESSAGE_COUNT = "message count"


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
    posts: UserRows, options: TrainingOptions, plan: Plan, message_labels: pa.Table | None = None
) -> dict[str, Any]:
    """The content of metrics.json. `message_labels` has message_id and label."""
    require_labels(posts)
    if message_labels is not None and "message_id" not in posts.schema.names:
        raise InputError("message labels need the input's message ids: name them with `id_col`")
    advance("dealing the folds")
    marking = roles.MarkMessages(message_labels)
    tables, counted = zip(*posts.map(partial(roles.labelled_users, marking)), strict=True)
    users = pa.concat_tables(tables).sort_by("user_id")
    labels, sizes, eligible = (users[name].to_numpy() for name in ("label", "messages", "eligible"))
    _check_labels(labels, plan.folds)
    if message_labels is not None and not eligible.any():
        raise InputError(
            "the message labels cover no positive user in full who has both positive and negative "
            "messages, so there is no evidence to score: check their message ids"
        )
    check_baselines(posts, plan.baselines, users, tuple(np.sum(counted, axis=0).tolist()))

    splits, ours = list(_splits(users, plan)), []
    if embedder := embedder_for(posts, options):  # once for all folds
        advance("encoding messages")
        posts = posts.then(Embed(embedder, options.settings.weighs_unlabelled)).finer().stored()
    for number, split in enumerate(splits, 1):
        advance(f"fold {number} of {len(splits)}")
        ours.append(_fit_and_score(posts, options, embedder, users, split, marking))
    picked = sum(bool(fold.settings["labels_picked"]) for fold in ours) > len(ours) / 2
    if picked or STANDS_FOR in posts.schema.names:
        log.warning(
            "the labelled users are unlike the others, so these figures hold for them alone"
        )
    others = {MESSAGE_COUNT: [count_alone(sizes, labels, s.train, s.test) for s in splits]}
    others |= _run_baselines(posts, users, marking, splits, plan)

    def described(folds: list[HeldOut]) -> dict[str, Any]:
        hit_rate = None if message_labels is None else evidence_hit_rate(folds, eligible)
        evidence = {} if hit_rate is None else {"evidence_hit_rate": hit_rate}
        return evidence | summarize(labels, sizes, folds)

    counts = {"labelled_users": len(users), "positive_users": int(labels.sum())}
    counts |= {} if message_labels is None else {"evidence_users": int(eligible.sum())}
    design = {name: getattr(plan, name) for name in ("folds", "repeats", "max_labels", "seed")}
    baselines = {name: described(folds) for name, folds in others.items()}
    return {**design, **counts, **described(ours), "baselines": baselines}


def _check_labels(labels: Floats, folds: int) -> None:
    for label, kind in ((1, "positive"), (0, "negative")):
        if (found := int((labels == label).sum())) < folds:
            raise InputError(
                f"{folds} folds need at least {folds} {kind} users, and there are {found}: "
                f"label {folds - found} more" + ", or pass fewer --folds" * (found >= 2)
            )


def _splits(users: pa.Table, plan: Plan) -> Iterator[_Split]:
    rng, labels = np.random.default_rng(plan.seed), users["label"].to_numpy()
    for repeat in range(plan.repeats):
        folds = stratified_folds(labels, plan.folds, users[KEY].to_numpy(), plan.seed + repeat)
        for fold in range(plan.folds):
            visible = np.where(folds == fold, np.nan, labels)
            train = stratified_sample(visible, plan.max_labels or len(users), rng)
            yield _Split(train, np.flatnonzero(folds == fold))


def _fit_and_score(
    posts: UserRows,
    options: TrainingOptions,
    embedder: Embedder | None,
    users: pa.Table,
    split: _Split,
    marking: roles.MarkMessages,
) -> HeldOut:
    shown, hidden = (
        UserLookup(users.select(["user_id"]).take(own)) for own in (split.train, split.test)
    )
    model = train(
        posts.then(roles.TrainingFold(shown, hidden)), content_of(posts.schema), options, embedder
    )
    advance("scoring the held-out users")
    test = partial(roles.score_held_out, model.scorer(posts.engine.share), marking)
    said = pa.concat_tables(posts.of_users(hidden).map(test)).sort_by("user_id")
    outcome = {"threshold": model.threshold, "converged": model.summary.converged}
    outcome["labels_picked"] = model.checks.picked
    return HeldOut(
        pc.index_in(said["user_id"], users["user_id"]).to_numpy(),
        said["probability"].to_numpy(),
        said["prediction"].to_numpy() == 1,
        said["probability"].to_numpy(),
        said[roles.MESSAGE_LABEL].to_numpy(),
        model.summary.settings | outcome,
    )


def _run_baselines(
    posts: UserRows,
    users: pa.Table,
    marking: roles.MarkMessages,
    splits: Sequence[_Split],
    plan: Plan,
) -> dict[str, list[HeldOut]]:
    if not plan.baselines:
        return {}
    from ssmil_spark.evaluation.baselines.methods import method_named  # needs scikit-learn

    data, message_labels = collect(posts, plan.baselines, users, marking)
    results: dict[str, list[HeldOut]] = {}
    encoded = RIVAL in plan.baselines and EMBEDDING in posts.schema.names
    for name in (*plan.baselines, *[ENCODED_RIVAL] * encoded):
        if name in (RIVAL, ENCODED_RIVAL) and data.texts is None and not data.holds_keywords:
            log.warning("%s is left out: it needs text or keyword counts", name)
            continue
        for number, split in enumerate(splits, 1):
            advance(name, f"fold {number} of {len(splits)}", number - 1, len(splits))
            visible = data.keeping_labels(split.train)
            fold = hold_out(method_named(name, plan.seed), visible, split.test, message_labels)
            results.setdefault(name, []).append(fold)
    return results
