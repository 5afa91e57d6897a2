"""What an analyst would try first: TF-IDF of each user's joined text, and logistic regression."""

from itertools import pairwise

from scipy.special import expit
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from ssmil_spark.core.features import Matrix
from ssmil_spark.datasets.dataset import Dataset
from ssmil_spark.evaluation.comparison import Prediction


def tfidf_regression(train: Dataset, test: Dataset) -> Prediction:
    """On words and word pairs, or on keyword counts. Its evidence scores each message alone."""
    train = train.take(train.labelled)
    if test.texts is None:
        weighting, messages = TfidfTransformer(sublinear_tf=True), test.features
    else:
        weighting, messages = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), test.texts
    model = make_pipeline(weighting, LogisticRegression(alpha=0.1, max_iter=1000))
    scores = model.fit(_joined(train), train.labels).decision_function(_joined(test))
    return Prediction(scores, scores > 0, expit(scores), model.decision_function(messages))


def _joined(data: Dataset) -> Matrix:
    if data.texts is None:
        return data.summing() @ data.features
    return [" ".join(data.texts[start:end]) for start, end in pairwise(data.offsets)]
