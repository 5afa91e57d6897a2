"""The starter lists against the symptoms that VAERS' coders gave each report."""

import re
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from ssmil_spark.presets import read_preset
from ssmil_spark.text.grammar import grammar_of
from ssmil_spark.text.lists import parse_list
from ssmil_spark.text.mentions import TermList
from ssmil_spark.text.words import tokenize

SERIOUS = {
    "death": "Died",
    "anaphylaxis": "Anaphylactoid reaction",
    "throat and tongue swelling": "Angioneurotic oedema|Laryngeal oedema|Laryngospasm|"
    "Tongue oedema",
    "Guillain-Barré syndrome": "Guillain-Barre syndrome",
    "seizure": "Convulsion|Febrile convulsion|Grand mal convulsion",
    "paralysis": "Facial palsy|Hemiplegia|Monoplegia|Paralysis|Paralysis flaccid|Paraplegia|"
    "Quadriplegia|Spastic paralysis",
    "stroke": "Cerebral haemorrhage|Cerebral infarction|Cerebral ischaemia|"
    "Cerebrovascular accident|Haemorrhage intracranial|Intracranial aneurysm|"
    "Subarachnoid haemorrhage",
    "brain and nerves": "Blindness|Brain oedema|Deafness|Encephalitis|Encephalopathy|Meningitis|"
    "Multiple sclerosis|Myelitis|Optic neuritis",
    "breathing": "Apnoea|Dyspnoea|Hypoventilation|Respiratory distress",
    "heart": "Arrhythmia|Atrial fibrillation|Cardiac arrest|Cardiac failure|Cardiomyopathy|"
    "Chest pain|Myocardial infarction|Myocarditis|Pericarditis|Ventricular fibrillation",
    "clots and bleeding": "Deep vein thrombosis|Embolism|Haemorrhage|Pulmonary embolism|"
    "Thrombocytopenia|Thrombocytopenic purpura|Thrombosis|Thrombotic thrombocytopenic purpura",
    "loss of consciousness": "Coma|Depressed level of consciousness|Stupor|Syncope",
    "self-harm": "Intentional overdose|Suicide attempt",
    "severe skin reaction": "Cellulitis|Epidermal necrosis|Erythema multiforme|"
    "Stevens-Johnson syndrome",
    "pregnancy loss": "Abortion|Stillbirth",
}
COMMON = {
    "fever": "Pyrexia",
    "headache": "Headache|Migraine",
    "nausea and stomach": "Abdominal pain|Anorexia|Diarrhoea|Nausea|Vomiting",
    "rash": "Dermatitis bullous|Pruritus|Rash|Rash maculo-papular|Urticaria",
    "dizziness": "Dizziness|Syncope|Vertigo",
    "lymph nodes": "Lymphadenopathy",
    "taste and smell": "Ageusia|Dysgeusia|Parosmia",
}
SAYS_FATAL = re.compile(r"\b(died|dies|death|dead|deceased|expired|fatal)\b", re.IGNORECASE)


@pytest.fixture(scope="module")
def reports(real_data):
    return pq.read_table(real_data / "vaers/reports.parquet")


def affirmed_by_group(reports, preset):
    terms = TermList(parse_list(read_preset(preset)), grammar_of(None))
    found = terms.find(tokenize(reports["text"].combine_chunks())).affirmed.by_group()
    return dict(zip(terms.groups, found.toarray().T, strict=True))


def table_rows(reports, preset, codes_by_group):
    found = affirmed_by_group(reports, preset)
    given = zip(reports["codes"].to_pylist(), reports["died"].to_pylist(), strict=True)
    codes = [{*own, *["Died"] * died} for own, died in given]
    for group, wanted in codes_by_group.items():
        coded = np.array([not own.isdisjoint(wanted.split("|")) for own in codes])
        hits = (coded & found[group]).sum()
        recall, precision = hits / coded.sum(), hits / found[group].sum()
        yield f"| {group} | {coded.sum():,} | {recall:.2f} | {precision:.2f} |"


def test_fatal_reports_that_say_so_are_found(reports):
    says = [bool(SAYS_FATAL.search(text or "")) for text in reports["text"].to_pylist()]
    fatal = reports["died"].to_numpy() & says
    assert fatal.sum() > 200
    assert affirmed_by_group(reports, "watchlist.txt")["death"][fatal].mean() > 0.85


@pytest.mark.parametrize(
    ("preset", "codes"), [("watchlist.txt", SERIOUS), ("symptoms.txt", COMMON)]
)
def test_the_manual_has_the_present_figures(reports, preset, codes):
    manual = (Path(__file__).parents[2] / "docs/lists.md").read_text()
    assert [row for row in table_rows(reports, preset, codes) if row not in manual] == []
