"""The encoder's files and configuration, the posts that it is spared, and example sentences."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pyarrow as pa
import pytest
import tokenizers
from reviewing import content_of
from sklearn.metrics import roc_auc_score

from ssmil_spark import InputError, SSMBagClassifier, SSMClassifier, SSMModel
from ssmil_spark.text.encoder import Encoder
from ssmil_spark.text.encoder_files import EncoderFiles, EncoderPin

NAME = "sentence-transformers/all-MiniLM-L6-v2"
TEXT = "My arm has been sore since the shot"
EXAMPLES = ["I have had a fever since my flu shot.", "The vaccine made me feel ill."]
SICK = ["running a temperature after the jab", "so nauseous since my injection", "arm is throbbing"]
WELL = ["the bus is late", "lovely weather today", "new phone arrived", "watching football"]


@pytest.fixture(scope="module")
def files():
    return EncoderFiles.find(NAME)


@pytest.fixture
def configured(files, tmp_path):
    """A folder with the tested weights, and these files of settings."""

    def make(settings):
        (folder := tmp_path / "encoder").mkdir(exist_ok=True)
        shutil.copyfile(files.model, folder / "model.onnx")
        shutil.copyfile(files.tokenizer, folder / "tokenizer.json")
        for name, content in settings.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(json.dumps(content))
        return str(folder)

    return make


@pytest.fixture
def encoded(monkeypatch):
    """Every text that is encoded in this process."""
    texts, encode = [], Encoder.encode

    def recording(self, given):
        texts.extend(given.to_pylist())
        return encode(self, given)

    monkeypatch.setattr(Encoder, "encode", recording)
    return texts


def vectors(files, *texts):
    return Encoder(files.model, files.tokenizer, files.recipe).encode(pa.array(texts))


def states(files, text):
    tokenizer = tokenizers.Tokenizer.from_file(str(files.tokenizer))
    tokenizer.padding = None
    ids = np.array([tokenizer.compile().encode_batch([text])[0].ids], dtype=np.int64)
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    return onnxruntime.InferenceSession(str(files.model)).run(None, inputs)[0][0]


def test_the_tested_encoder_is_quantized_pinned_and_configured_by_its_makers(files):
    assert files.model.name == "model_quantized.onnx" and len(files.pin.revision) == 40
    assert (files.recipe.pooling, files.recipe.max_tokens) == ("mean", 256)
    assert (
        vectors(files, TEXT, "Ten words are in this one, too.")[0] == vectors(files, TEXT)
    ).all()


def test_copies_with_new_links_or_more_marks_are_one_post():
    model = SSMClassifier(encoder=NAME).fit(people(100))
    copies = [f"I felt sick{'!' * n} https://t.co/a{n}x" for n in range(1, 30)]
    posts = pd.DataFrame({"user_id": [0] + [1] * 29, "text": copies[:1] + copies})
    once, often = model.predictUsers(posts).probability
    assert once == often


POOLING = "1_Pooling/config.json"
PROMPT = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}


@pytest.mark.parametrize(
    ("settings", "text", "pooled"),
    [
        ({}, TEXT, lambda s: s.mean(axis=0)),
        ({POOLING: {"pooling_mode": "cls"}}, TEXT, lambda s: s[0]),
        ({POOLING: {"pooling_mode_cls_token": True}}, TEXT, lambda s: s[0]),
        ({POOLING: {"pooling_mode": ["max"]}}, TEXT, lambda s: s.max(axis=0)),
        ({POOLING: {"pooling_mode": "lasttoken"}}, TEXT, lambda s: s[-1]),
        ({"config_sentence_transformers.json": PROMPT}, f"query: {TEXT}", lambda s: s.mean(axis=0)),
        ({"sentence_bert_config.json": {"max_seq_length": 4}}, "My arm", lambda s: s.mean(axis=0)),
        ({"tokenizer_config.json": {"model_max_length": 4}}, "My arm", lambda s: s.mean(axis=0)),
    ],
)
def test_the_configuration_is_followed(files, configured, settings, text, pooled):
    expected = pooled(states(files, text))
    (found,) = vectors(EncoderFiles.find(configured(settings)), TEXT)
    np.testing.assert_allclose(found, expected / np.linalg.norm(expected), atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({POOLING: {"pooling_mode": ["cls", "mean"]}}, "pools by cls and mean"),
        ({"modules.json": [{"type": "st.models.Dense", "path": "2_Dense"}]}, "a Dense module"),
        (
            {POOLING: {"include_prompt": False}, "config_sentence_transformers.json": PROMPT},
            "leaves its prompt out",
        ),
    ],
)
def test_one_that_cannot_be_followed_is_refused(configured, settings, cause):
    with pytest.raises(InputError, match=cause):
        EncoderFiles.find(configured(settings))


@pytest.mark.parametrize("changed", [POOLING, "tokenizer.json", "sentence_bert_config.json"])
def test_a_change_to_any_file_is_noticed(configured, changed):
    pin = EncoderFiles.find(folder := configured({})).pin
    assert EncoderFiles.find(folder, pin).pin == pin
    configured({changed: {"pooling_mode": "cls", "max_seq_length": 9}})
    with pytest.raises(InputError, match="not the encoder that this model was trained with"):
        EncoderFiles.find(folder, pin)


def test_a_format_1_model_keeps_the_exact_file_and_the_pooling_that_it_had(configured):
    folder = configured({POOLING: {"pooling_mode": "cls"}, "model_quantized.onnx": "another"})
    digest = hashlib.sha256(Path(folder, "model.onnx").read_bytes()).hexdigest()[:16]
    found = EncoderFiles.find(folder, EncoderPin(folder, None, digest, as_in_format_1=True))
    assert (found.model.name, found.recipe.pooling) == ("model.onnx", "mean")


def people(users):
    rows = [
        (f"u{n}", f"{text} {n}", int(n % 10 == 0))
        for n in range(users)
        for text in (SICK[n % 3] if n % 10 == 0 else WELL[n % 3], WELL[3])
    ]
    return pd.DataFrame(rows, columns=["user_id", "text", "label"])


def test_examples_give_a_first_model_and_queue_with_no_labels(ssmil, tmp_path):
    people(60).drop(columns="label").to_csv(posts := tmp_path / "posts.csv", index=False)
    (tmp_path / "examples.txt").write_text("\n\n".join(EXAMPLES))
    given = "--input", posts, "--examples", tmp_path / "examples.txt", "--encoder", NAME
    code, said = ssmil("train", *given, "--output", tmp_path / "m")
    assert code == 0 and "untested" in said and "converged" not in said
    flags = "--model", tmp_path / "m", "--input", posts, "--output", tmp_path / "u.csv"
    assert ssmil("predict", *flags)[0] == 0
    flagged = pd.read_csv(tmp_path / "u.csv").query("prediction == 1").user_id
    assert set(flagged) == {f"u{n}" for n in range(0, 60, 10)}

    code, said = ssmil("report", *given, "--aggregates-only", "--output", tmp_path / "r.html")
    assert code == 0 and "6 users are flagged" in said


def test_examples_work_in_scikit_learn_and_help_a_few_labels():
    bags = [[text] for text in [*SICK, *WELL] * 3]
    for labels in ([None] * 21, [1] + [None] * 20, [1, None, None, 0] + [None] * 17):
        fitted = SSMBagClassifier(encoder=NAME, examples=EXAMPLES).fit(bags, labels)
        probabilities = fitted.predict_proba(bags[:7])[:, 1]
        assert fitted.model_.summary.settings["examples"]
        assert probabilities[:3].min() > probabilities[3:].max()


@pytest.mark.parametrize(
    ("params", "cause"),
    [({}, "need an encoder"), ({"encoder": NAME, "l1": 1.0}, "takes no examples")],
)
def test_examples_are_refused_where_they_would_do_nothing(params, cause):
    with pytest.raises(InputError, match=cause):
        SSMClassifier(examples=EXAMPLES, **params).fit(people(20))


@pytest.mark.parametrize(("params", "most"), [({"l1": 1.0, "nu": 0.0}, 0), ({}, 60)])
def test_unused_unlabelled_users_are_not_encoded(encoded, monkeypatch, params, most):
    monkeypatch.setattr("ssmil_spark.model.loading._ENCODED_UNLABELLED_ROWS", 40)
    posts = people(340).assign(label=lambda own: own.label.where(own.index < 80))
    summary = SSMClassifier(encoder=NAME, **params).fit(posts).summary
    assert most / 3 <= len(set(encoded) & set(posts.text[80:])) <= most
    assert (summary.users["unlabelled"], summary.messages) == (300, 680)


@pytest.fixture(scope="module")
def reviews(real_data):
    folder = real_data / "psytar"
    posts = pd.read_csv(folder / "messages.csv").merge(pd.read_csv(folder / "labels.csv"))
    share = posts.user_id.factorize()[0] % 4
    return posts[share == 0], posts[share == 1]


def test_the_screen_spares_most_posts_and_keeps_the_ranking(spark, reviews, encoded, tmp_path):
    training, new = reviews
    SSMClassifier(encoder=NAME).fit(training).save(tmp_path / "m")
    model, labels = SSMModel.load(tmp_path / "m"), new.groupby("user_id").label.first()
    encoded.clear()
    users = model.predictUsers(new)
    assert 0 < len(encoded) < 0.25 * len(new) and set(encoded) <= set(new.text)
    parts = users.keyword_score + users.encoder_score + model.intercept
    np.testing.assert_allclose(parts, users.message_score, atol=1e-9)
    on_spark = model.predictUsers(spark.createDataFrame(new.fillna(""))).toPandas()
    np.testing.assert_allclose(on_spark.sort_values("user_id").score, users.score, atol=1e-8)

    encoded.clear()
    model.predictUsers(pd.DataFrame({"user_id": 1, "text": ["withdrawal", "qq xyzzy zz"]}))
    assert "qq xyzzy zz" in encoded
    object.__setattr__(model.trained.linear, "screen", None)
    every_post = model.predictUsers(new)
    assert roc_auc_score(labels, users.score) > roc_auc_score(labels, every_post.score) - 0.015


def test_a_week_s_count_does_not_depend_on_which_posts_were_spared(command, reviews, tmp_path):
    training, new = reviews
    SSMClassifier(encoder=NAME).fit(training).save(tmp_path / "m")
    new = new.assign(created_at=np.resize(["2024-10-07", "2024-10-14"], len(new)))
    new.to_csv(posts := tmp_path / "posts.csv")
    flags = ["--input", posts, "--model", tmp_path / "m", "--aggregates-only"]
    assert command("report", *flags, "--output", tmp_path / "page.html")[0] == 0
    model = SSMModel.load(tmp_path / "m")
    alone = [model.predictUsers(own).prediction.sum() for _, own in new.groupby("created_at")]
    assert [week[1] for week in content_of(tmp_path / "page.html")["overview"]["weeks"]] == alone


def test_evaluate_has_the_rival_with_the_encoder(ssmil, tmp_path):
    # No word of a held-out positive user is in any other post, so only an encoder can tell.
    sick = ["feverish", "nauseous", "vomiting", "migraine", "dizzy", "coughing", "shivering", "ill"]
    well = ["bicycle", "guitar", "sunset", "pancakes", "football", "library", "garden", "painting"]
    rows = [(word, f"today {word}", int(word in sick)) for word in sick + well]
    pd.DataFrame(rows, columns=["user_id", "text", "label"]).to_csv(tmp_path / "p.csv", index=False)
    flags = "--encoder", NAME, "--baselines", "tf-idf", "--folds", 2, "--output", tmp_path / "e"
    assert ssmil("evaluate", "--input", tmp_path / "p.csv", *flags)[0] == 0
    metrics = json.loads((tmp_path / "e/metrics.json").read_text())
    aucs = {name: own["auc"] for name, own in metrics["baselines"].items()}
    assert aucs["TF-IDF"] == 0.5 and min(aucs["TF-IDF+encoder"], metrics["auc"]) > 0.9
