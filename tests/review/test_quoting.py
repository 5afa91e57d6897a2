import pytest

from ssmil_spark.review.masking import mask, mask_keyword
from ssmil_spark.review.quoting import GAP, QUOTED_CHARACTERS, quote


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("cc @ann_b, ＠bo and u/cy-d.", "cc [handle], [handle] and [handle]."),
        ("@ann@social.example and @an\u200bn.bsky.social", "[handle] and [handle]"),
        ("see https://example.com/a?b=1 or WWW.example.de", "see [link] or [link]"),
        ("see...bit.ly/3x or ann.example.org", "see...[link] or [link]"),
        ("mail ann.o'b+x@mail.example.com!", "mail [e-mail]!"),
        ("+1 (202) 555-0143, 020 7946 0958, tel2025550143", "[phone], [phone], tel[phone]"),
    ],
)
def test_contact_details_are_masked(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize(
    "text", ["on 2024-10-07 and 10/07/2024", "101.5 102.3 all night", "75-150-225 mg", "sick.Tired"]
)
def test_what_a_reviewer_needs_stays(text):
    assert mask(text) == text


def test_a_keyword_keeps_no_piece_of_a_phone_number():
    words = ["call 0143", "202 555", "102 fever"]
    assert list(map(mask_keyword, words)) == ["call [number]", "[number]", "102 fever"]


def marked(text, *terms):
    (quoted,) = quote([text], [[(term, "keyword") for term in terms]])
    assert "".join(piece for piece, _ in quoted.pieces) == text
    return [piece for piece, kind in quoted.pieces if kind]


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
    pieces = quote(["a fever", text], [[], [("fever", "keyword"), ("seizure", "watch")]])[1].pieces
    assert [piece for piece in pieces if piece[1] and piece != GAP] == [
        ("seizure", "watch"),
        ("fever", "keyword"),
    ]
    assert pieces[-1] == GAP
    assert sum(len(piece) for piece, _ in pieces) < 1.2 * QUOTED_CHARACTERS
