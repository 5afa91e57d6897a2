"""Everything that a page shows, as one JSON object."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ssmil_spark.engine.rows import UserRows
from ssmil_spark.errors import InputError
from ssmil_spark.model.prediction import scorer_for
from ssmil_spark.model.trained import TrainedModel
from ssmil_spark.progress import advance
from ssmil_spark.review.aggregates import overview
from ssmil_spark.review.cards import Cards
from ssmil_spark.review.lists import Lists
from ssmil_spark.review.model_card import model_card
from ssmil_spark.review.quoted_posts import utc_text
from ssmil_spark.review.ranking import Ranking
from ssmil_spark.review.survey import SKETCH_SIZE, Survey, describe, survey
from ssmil_spark.text.mentions import TermList
from ssmil_spark.text.phones import mask
from ssmil_spark.users.lookup import UserLookup


def page_content(
    posts: UserRows,
    model: TrainedModel | None,
    terms: tuple[TermList, TermList],
    cards: Cards | None,
    *,
    title: str,
    top: int,
    window: tuple[str | None, str | None],
) -> dict[str, Any]:
    """`posts` have the rule `Cover`. With no `cards`, the page has aggregates only."""
    if model is None and "text" not in posts.schema.names:
        raise InputError("the input has no text to look for symptoms in: give `model`")
    posts, scorer = scorer_for(posts, model) if model else (posts, None)
    ranking, masked = Ranking(scorer, *terms), cards is None or not cards.show_ids
    advance("scoring messages")
    surveys = posts.map(partial(survey, ranking, top if cards else None, posts.engine.zone))
    return {
        "title": mask(title) if masked else title,
        "made": utc_text(np.datetime64("now", "s")),
        "masked": masked,
        "window": window,
        "left_out": posts.ledger.left_out,
        # Notes quote paths and cells, which no pattern could be trusted to mask.
        "notes": [] if masked else posts.ledger.notes,
        "notes_withheld": len(posts.ledger.notes) if masked else 0,
        "model": model and model_card(model, masked),
        "overview": overview(own.counts for own in surveys),
        "review": cards and _review(posts, ranking, surveys, cards, title, top),
    }


def _review(
    posts: UserRows, ranking: Ranking, surveys: Sequence[Survey], cards: Cards, title: str, top: int
) -> dict[str, Any]:
    lists = Lists.of([own.candidates for own in surveys if own.candidates], top)
    listed = {*lists.queue, *lists.teach, *(hit["user_id"] for hit in lists.watch)}
    hits = [hit["post_key"] for hit in lists.watch]
    advance("quoting the listed users")
    theirs = posts.of_users(UserLookup(pa.table({"user_id": pa.array(listed, pa.string())})))
    blocks = theirs.map(partial(describe, ranking, hits, not cards.show_ids, posts.engine.zone))
    hashes = sorted(int(value) for own in surveys if own.sketch is not None for value in own.sketch)
    sketch = [cards.pseudonyms.digest(f"{value} {title}") for value in hashes[:SKETCH_SIZE]]
    return cards.of(lists, [user for users in blocks for user in users]) | {"sketch": sketch}
