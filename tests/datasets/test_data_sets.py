import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from ssmil_spark.datasets import generated, synthetic
from ssmil_spark.datasets.flu import read_flu
from ssmil_spark.datasets.planted import PlantedModel
from ssmil_spark.spark.engine import SparkEngine


def test_flu_has_the_published_counts(real_data):
    data = read_flu(real_data / "flu" / "data.mat")
    assert data.features.shape == (90_384, 234)
    assert (len(data.labelled), np.nansum(data.labels), len(data.unlabelled)) == (1572, 566, 1567)


def test_bayes_probability_follows_from_the_two_densities():
    data = synthetic.draw_bags(np.random.default_rng(0), 5000)
    probability = synthetic.bayes_probability(data)
    assert data.labels.mean() == pytest.approx(0.2, abs=0.02)
    assert probability.mean() == pytest.approx(data.labels.mean(), abs=0.01)
    bag = data.take(np.array([7])).features
    plain = 0.96 * stats.multivariate_normal(np.zeros(100)).pdf(bag)
    shifted = 0.04 * stats.multivariate_normal(np.full(100, 0.3)).pdf(bag)
    assert probability[7] == pytest.approx(1 - np.prod(plain / (plain + shifted)))


def test_planted_labels_are_learnable_but_noisy():
    data = PlantedModel(1, 200).draw_counts(np.random.default_rng(0), 20_000)
    model = LogisticRegression(max_iter=300).fit(data.features[:15_000], data.labels[:15_000])
    scores = model.decision_function(data.features[15_000:])
    assert 0.7 < roc_auc_score(data.labels[15_000:], scores) < 0.97


def test_planted_shape_follows_its_settings():
    model = PlantedModel(20, 5000, heavy_tail=True, labelled_share=0.5)
    data = model.draw_counts(np.random.default_rng(0), 5000)
    assert data.sizes.mean() == pytest.approx(20, rel=0.15)
    assert data.sizes.max() > 30 * np.median(data.sizes)
    assert data.features.sum(axis=1).mean() == pytest.approx(6, rel=0.02)
    assert len(data.labelled) == pytest.approx(2500, rel=0.06)
    assert np.nanmean(data.labels) == pytest.approx(0.3, abs=0.04)
    frequency = data.features.sum(axis=0)
    assert frequency[9] / frequency[99] == pytest.approx(10, rel=0.15)


def test_rows_do_not_depend_on_the_partitioning(spark, monkeypatch):
    def rows(tasks):
        monkeypatch.setattr(type(spark.sparkContext), "defaultParallelism", tasks)
        data = generated.keyword_bags(
            users=1200, messages_per_user=20, keywords=5, keywords_per_message=60
        )
        frame = SparkEngine(spark).generated(data.chunk, data.chunks, data.schema)
        assert frame.rdd.getNumPartitions() == tasks
        return frame.toArrow().sort_by("message_id")

    alone = rows(1)
    assert alone.equals(rows(2))
    assert alone["user_id"].to_pylist() == list(np.repeat(np.arange(1, 1201), 20))


def test_zipf_texts_have_distinct_words_of_the_asked_length():
    rows = generated.zipf_texts(users=200, messages_per_user=2, words=300).chunk(0).to_pylist()
    words = [word for row in rows for word in row["text"].split(" ")]
    assert len(words) / len(rows) == pytest.approx(15, rel=0.05)
    assert 280 < len(set(words)) <= 300
    assert {row["user_id"] for row in rows} == {str(user) for user in range(1, 201)}
