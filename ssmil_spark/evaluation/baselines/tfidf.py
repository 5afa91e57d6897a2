"""What an analyst would try first: TF-IDF of each user's joined text, and logistic regression."""

from itertools import pairwise

from scipy import sparse
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from ssmil_spark.core.features import Matrix
from ssmil_spark.datasets.dataset import Dataset
from ssmil_spark.evaluation.comparison import Prediction


def tfidf_regression(train: Dataset, test: Dataset, with_encoder: bool = False) -> Prediction:
    """On words and word pairs, or on keyword counts. Its evidence scores each message alone.

    `with_encoder`, each user's mean embedding stands beside them, scaled to length 1 as they are.
    """
    train = train.take(train.labelled)
    if test.texts is None:
        weighting, messages = TfidfTransformer(sublinear_tf=True), test.features
    else:
        weighting, messages = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), test.texts
    known, new = weighting.fit_transform(_joined(train)), weighting.transform(_joined(test))
    single = weighting.transform(messages)
    if with_encoder:
        known, new = (
            sparse.hstack([words, normalize(data.summing() @ data.embeddings)], format="csr")
            for words, data in ((known, train), (new, test))
        )
        single = sparse.hstack([single, test.embeddings], format="csr")
    model = LogisticRegression(alpha=0.1, max_iter=1000).fit(known, train.labels)
    scores = model.decision_function(new)
    return Prediction(scores, scores > 0, expit(scores), model.decision_function(single))


def _joined(data: Dataset) -> Matrix:
    if data.texts is None:
        return data.summing() @ data.features
    return [" ".join(data.texts[start:end]) for start, end in pairwise(data.offsets)]
