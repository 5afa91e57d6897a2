"""What the starter lists find in sentences. All of them are model-written and model-labelled."""

import pickle

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ssmil_spark.errors import InputError
from ssmil_spark.presets import read_preset
from ssmil_spark.text.grammar import grammar_of
from ssmil_spark.text.lists import parse_list
from ssmil_spark.text.mentions import TIERS, TermList
from ssmil_spark.text.slips import NearWords
from ssmil_spark.text.words import tokenize


def term_list(text, grammar=None):
    return TermList(parse_list(text), grammar_of(grammar), whose=True)


WATCH, SYMPTOMS = (term_list(read_preset(name)) for name in ("watchlist.txt", "symptoms.txt"))


def mentions(texts, terms=WATCH):
    """For each text, its groups with the tier of each mention."""
    found = terms.find(tokenize(pa.array(texts, pa.string())))
    return [
        {(terms.groups[g], TIERS[tier]) for g, tier in zip(own.groups, own.tiers, strict=True)}
        for own in map(found.in_post, range(len(texts)))
    ]


def affirmed(text, terms=WATCH):
    return {group for group, tier in mentions([text], terms)[0] if tier != "negated"}


FALSE_NEGATIONS = [
    ("I cant stop fainting since Tuesday", "loss of consciousness"),
    ("she could not stop convulsing", "seizure"),
    ("I'd never had a blood clot before that booster", "clots and bleeding"),
    ("never felt chest tightness like that", "heart"),
    ("he never had seizures until the second dose", "seizure"),
    ("no lie ambulance within the hour", "emergency care"),
    ("not joking stroke the next day", "stroke"),
    ("no idea why I passed out", "loss of consciousness"),
    ("myocarditis has not been ruled out", "heart"),
    ("they want to rule out a stroke", "stroke"),
    ("they weren't able to rule out a stroke", "stroke"),
    ("didn't expect anaphylaxis", "anaphylaxis"),
    ("No fever. Seizure at noon", "seizure"),
    ("no fever but chest pain all night", "heart"),
    ("no appetite, chest pain and a cough", "heart"),
    ("not well #Myocarditis", "heart"),
    ("I can not breathe", "breathing"),
    ("I couldn't speak or breathe", "breathing"),
    ("they ruled out flu and diagnosed pericarditis", "heart"),
    ("tested negative for flu, chest pain and a cough", "heart"),
    ("they deny the stroke was caused by it", "stroke"),
    ("nobody cared and they didn't find the clot in time", "clots and bleeding"),
    ("at least the ambulance was free", "emergency care"),
    ("never had a seizure and had two this week", "seizure"),
    ("I never had seizures. Now I have them weekly", "seizure"),
]
AS_PEOPLE_WRITE = [
    ("two hours in the ER tonight", "emergency care"),
    ("waited all night at a&e", "emergency care"),
    ("was rushed straight to our small hospital", "emergency care"),
    ("hospitalised for a week", "emergency care"),
    ("felt my throat slowly closing", "throat and tongue swelling"),
    ("tongue and lips both swollen", "throat and tongue swelling"),
    ("a tightening of the throat", "throat and tongue swelling"),
    ("Grandpa had two strokes that week", "stroke"),
    ("our neighbour passed away on Friday", "death"),
    ("month three #GuillainBarreSyndrome", "Guillain-Barré syndrome"),
    ("still lopsided #bellspalsy", "paralysis"),
    ("#bloodclotsurvivor", "clots and bleeding"),
    ("it was a heartattack", "heart"),
    ("a stabbing pain in the centre of my chest", "heart"),
    ("they called it anaphylaxsis", "anaphylaxis"),
    ("told it is pericarditus", "heart"),
    ("had a siezure", "seizure"),
    ("I keep having suicidal thoughts", "self-harm"),
    ("he had a seizure the day after", "seizure"),
    ("she died a little after noon", "death"),
    ("Mum passed last week", "death"),
    ("the doctors in the ICU are worried", "emergency care"),
    ("spent Sunday in the E.R. alone", "emergency care"),
    ("collapsed on the sofa and could not be woken", "loss of consciousness"),
    ("my phone died and then my uncle died", "death"),
]
DENIALS = [
    "No fainting with this one",
    "she did not have a stroke",
    "I didn't end up in the hospital",
    "no cough, hives or trouble breathing",
    "never had a seizure from any vaccine",
    "an ultrasound ruled out thrombosis",
    "Embolism was ruled out.",
    "Denies chest pain, syncope and shortness of breath.",
    "The patient is free of chest pain.",
    "without any signs or symptoms of anaphylaxis",
    "he was never admitted to hospital",
    "they were able to rule out a stroke",
]
NO_EVENTS = [
    "booster done!!",
    "by a stroke of genius I booked early",
    "on the stroke of noon",
    "my laptop just died in the queue",
    "dead tired, dying for a coffee",
    "scared to death of needles",
    "I work in the ICU",
    "got my shot at the hospital",
    "an infection around the corner",
]


