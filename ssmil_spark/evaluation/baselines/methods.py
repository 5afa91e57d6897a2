"""The baselines by name."""

from dataclasses import replace
from functools import partial

from sklearn.feature_extraction.text import CountVectorizer

from ssmil_spark.datasets.dataset import Dataset
from ssmil_spark.evaluation.baselines import ENCODED_RIVAL, PAPER_BASELINES, RIVAL, TEXT_KEYWORDS
from ssmil_spark.evaluation.baselines.cce import CCE
from ssmil_spark.evaluation.baselines.encodings import MIFV, MIVLAD
from ssmil_spark.evaluation.baselines.migraph import MIGRAPH
from ssmil_spark.evaluation.baselines.tfidf import tfidf_regression
from ssmil_spark.evaluation.baselines.tuning import Baseline
from ssmil_spark.evaluation.baselines.wellsvm import WELLSVM
from ssmil_spark.evaluation.comparison import Method, Prediction

BASELINES = dict(zip(PAPER_BASELINES, (CCE, MIGRAPH, MIFV, MIVLAD, WELLSVM), strict=True))


def method_named(name: str, seed: int = 0, tune: bool = True) -> Method:
    if name in (RIVAL, ENCODED_RIVAL):
        return partial(tfidf_regression, with_encoder=name == ENCODED_RIVAL)
    return partial(_predict, BASELINES[name], seed, tune)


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
