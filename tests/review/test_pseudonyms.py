import stat

import pytest

from ssmil_spark import read_labels
from ssmil_spark.errors import InputError
from ssmil_spark.io.pseudonyms import Pseudonyms, key_path


def test_only_the_key_turns_a_pseudonym_back(tmp_path):
    path = tmp_path / "new" / "a.key"
    ids = ["007", "7", "@zoë", "1843000000000000001"]
    hidden = list(map(Pseudonyms.load_or_create(path).hide, ids))
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert len(set(hidden)) == 4
    assert len(set(map(len, hidden))) == 1
    assert list(map(Pseudonyms.load_or_create(path).reveal, hidden)) == ids
    assert Pseudonyms.load(path).reveal(hidden[0][:-3]) is None
    assert Pseudonyms.load_or_create(tmp_path / "b.key").reveal(hidden[0]) is None


def test_a_file_that_is_no_key_is_refused_and_kept(tmp_path):
    (path := tmp_path / "notes.txt").write_text("my notes")
    with pytest.raises(InputError, match="not a pseudonym key"):
        Pseudonyms.load_or_create(path)
    assert path.read_text() == "my notes"


def test_the_flag_wins_over_the_variable_and_that_over_the_home_folder(home, monkeypatch):
    assert key_path() == home / "ssmil" / "pseudonym.key"
    monkeypatch.setenv("SSMIL_KEY_FILE", "team.key")
    assert (key_path().name, key_path("mine.key").name) == ("team.key", "mine.key")


def test_verdicts_under_another_key_are_an_error_even_beside_good_labels(tmp_path):
    theirs, mine, labels = tmp_path / "theirs.key", tmp_path / "mine.key", tmp_path / "labels.csv"
    labels.write_text(f"user_id,label\nbo,0\n{Pseudonyms.load_or_create(theirs).hide('ann')},1\n")
    with pytest.raises(InputError, match="there is no key at"):
        read_labels(None, labels, key_file=mine)
    Pseudonyms.load_or_create(mine)
    with pytest.raises(InputError, match="made under another key"):
        read_labels(None, labels, key_file=mine)
