"""The symptom list, as the default model's vocabulary and weights take it."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from scipy import sparse

from ssmil_spark.core.arrays import Hashes
from ssmil_spark.core.features import Matrix
from ssmil_spark.text.lists import Entry, countable
from ssmil_spark.text.terms import hash_names, positions_in


def unlearned_symptoms(symptoms: Sequence[Entry], learned: Hashes, longest: int) -> list[str]:
    """Listed phrases that too few users wrote. They join the vocabulary all the same."""
    phrases = list(dict.fromkeys(entry.phrase for entry in countable(symptoms)))
    hashes, lengths = hash_names(pa.array(phrases, pa.string()))
    return [phrases[at] for at in np.flatnonzero((lengths <= longest) & ~np.isin(hashes, learned))]


def symptom_groups(symptoms: Sequence[Entry], terms: Hashes) -> Matrix:
    """The vocabulary's terms by the list's groups."""
    listed = countable(symptoms)
    rows = positions_in(terms, hash_names(pa.array([e.phrase for e in listed], pa.string()))[0])
    names, groups = np.unique([entry.group for entry in listed], return_inverse=True)
    cells = rows[rows >= 0], groups[rows >= 0]
    members = sparse.csr_array((np.ones(len(cells[0]), bool), cells), (len(terms), len(names)))
    return members.astype(float)
