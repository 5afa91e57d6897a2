"""The watch list of a page: posts with a serious term, and retellings of one story as one entry."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Ints, Mask
from ssmil_spark.review.ranking import Ranked, post_keys
from ssmil_spark.review.wording import as_lists, as_matrix, content_words
from ssmil_spark.text.attribution import OTHER
from ssmil_spark.text.mentions import TIERS
from ssmil_spark.users.blocks import KEY, column

# Shared words, as a share of the words in either post. News is retold freely. People's own reports
# are alike by nature, so only a long one that is nearly word for word is taken for a copy.
_RETOLD, _COPIED, _FEWEST_TO_COPY = 0.4, 0.8, 8
# A retelling that adds a comment still holds most of the shorter post.
_CONTAINED, _FEWEST_CONTAINED = 0.7, 5
_FEWEST_RETOLD = 4  # any two headlines may share "dies after Pfizer vaccine"
_ONE_EVENT = np.timedelta64(7, "D")  # later, an author's same words are a new event


def watched_posts(ranked: Ranked) -> pa.Table:
    """A row for each post with a watched term, and no text."""
    found = ranked.watch
    rows = np.flatnonzero(found.counts)
    posts = ranked.posts.take(rows)
    return pa.table(
        {
            **{name: posts[name] for name in ("user_id", KEY, "created_at")},
            "post_key": post_keys(posts),
            "tier": found.best_tiers[rows],
            "groups": as_lists(found.by_group()[rows]),
            "words": content_words(ranked, rows),
        }
    )


def stories(posts: pa.Table, top: int) -> list[dict[str, Any]]:
    """Own reports first. The earliest post of each story stands for all."""
    posts = posts.sort_by([(name, "ascending") for name in ("created_at", "user_id", "post_key")])
    likeness, waiting = _Likeness(posts), np.ones(len(posts), dtype=bool)
    newest_first = pc.sort_indices(posts, [("created_at", "descending"), ("post_key", "ascending")])
    told: list[dict[str, Any]] = []
    for post in _in_turns(likeness, newest_first.to_numpy().astype(int), waiting):
        waiting[story := likeness.story_of(post, waiting)] = False
        first = int(story[0])
        told.append(
            {name: posts[name][first].as_py() for name in ("user_id", "post_key")}
            | {"copies": len(story), "authors": len(np.unique(likeness.authors[story]))}
            | {"tier": TIERS[likeness.tiers[post]]}
        )
        if len(told) == top:
            break
    return told


class _Likeness:
    def __init__(self, posts: pa.Table) -> None:
        self.tiers, self.authors = posts["tier"].to_numpy(), posts[KEY].to_numpy()
        self._times = posts["created_at"].to_numpy()
        self.groups, self._words = (as_matrix(column(posts, name)) for name in ("groups", "words"))
        self._posts_by_word, self._sizes = self._words.T.tocsr(), np.diff(self._words.indptr)

    def story_of(self, post: int, waiting: Mask) -> Ints:
        """The waiting posts that tell what this one tells, earliest first."""
        alike = self._alike(post, waiting)
        # No term may be lost behind a post that lacks it.
        groups = self.groups[alike].toarray()
        first = alike[(groups >= self.groups[[post]].toarray()).all(axis=1).argmax()]
        if first != post:
            alike = np.union1d(alike, self._alike(first, waiting))
            groups = self.groups[alike].toarray()
        story = alike[(groups <= self.groups[[first]].toarray()).all(axis=1)]
        return np.append(first, story[story != first])

    def _alike(self, post: int, waiting: Mask) -> Ints:
        words = self._words.indices[slice(*self._words.indptr[post : post + 2])]
        shared = np.bincount(self._posts_by_word[words].indices, minlength=len(waiting))
        near = np.flatnonzero(shared >= min(_RETOLD * len(words), _FEWEST_CONTAINED))
        near = near[waiting[near] & (self.tiers[near] == self.tiers[post])]
        shared, sizes = shared[near], self._sizes[near]
        either, shorter = sizes + len(words) - shared, np.minimum(sizes, len(words))
        if self.tiers[post] == OTHER:
            contained = shared >= np.maximum(_CONTAINED * shorter, _FEWEST_CONTAINED)
            retold = shared >= np.maximum(_RETOLD * either, np.minimum(_FEWEST_RETOLD, either))
            alike = contained | retold
        else:
            apart = np.abs(self._times[near] - self._times[post]) > _ONE_EVENT
            by_author = self.authors[near] == self.authors[post]
            may_be_copy = np.where(by_author, ~apart, shared >= _FEWEST_TO_COPY)
            alike = may_be_copy & (shared >= _COPIED * either)
        return np.asarray(near[alike])


def _in_turns(likeness: _Likeness, newest_first: Ints, waiting: Mask) -> Iterator[int]:
    """In each tier the groups take turns, so that no common term crowds out a rare one."""
    for tier in range(len(TIERS)):
        posts = newest_first[likeness.tiers[newest_first] == tier]
        by_group = likeness.groups[posts].tocsc()
        queues = deque(
            iter(own) for own in np.split(posts[by_group.indices], by_group.indptr[1:-1])
        )
        while queues:
            queue = queues.popleft()
            if (post := next((post for post in queue if waiting[post]), None)) is not None:
                yield post
                queues.append(queue)
