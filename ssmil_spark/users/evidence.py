"""The columns that say what raised a message's score."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from ssmil_spark.core.arrays import Floats, Runs, offsets_of
from ssmil_spark.core.features import Matrix, weighted, with_values
from ssmil_spark.core.linear import LinearModel
from ssmil_spark.text.highlights import Highlights
from ssmil_spark.text.vocabulary import Occurrences

KEYWORD_LIST = pa.list_(pa.struct([("keyword", pa.string()), ("contribution", pa.float64())]))
_MOST_KEYWORDS = 10


def by_term(values: Matrix, weights: Floats, names: pa.Array) -> Highlights:
    """Each column on its own, as the paper has it."""
    values = sparse.csr_array(values)
    contributions = values.data * weights[values.indices]
    raising = np.flatnonzero(contributions > 0)
    posts = np.searchsorted(values.indptr, raising, side="right") - 1
    return Highlights(posts, names.take(values.indices[raising]), contributions[raising])


def added_at_tokens(found: Occurrences, model: LinearModel) -> Floats:
    """Shaped as `found.columns`. A term's occurrences in a post share its contribution equally."""
    counts = found.counts
    values = weighted(counts, model.weighting, model.idf).data
    each = with_values(counts, values * model.keyword_weights[counts.indices] / counts.data)
    added, (tokens, lengths) = np.zeros(found.columns.shape), np.nonzero(found.columns >= 0)
    if len(tokens):
        added[tokens, lengths] = each[
            found.tokens.messages_of(tokens), found.columns[tokens, lengths]
        ]
    return added


def keyword_columns(found: Highlights, totals: Floats) -> dict[str, pa.Array]:
    """For each message, what raised its score most, the strongest first. Phrases also get which
    of them are symptoms, and what is left of the `totals` that all words added."""
    raising = np.flatnonzero(found.contributions > 0)
    # One sort on one key: the row's number, plus a fraction that falls as contributions rise.
    keys = found.posts[raising] + 1 / (2 + found.contributions[raising])
    ranked = raising[np.argsort(keys, kind="stable")]
    chosen = ranked[Runs.of(found.posts[ranked]).places < _MOST_KEYWORDS]
    posts, names, contributions = (
        found.posts[chosen],
        found.names.take(chosen),
        found.contributions[chosen],
    )

    def lists(items: pa.Array, owners: np.ndarray) -> pa.Array:
        return pa.ListArray.from_arrays(
            offsets_of(np.bincount(owners, minlength=len(totals))), items
        )

    entries = pa.StructArray.from_arrays([names, contributions], KEYWORD_LIST.value_type.names)
    columns = {"keywords": lists(entries, posts)}
    if found.is_symptom is not None:
        symptoms = found.is_symptom[chosen]
        columns["symptom_keywords"] = lists(names.filter(symptoms), posts[symptoms])
        columns["other_words_score"] = pa.array(
            totals - np.bincount(posts, contributions, len(totals))
        )
    return columns
