from datetime import datetime

import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel

from ssmil_spark import InputError, KeywordVectorizer, SSMClassifier, SSMModel

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SICK = ["bad fever tonight", "sore arm and a fever", "such a sore arm @nurse"]
WELL = ["no fever tonight", "lovely weather @nurse", "no sore arm at all"]


@pytest.fixture(scope="module")
def posts(spark):
    rows = []
    for user in range(24):
        label = user % 2
        rows.append((f"u{user}", (SICK if label else WELL)[user % 3], label))
        rows.append((f"u{user}", f"got my flu shot rare{user}", label))
    rows += [("x", "quokka", None), ("y", "quokka", None)]
    return spark.createDataFrame(rows, "user_id string, text string, label int").localCheckpoint()


@pytest.fixture(scope="module")
def model(posts):
    return SSMClassifier(l1=0.0, l2=1.0, numWorkers=3).fit(posts)


def test_the_vocabulary_holds_shared_terms_and_no_handle(model):
    names = set(model.featureNames)
    assert {"fever", "not_fever", "sore arm", "quokka", "<user>"} <= names
    assert not [name for name in names if "nurse" in name or "rare" in name]


def test_evidence_names_the_top_message_and_what_raised_it(spark, model):
    day = datetime(2026, 10, 7, 12)
    rows = [
        ("sick", "1", "lovely weather", day),
        ("sick", "2", "FEVER, fever!", day),
        ("sick", "3", "no seizure", day),
        ("well", "4", "no fever", day),
        ("unknown", "5", "zzz " * 250_000, None),
        *(("tied", str(n), "sore arm", day.replace(hour=n % 3)) for n in range(10, 19)),
    ]
    frame = spark.createDataFrame(rows, ["user_id", "message_id", "text", "created_at"])
    users = {user.user_id: user for user in model.predictUsers(frame.repartition(3)).collect()}

    weight = model.coefficients[model.featureNames.index("fever")]
    assert users["sick"].text == "FEVER, fever!" and users["sick"].prediction == 1
    assert [tuple(found) for found in users["sick"].keywords] == [("fever", 2 * weight)]
    assert (users["sick"].watch_terms, users["sick"].watch_message_ids) == (["not_seizure"], ["3"])
    assert users["well"].prediction == 0 and users["well"].watch_terms == []
    assert users["unknown"].keywords == []
    assert users["unknown"].score == pytest.approx(model.intercept)
    assert users["tied"].message_id == "12"
    contributions = [found.contribution for found in users["tied"].keywords]
    assert len(contributions) == 3 and contributions == sorted(contributions, reverse=True)


def test_the_vectorizer_stage_gives_the_classifier_s_own_features(posts, model, tmp_path):
    stages = [KeywordVectorizer(), SSMClassifier(l1=0.0, l2=1.0)]
    Pipeline(stages=stages).fit(posts).save(str(tmp_path / "pipeline"))
    vectorizer, staged = PipelineModel.load(str(tmp_path / "pipeline")).stages
    assert vectorizer.vocabulary == staged.featureNames == model.featureNames
    np.testing.assert_allclose(staged.coefficients, model.coefficients, atol=1e-8)
    scored = staged.transform(vectorizer.transform(posts)).where("label = 1 and prediction = 1")
    assert scored.count() == 12


def test_a_keyword_list_is_the_whole_vocabulary(posts):
    model = SSMClassifier(l1=0.1, keywords=["Sore arm", "fever"]).fit(posts)
    assert model.featureNames == ["sore arm", "fever", "not_sore arm", "not_fever"]
    assert (model.coefficients.toArray() > 0).tolist() == [True, True, False, False]


def test_a_stray_byte_costs_no_post(spark, model):
    frame = spark.sql("select 'a' user_id, concat('fever ', cast(x'92' as string)) text")
    (user,) = model.predictUsers(frame).collect()
    assert user.text == "fever \ufffd" and user.keywords[0].keyword == "fever"


def test_a_message_past_the_limit_is_refused(spark):
    frame = spark.sql("select 'a' user_id, repeat('word ', 2200000) text, 1 label")
    with pytest.raises(InputError, match="user a has a message above the limit of 10 MB"):
        SSMClassifier(l1=1.0).fit(frame)


def test_the_encoder_carries_meaning_to_words_never_seen(spark, posts, tmp_path):
    SSMClassifier(l1=0.0, l2=0.1, encoder=ENCODER).fit(posts).save(str(tmp_path / "m"))
    model = SSMModel.load(str(tmp_path / "m"))
    rows = [("ill", "feverish with aching shoulder"), ("fine", "sunny skies today")]
    fine, ill = (
        model.predictUsers(spark.createDataFrame(rows, ["user_id", "text"]))
        .sort("user_id")
        .collect()
    )
    assert ill.keyword_score == fine.keyword_score == 0
    assert ill.encoder_score > fine.encoder_score
    assert ill.score == pytest.approx(ill.encoder_score + model.intercept)


def test_a_folder_without_an_encoder_is_refused(posts, tmp_path):
    with pytest.raises(InputError, match=r"needs tokenizer\.json"):
        SSMClassifier(encoder=str(tmp_path)).fit(posts)
