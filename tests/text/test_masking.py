import pyarrow as pa
import pytest

from ssmil_spark.text.phones import mask, mask_keyword
from ssmil_spark.text.words import tokenize

ADDRESSES = [
    ("cc @ann_b, ＠bo and u/cy-d.", "cc [handle], [handle] and [handle]."),
    ("@ann@social.example and @an\u200bn.bsky.social", "[handle] and [handle]"),
    (r"per u/some\_one\_42 and @night\_shift, rest", "per [handle] and [handle], rest"),
    ("posts under /user/some_one9 help", "posts under [handle] help"),
    ("the id did:plc:abc234def567ghi234jkl567 is mine", "the id [handle] is mine"),
    ("my IG is some_one for more", "my IG is [handle] for more"),
    ("thanks/u/some--one and u/-other-one", "thanks[handle] and [handle]"),
    ("on Someone.Bsky.Social or FB.ME/someone", "on [link] or [link]"),
    ("try 某人@example.com or someone@пример.рф", "try [e-mail] or [e-mail]"),
    ("try some.one at example.edu later", "try [e-mail] later"),
    ("add someone#1234 there", "add [handle] there"),
    ("see https://example.com/a?b=1 or WWW.example.de", "see [link] or [link]"),
    ("see...bit.ly/3x or ann.example.org", "see...[link] or [link]"),
    ("all on instagram.com/someone42 and someone.care/diary", "all on [link] and [link]"),
    ("follow someone77.bsky.social instead", "follow [link] instead"),
    ("mail ann.o'b+x@mail.example.com!", "mail [e-mail]!"),
    (r"try some\_one@example.com or zoé.muñoz@example.org", "try [e-mail] or [e-mail]"),
    ("try some.one12 @ example.com later", "try [e-mail] later"),
    ("try some.one [at] example [dot] org later", "try [e-mail] later"),
    ("try someone ( at ) example ( dot ) org later", "try [e-mail] later"),
    ("try someone at example dot com later", "try [e-mail] later"),
    ("try someone at gmail.com later", "try [e-mail] later"),
]
PHONES = [
    ("+1 (202) 555-0143, 020 7946 0958, tel2025550143", "[phone], [phone], tel[phone]"),
    ("on 202-555-0178 ML will answer", "on [phone] ML will answer"),
    ("on 2025550178 or 555-0178", "on [phone] or [phone]"),
    ("au 06 39 98 12 34 ou +33639981234", "au [phone] ou [phone]"),
    (
        "in the lot. 555-0178 or parking lot 202-555-0178",
        "in the lot. [phone] or parking lot [phone]",
    ),
    ("since 10/07/2024 202.555.0178", "since 10/07/2024 [phone]"),
]


@pytest.mark.parametrize(("text", "masked"), ADDRESSES + PHONES)
def test_contact_details_are_masked(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize(("text", "masked"), ADDRESSES)
def test_the_tokenizer_hides_what_the_page_hides(text, masked):
    def words(text):
        tokens = tokenize(pa.array([text]))
        return tokens.words.take(tokens.ids).to_pylist()

    stand_ins = masked.replace("[handle]", "@ab").replace("[link]", " www.a.b ")
    assert words(text) == words(stand_ins.replace("[e-mail]", "a@b.cd"))


@pytest.mark.parametrize(
    "text",
    [
        "Flu season 2025-2026",
        "on 2024-10-07 and 10/07/2024",
        "jabbed 11/02/25 9am, ill @2pm",
        "101.5 102.3 all night",
        "temps of 100 103 104 since",
        "pressure 170/105 130 bpm",
        "75-150-225 mg",
        "Lot #5823107, batch no. 012345678",
        "sick.Tired",
        "then a fit.Mum/dad saw it",
        "fainted at the clinic at 9 on the dot",
        "ALT 80 U/L",
        "fever @102F, pulse @150bpm",
        "troponin 0.012 0.045 0.120",
        "sore at red dot in the arm",
        "fainted at 3, NDC 49281-421-50",
    ],
)
def test_what_a_reviewer_needs_stays(text):
    assert mask(text) == text


def test_a_keyword_keeps_no_piece_of_a_phone_number():
    words = ["call 0143", "202 555", "102 fever"]
    assert list(map(mask_keyword, words)) == ["call [number]", "[number]", "102 fever"]
