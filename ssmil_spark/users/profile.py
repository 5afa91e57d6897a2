"""What scored users look like, to be compared with those that a model was trained on."""

from dataclasses import dataclass

import numpy as np

from ssmil_spark.core.arrays import Ints, Runs, even_sample
from ssmil_spark.core.bags import LONGEST_COUNTED, MOST_COUNTED
from ssmil_spark.core.features import Matrix, nonzeros_by_column

_POSTS_OF_A_BLOCK = 5000


@dataclass(frozen=True)
class Profile:
    """Sums, so those of several blocks add up."""

    users: int
    length: int  # of their timelines, each cut to LONGEST_COUNTED
    posts: int  # of a sample
    holding: Ints  # how many of those hold each of some keywords

    @classmethod
    def of(cls, users: Runs, keywords: Matrix, columns: Ints) -> Profile:
        rows = np.flatnonzero(users.places < MOST_COUNTED)
        rows = rows[even_sample(len(rows), _POSTS_OF_A_BLOCK)]
        length = int(np.minimum(users.sizes, LONGEST_COUNTED).sum())
        return cls(len(users), length, len(rows), nonzeros_by_column(keywords[rows])[columns])