@pytest.mark.parametrize(("text", "group"), FALSE_NEGATIONS + AS_PEOPLE_WRITE)
def test_a_serious_event_is_affirmed(text, group):
    assert affirmed(text) == {group}


@pytest.mark.parametrize("text", DENIALS)
def test_a_denied_event_is_listed_as_denied(text):
    assert {tier for _, tier in mentions([text])[0]} == {"negated"}


@pytest.mark.parametrize("text", NO_EVENTS)
def test_a_figure_of_speech_is_no_event(text):
    assert mentions([text]) == [set()]


def test_the_symptom_list_has_lymph_nodes_and_taste():
    assert "lymph nodes" in affirmed("the lymphnodes under my arm are huge", SYMPTOMS)
    assert affirmed("lost my sense of taste", SYMPTOMS) == {"taste and smell"}
    assert affirmed("no headache, nausea or fever", SYMPTOMS) == set()


@pytest.mark.parametrize(
    ("text", "whose"),
    [
        ("I had a seizure after dinner", "own"),
        ("fainted in the car park", "own"),
        ("my wife drove me to the ER", "own"),
        ("I'm a 61 year old man and was hospitalized on day two", "own"),
        ("fainted in front of my students", "own"),
        ("my booster is causing chest pain", "own"),
        ("I have a rare blood clot", "own"),
        ("Hi everyone, diagnosed with myocarditis https://example.com/a", "own"),
        ("I was carrying my baby boy and passed out", "own"),
        ("fainted so my wife drove", "own"),
        ("chest pain again, should I tell someone", "own"),
        ("my friend is a teacher and had a stroke", "known"),
        ("my little sister had a seizure", "known"),
        ("my 4yo had a seizure", "known"),
        ("Mum got hers on Monday. She had a stroke.", "known"),
        ("I'm devastated, Dad died", "known"),
        ("Nurse suffers anaphylaxis after vaccine https://example.com/a", "other"),
        ("I heard that people get blood clots", "other"),
        ('"I could not breathe at all" is how it begins', "other"),
        ("RT @someone: I had a seizure", "other"),
        ("it can cause myocarditis", "other"),
    ],
)
def test_whose_event_it_is(text, whose):
    assert {tier for _, tier in mentions([text])[0]} == {whose}


SENTENCES = [text for text, _ in FALSE_NEGATIONS + AS_PEOPLE_WRITE] + DENIALS + NO_EVENTS
WORDS = sorted({word for text in SENTENCES for word in text.split()} | {"", '"', ".", "RT @a"})


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join), max_size=6))
def test_a_post_s_mentions_do_not_depend_on_its_neighbours(texts):
    assert mentions(texts) == [mentions([text])[0] for text in texts]


def test_a_list_works_after_the_trip_to_an_executor():
    assert mentions(SENTENCES, pickle.loads(pickle.dumps(WATCH))) == mentions(SENTENCES)


def test_the_syntax_of_a_list():
    terms = term_list(
        '"blood clot"\n[eyes]\nblurred|double vision\nlost ... sight\nexcept: lost sight of'
    )
    found = {
        "a blood clot": {"blood clot"},
        "blood clots, blood was clotting": set(),
        "double visions": {"eyes"},
        "lost nearly all of the remaining sight": {"eyes"},
        "lost my keys. What a sight": set(),
        "lost sight of him": set(),
    }
    assert {text: affirmed(text, terms) for text in found} == found


def test_a_term_is_not_denied_by_its_own_words():
    assert affirmed("pain free at last", term_list("pain free")) == {"pain free"}


def test_a_term_listed_both_ways_matches_loosely():
    assert affirmed("two seizures", term_list('seizure|\n"seizure"')) == {"seizure"}


def test_another_language_brings_its_own_words():
    french = "[negation of a thing]\nsans|aucune\n[or]\nni\n[endings]\n|s\n[my]\nma\n[people]\nmère"
    terms = term_list("convulsion", french)
    texts = ["sans fièvre ni convulsions", "no convulsion", "ma mère a des convulsions"]
    assert [tier for ((_, tier),) in mentions(texts, terms)] == ["negated", "own", "known"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# none", "is empty"),
        ("[negations]\nno", r"under \[negations\]"),
        ("[reach]\nfar", "1 to 9"),
    ],
)
def test_a_bad_grammar_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        grammar_of(text)


def one_slip_from(word, letters):
    cuts = [(word[:at], word[at:]) for at in range(1, len(word) + 1)]
    return {
        *(start + rest[1:] for start, rest in cuts),
        *(start + rest[1:2] + rest[:1] + rest[2:] for start, rest in cuts),
        *(start + new + rest[n:] for start, rest in cuts for new in letters for n in (0, 1)),
    } - {word}


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.text("abcé", min_size=7, max_size=9))
def test_slips_are_those_that_listing_every_edit_gives(word):
    near = one_slip_from(word, "abcé")
    far = {other for slip in sorted(near)[::9] for other in one_slip_from(slip, "ac")}
    words = sorted(other for other in near | far if len(other) >= 6 and other != word)
    found, _ = NearWords(pa.array([word])).find(pa.array(words))
    assert {words[place] for place in found} == near
