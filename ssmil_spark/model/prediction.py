"""From posts to a row per user, on any engine."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from ssmil_spark.engine.rows import UserRows
from ssmil_spark.errors import InputError
from ssmil_spark.model.ranking import RANKING, FlagDownTo, rank_users
from ssmil_spark.model.trained import TrainedModel
from ssmil_spark.progress import advance
from ssmil_spark.users.ordering import sorted_by
from ssmil_spark.users.profile import Profile
from ssmil_spark.users.scoring import NO_LISTS, Lists, Scorer


@dataclass(frozen=True)
class Prediction:
    users: UserRows
    counts: Counter[str]  # users, messages, flagged and, with a watch list, watched
    threshold: float
    likeliest: pa.Table  # the first few rows, in the order of RANKING
    profiles: list[Profile]


def scorer_for(posts: UserRows, model: TrainedModel) -> tuple[UserRows, Scorer]:
    for name in model.columns:
        if name not in posts.schema.names:
            raise InputError(f"the model reads {name}, which the input lacks: check `{name}_col`")
    scorer = model.scorer(posts.engine.share)
    return posts.finer() if scorer.embedder else posts, scorer


def predict(
    posts: UserRows,
    model: TrainedModel,
    lists: Lists,
    *,
    top: int | None = None,
    shown: int = 0,
) -> Prediction:
    """With `top`, exactly so many users are flagged, and ties are broken as RANKING breaks them."""
    lists = lists if "text" in posts.schema.names else NO_LISTS
    posts, scorer = scorer_for(posts, model)
    schema = scorer.user_schema(posts.schema, lists)
    advance("scoring messages")
    users, parts = posts.transform(partial(rank_users, scorer, lists, top or 0, shown), schema)
    posts.blocks.release()

    counts = Counter(
        dict.fromkeys(["users", "messages", "flagged", *["watched"] * bool(lists.watch)], 0)
    )
    for part in parts:
        counts.update(part.counts)
    if not parts:
        return Prediction(
            users, counts, model.threshold if top is None else 1.0, schema.empty_table(), []
        )
    likeliest = sorted_by(pa.concat_tables(part.likeliest for part in parts), RANKING)[:shown]
    prediction = Prediction(
        users, counts, model.threshold, likeliest, [part.profile for part in parts]
    )
    if top is None:
        return prediction
    leaders = sorted_by(pa.concat_tables(part.leaders for part in parts), RANKING)[:top]
    counts["flagged"], (last,) = len(leaders), leaders[-1:].to_pylist()
    flag = FlagDownTo(last["score"], last["user_id"])
    return replace(
        prediction,
        users=users.then(flag),
        threshold=last["probability"],
        likeliest=flag.apply(likeliest, Counter()),
    )
