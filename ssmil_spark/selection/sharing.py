"""The factors through which the default model's weights share strength."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ssmil_spark.core.arrays import Floats, Hashes, Ints, mix
from ssmil_spark.core.features import EMBEDDING, Matrix
from ssmil_spark.progress import advance
from ssmil_spark.selection.census import Census
from ssmil_spark.selection.company import company_vectors
from ssmil_spark.solver.basis import Factor
from ssmil_spark.solver.shard import Shard
from ssmil_spark.solver.workers import Request, Workers, total

SPELLING, COMPANY, SYMPTOMS, EXAMPLES = "spelling", "company", "symptoms", "examples"
# Each factor's length, beside 1 for a word's own weight and for its spelling.
_COMPANY_SCALE, _SYMPTOM_SCALE, _EXAMPLE_SCALE = 0.6, 0.5, 2.5
# The examples' γ before any label: likeness to them then spreads the scores by about 1.
EXAMPLES_PRIOR = 3.0


@dataclass(frozen=True)
class Hints:
    """What is known of the columns beside their values. Matrices have a row for each keyword."""

    keys: Hashes | None = None  # of the terms, where the columns count terms in text
    words: Ints | None = None  # the columns that are single words, in a learned vocabulary
    spelling: Matrix | None = None  # a column for each run of letters
    symptoms: Matrix | None = None  # a column for each group of the list
    examples: Floats | None = None  # an embedding in each row

    @property
    def learned_vocabulary(self) -> bool:
        return self.words is not None

    def keys_of(self, width: int) -> Hashes:
        return mix(np.arange(1, width + 1, dtype=np.uint64)) if self.keys is None else self.keys


NO_HINTS = Hints()


def factors_of(workers: Workers[Shard], census: Census, hints: Hints) -> dict[str, Factor]:
    factors, width = {}, census.keywords.stop
    if hints.spelling is not None:
        factors[SPELLING] = _of_filled_rows(hints.spelling)
    if census.value_kind != "numbers":
        advance("comparing words")
        words = np.arange(width) if hints.words is None else hints.words
        words, vectors = company_vectors(workers, census, words, hints.keys_of(width))
        factors[COMPANY] = Factor(words, _COMPANY_SCALE * vectors)
    if hints.symptoms is not None:
        listed = sparse.csr_array(hints.symptoms.sum(axis=1)[:, None] > 0, dtype=float)
        groups = sparse.hstack([listed, hints.symptoms], format="csr")
        factors[SYMPTOMS] = _of_filled_rows(_SYMPTOM_SCALE * groups)
    if hints.examples is not None:
        columns = np.arange(census.groups[EMBEDDING].start, census.groups[EMBEDDING].stop)
        factors[EXAMPLES] = Factor(columns, _towards(hints.examples, workers)[:, None])
    return {name: factor for name, factor in factors.items() if factor.loadings.size}


def _of_filled_rows(loadings: Matrix) -> Factor:
    rows = np.flatnonzero(np.diff(loadings.indptr))
    return Factor(rows, loadings[rows])


def _towards(examples: Floats, workers: Workers[Shard]) -> Floats:
    """The direction from the mean post to the mean example, in units of the posts' spread."""
    sums = total(workers.ask(_SumEmbeddings()))
    centre = sums[:-1] / sums[-1]
    direction = examples.mean(axis=0) - centre
    # Embeddings have length 1, so their mean tells their variance.
    length = np.sqrt((direction @ direction) * (1 - centre @ centre))
    return np.asarray(_EXAMPLE_SCALE * direction / max(length, 1e-3))


@dataclass(frozen=True)
class _SumEmbeddings(Request[Shard, Floats]):
    """Their sum, then their number."""

    def answer(self, shard: Shard) -> Floats:
        sums = np.zeros(shard.widths[EMBEDDING] + 1)
        for bags in shard.given:
            sums += np.append(bags.counted @ bags.features.groups[EMBEDDING], bags.counted.sum())
        return sums
