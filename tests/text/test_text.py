from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from ssmil_spark.core.arrays import Runs
from ssmil_spark.core.features import in_memory, inverse_frequencies, weighted
from ssmil_spark.errors import InputError
from ssmil_spark.text.learning import BlockTerms
from ssmil_spark.text.lists import parse_keywords
from ssmil_spark.text.vocabulary import Vocabulary
from ssmil_spark.text.words import tokenize

seeded = settings(derandomize=True, deadline=None, max_examples=80)
FRAGMENTS = [
    "no",
    " ",
    " ",
    "fever",
    "@",
    "bob",
    ".",
    "\n",
    "'",
    "#",
    "🤒",
    "É",
    "http://",
    "5",
    "_",
]
posts = st.one_of(st.text(max_size=30), st.lists(st.sampled_from(FRAGMENTS)).map("".join))


def words(*texts):
    """Each text's words, with a minus before the negated ones."""
    tokens = tokenize(pa.array(texts, pa.string()))
    names = tokens.words.take(tokens.ids).to_pylist()
    marked = ["-" * int(no) + name for name, no in zip(names, tokens.negated, strict=True)]
    return [" ".join(marked[start:end]) for start, end in pairwise(tokens.offsets)]


def counted(vocabulary, text):
    row = vocabulary.count(tokenize(pa.array([text])))
    return dict(zip(vocabulary.terms.take(row.indices).to_pylist(), row.data, strict=True))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sore ARM!!! #FluShot", "sore arm flushot"),
        ("thanks@nurse_1, @a.example.org /u/x_y", "thanks <user> <user> <user>"),
        ("＠hidden (see https://t.co/Ab1) a.b@mail.example", "<user> see <url> <email>"),
        ("ugh🤒🤒👍🏽 ❤️", "ugh 🤒 🤒 👍 ❤"),
        ("FIÈVRE Fie\u0300vre Лихорадка बुखार 头痛", "fièvre fièvre лихорадка बुखार 头 痛"),
        ("I’ll be ill, 38.5 'again'.", "i'll be ill 38.5 again"),
        ("a\tb\u00a0c\r\nd", "a b c d"),
        ("No fever, sore arm", "no -fever sore arm"),
        ("no fever\nsore arm", "no -fever sore arm"),
        ("didn’t get sick but tired", "didn't -get -sick but tired"),
        ("never had any real trouble", "never -had -any -real trouble"),
        ("not_fever <user>", "not -fever -user"),
        ("no problem - fever, don´t have one", "no -problem fever don't -have -one"),
        ("...", ""),
        (None, ""),
    ],
)
def test_words(text, expected):
    assert words(text) == [expected]


@seeded
@given(st.lists(posts, max_size=6))
def test_a_message_s_words_do_not_depend_on_its_neighbours(texts):
    assert words(*texts) == [words(text)[0] for text in texts]


@seeded
@given(posts, posts)
def test_a_handle_never_becomes_a_word(before, after):
    assert "qzqzqz" not in words(f"{before} @Qzqzqz_9 {after}")[0]


@seeded
@given(st.lists(posts, min_size=1, max_size=6))
def test_a_vocabulary_of_learned_names_counts_what_was_learned(texts):
    tokens = tokenize(pa.array([*texts, "flu"]))
    block = BlockTerms.of(tokens, Runs(np.array([len(texts) + 1])), True, in_memory)
    hashes = block.spellings.hashes
    vocabulary = Vocabulary(block.spellings.only(np.arange(len(hashes))))
    assert (vocabulary.count(tokens) != block.count(hashes)[0]).nnz == 0


def test_terms_are_counted_by_user_and_pairs_stay_within_a_clause():
    texts = ["sore arm sore arm", "sore arm. today", "no sore arm", "arm"]
    block = BlockTerms.of(tokenize(pa.array(texts)), Runs(np.array([2, 1, 1])), True, in_memory)
    names = block.spellings.only(np.arange(len(block.users_by_term))).to_pylist()
    once = ["sore", "sore arm", "arm sore", "today", "no", "no sore", "not_sore", "not_sore arm"]
    assert dict(zip(names, block.users_by_term, strict=True)) == Counter(
        [*once, "not_arm", "arm", "arm"]
    )


def test_keywords_match_whole_phrases_and_tell_negation_apart():
    groups = parse_keywords(
        "\ufeff# starter\r\n#Fever  # a hashtag\r\n\r\n[Arm]\r\n Sore  ARM \r\ncan’t lift it"
    )
    assert groups == {"fever": "", "sore arm": "Arm", "can't lift it": "Arm"}
    vocabulary = Vocabulary.of_keywords(list(groups))
    text = "Sore arm, sore arm! No fever. Feverish? I can't lift it. Sore. Arm."
    assert counted(vocabulary, text) == {"sore arm": 2, "not_fever": 1, "can't lift it": 1}


@pytest.mark.parametrize("listing", ["# nothing", "fever, chills", "!!!"])
def test_a_keyword_list_that_cannot_match_is_refused(listing):
    with pytest.raises(InputError, match="one word or phrase a line"):
        parse_keywords(listing)


def test_tfidf_matches_scikit_learn():
    counts = np.random.default_rng(0).poisson(0.4, (30, 8)).astype(float)
    idf = inverse_frequencies(np.count_nonzero(counts, axis=0), 30)
    found = weighted(sparse.csr_array(counts), "tfidf", idf).toarray()
    np.testing.assert_allclose(found, TfidfTransformer().fit_transform(np.log1p(counts)).toarray())


@seeded
@given(st.lists(posts, min_size=1, max_size=6))
def test_mentions_are_the_terms_that_a_full_count_finds(texts):
    vocabulary = Vocabulary.of_keywords(["fever", "no fever", "fever 5", "bob 🤒 fever", "é"])
    tokens = tokenize(pa.array([*texts, "bob🤒fever 5, no fever"]))
    found = vocabulary.mentions(tokens).toarray()
    assert (found == (vocabulary.count(tokens).toarray() > 0)).all() and found[-1].sum() == 5
