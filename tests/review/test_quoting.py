import pytest

from ssmil_spark.review.masking import without_phone_numbers
from ssmil_spark.review.quoting import GAP, QUOTED_CHARACTERS, quote
from ssmil_spark.text.grammar import grammar_of
from ssmil_spark.text.lists import parse_list
from ssmil_spark.text.mentions import TermList
from ssmil_spark.text.phones import mask

GRAMMAR = grammar_of(None)
SYMPTOMS, WATCH = (TermList(parse_list(own), GRAMMAR) for own in ("rash", "seizure\nblood clot"))


def pieces_of(text, *keywords):
    return quote(["a rash", text], [[], keywords], GRAMMAR.negation, SYMPTOMS, WATCH)[1].pieces


def marked(text, *keywords):
    pieces = pieces_of(text, *keywords)
    assert "".join(piece for piece, _ in pieces) == text
    return [piece for piece, kind in pieces if kind]


def test_listed_terms_are_marked_as_they_were_written():
    text = "Seizurs, rashes & a #BloodClot. No rash, but blood was clotting. No seizure"
    assert marked(text) == ["Seizurs", "rashes", "BloodClot", "blood was clotting", "seizure"]


def test_a_phone_number_goes_even_if_a_piece_of_it_is_marked():
    post = {"pieces": pieces_of("rash, ring 202 555 0143", "555"), "keywords": [("555", 1.0)]}
    assert without_phone_numbers(post) == {
        "pieces": [("rash", "symptom"), (", ring [phone]", "")],
        "keywords": [],
    }


def test_terms_are_marked_as_the_tokenizer_finds_them():
    assert marked("İİ Sore  ARM, sore. arm #Fever/feverish", "sore arm", "fever") == [
        "Sore  ARM",
        "Fever",
    ]
    assert marked("no Fever then, but FEVER now", "not_fever") == ["Fever"]
    assert marked("Can’t breathe🤒", "can't breathe") == ["Can’t breathe"]
    assert marked("", "fever") == []


@pytest.mark.parametrize("filler", ["so on ", "x", "a.", "1 ", "a@"])
def test_a_post_of_a_megabyte_is_cut_to_the_parts_around_its_terms(filler):
    padding = f"so {filler * (350_000 // len(filler))} so"
    text = mask(f"{padding} seizure {padding} fever {padding}") + " so" * 1000
    pieces = pieces_of(text, "fever")
    assert [piece for piece in pieces if piece[1] and piece != GAP] == [
        ("seizure", "watch"),
        ("fever", "keyword"),
    ]
    assert pieces[-1] == GAP
    assert sum(len(piece) for piece, _ in pieces) < 1.2 * QUOTED_CHARACTERS
