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
from ssmil_spark.text.grammar import grammar_of
from ssmil_spark.text.learning import BlockTerms
from ssmil_spark.text.lists import Entry, keywords_of, parse_list
from ssmil_spark.text.terms import positions_in
from ssmil_spark.text.vocabulary import Vocabulary
from ssmil_spark.text.words import tokenize

NEGATION = grammar_of(None).negation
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
    names = np.where(tokens.is_punctuation, None, tokens.words.to_pylist())[tokens.ids]
    marked = list(zip(names, NEGATION.denied(tokens), strict=True))
    return [
        " ".join("-" * int(no) + name for name, no in marked[start:end] if name)
        for start, end in pairwise(tokens.offsets)
    ]


def learned(texts, sizes):
    """The terms of users with so many texts each, and how many users count for each term."""
    tokens = tokenize(pa.array(texts))
    block = BlockTerms.of(tokens, NEGATION.denied(tokens), Runs(np.array(sizes)), True, in_memory)
    names = block.spellings.only(np.arange(len(block.users_by_term))).to_pylist()
    return block, dict(zip(names, block.users_by_term, strict=True))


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
        ("never had any real trouble", "never -had -any -real -trouble"),
        ("not_fever <user>", "not -fever user"),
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
    block, names = learned([*texts, "flu"], [len(texts) + 1])
    counts = Vocabulary(list(names), NEGATION).count(tokenize(pa.array([*texts, "flu"])))
    assert (counts != block.count(block.spellings.hashes)[0]).nnz == 0


def test_terms_are_counted_by_user_and_pairs_stay_within_a_clause():
    texts = ["sore arm sore arm", "sore arm. today", "no sore arm", "arm"]
    once = ["sore", "sore arm", "arm sore", "today", "no", "no sore", "not_sore", "not_sore arm"]
    assert learned(texts, [2, 1, 1])[1] == Counter([*once, "not_arm", "arm", "arm"])


def test_no_piece_of_a_phone_number_can_be_learned():
    text = "call 4155550134 or 415 555 0134 or 06.12.34.56.78 or ٠١٢٣٤٥ for 102 fever"
    counts = learned([text], [1])[1]
    with_digits = {name for name, users in counts.items() if users and any(map(str.isdigit, name))}
    assert with_digits == {"415", "or 415", "555", "102", "for 102", "102 fever"}


@seeded
@given(st.sets(st.integers(0, 2**64 - 1), min_size=1), st.lists(st.integers(0, 2**64 - 1)))
def test_hashes_are_found_as_a_dictionary_finds_them(known, others):
    places, wanted = {key: place for place, key in enumerate(known)}, [*others, *known]
    found = positions_in(np.array(list(known), np.uint64), np.array(wanted, np.uint64))
    assert found.tolist() == [places.get(key, -1) for key in wanted]


def test_keywords_match_whole_phrases_and_tell_negation_apart():
    listed = parse_list(
        "\ufeff# starter\r\n#Fever  # a hashtag\r\n\r\n[Arm]\r\n Sore  ARM \r\ncan’t lift it"
    )
    assert listed == [Entry("fever"), Entry("sore arm", "Arm"), Entry("can't lift it", "Arm")]
    vocabulary = Vocabulary.of_keywords(keywords_of(listed), NEGATION)
    text = "Sore arm, sore arm! No fever. Feverish? I can't lift it. Sore. Arm."
    assert counted(vocabulary, text) == {"sore arm": 2, "not_fever": 1, "can't lift it": 1}


@pytest.mark.parametrize("listing", ["# nothing", "fever, chills", "!!!", "except: hay fever"])
def test_a_keyword_list_that_cannot_match_is_refused(listing):
    with pytest.raises(InputError, match="one word or phrase a line"):
        parse_list(listing)


def test_keywords_given_in_python_are_lines_of_a_list():
    assert counted(Vocabulary.of_keywords(["fever|rash"], NEGATION), "a rash") == {"rash": 1}
    with pytest.raises(InputError, match="no keyword is left"):
        Vocabulary.of_keywords(["sore ... arm"], NEGATION)


def test_tfidf_matches_scikit_learn():
    counts = np.random.default_rng(0).poisson(0.4, (30, 8)).astype(float)
    idf = inverse_frequencies(np.count_nonzero(counts, axis=0), 30)
    found = weighted(sparse.csr_array(counts), "tfidf", idf).toarray()
    np.testing.assert_allclose(found, TfidfTransformer().fit_transform(np.log1p(counts)).toarray())
