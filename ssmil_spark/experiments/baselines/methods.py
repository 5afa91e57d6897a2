"""The baselines by name, and the sizes of data that each can take."""

from dataclasses import replace
from functools import partial

from sklearn.feature_extraction.text import CountVectorizer

from ssmil_spark.errors import InputError
from ssmil_spark.experiments.baselines import PAPER_BASELINES, RIVAL
from ssmil_spark.experiments.baselines.cce import CCE
from ssmil_spark.experiments.baselines.encodings import MIFV, MIVLAD
from ssmil_spark.experiments.baselines.migraph import MIGRAPH
from ssmil_spark.experiments.baselines.tfidf import tfidf_regression
from ssmil_spark.experiments.baselines.tuning import Baseline
from ssmil_spark.experiments.baselines.wellsvm import WELLSVM
from ssmil_spark.experiments.comparison import Method, Prediction
from ssmil_spark.experiments.dataset import Dataset

BASELINES = dict(zip(PAPER_BASELINES, (CCE, MIGRAPH, MIFV, MIVLAD, WELLSVM), strict=True))
TEXT_KEYWORDS = 1000  # the five need dense rows, so of a text they see the most frequent words
# Each limit keeps a method within a few gigabytes and some minutes a fold.
_MAX_MESSAGES = 1_000_000
_MAX_CELLS = 50_000_000
_MAX_KERNEL_USERS = 12_000
_MAX_GRAPH_MESSAGES = 150_000


def method_named(name: str, seed: int = 0, tune: bool = True) -> Method:
    return tfidf_regression if name == RIVAL else partial(_predict, BASELINES[name], seed, tune)


def check_size(name: str, users: int, messages: int, width: int) -> None:
    """The counts are of the users that this method reads: WELLSVM alone reads unlabelled ones."""
    limits = [("messages", messages, _MAX_MESSAGES)]
    if name != RIVAL:
        limits.append(("messages × features", messages * width, _MAX_CELLS))
    if name in ("CCE", "miGraph", "WELLSVM"):
        limits.append(("users", users, _MAX_KERNEL_USERS))
    if name == "miGraph":
        limits.append(("messages", messages, _MAX_GRAPH_MESSAGES))
    for what, found, limit in limits:
        if found > limit:
            raise InputError(
                f"{name} runs on one machine and takes at most {limit:,} {what}, not {found:,}: "
                "evaluate on a sample of users, or name the other methods after --baselines"
            )


def _predict(
    baseline: Baseline, seed: int, tune: bool, train: Dataset, test: Dataset
) -> Prediction:
    if not baseline.uses_unlabelled:
        train = train.take(train.labelled)
    if train.texts is not None:
        words = CountVectorizer(max_features=TEXT_KEYWORDS, dtype=float)
        train = replace(train, features=words.fit_transform(train.texts))
        test = replace(test, features=words.transform(test.texts))
    scores, settings = baseline.score(train, test, seed, tune)
    return Prediction(scores, scores > 0, settings=settings)
