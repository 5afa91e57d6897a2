"""Splitting messages into words, on Arrow arrays.

The regular expressions see each distinct space-separated chunk once, not each occurrence.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Ints, Mask, offsets_of, ranges

_CLAUSE_END = "|"
# In order. Each turns some of a lower-cased chunk into space-separated words.
_REWRITES = (
    (r"[\x{FE00}-\x{FE0F}\x{1F3FB}-\x{1F3FF}\x{FFFD}\p{Cf}]", ""),
    (r"[<>|]", " "),
    (r"[’‘ʼ`]| \x{301}", "'"),  # the last is what NFKC makes of an acute accent
    (r"(https?://|\bwww\.|\bpic\.twitter\.com/|\bt\.co/)\S+", " <url> "),
    (r"[\w.+-]+@[\w-]+(\.[\w-]+)+", " <email> "),
    (r"(@|\bu/)[\pL\pN_]+([.-][\pL\pN_]+)*", " <user> "),
    (r"^[-–]+$", ";"),
    (r"[;:!?()\n\r…。、—]+|[.,]+(\D|$)", rf" {_CLAUSE_END} \1"),
    (r"(\p{So}|\p{Han}|\p{Hiragana}|\p{Katakana})", r" \1 "),
    (r"[^\pL\pM\pN\p{So}<>|.']+", " "),
)
# Normalizing sorts a letter's marks in quadratic time. Unicode's own limit on them is 30.
_MARK = r"[\pM\x{FF9E}\x{FF9F}]"
_PILED_MARKS, _LONG_CHUNK_BYTES = f"({_MARK}{{30}}){_MARK}+", 1000
_AUXILIARIES = "ain aren couldn didn doesn don hadn hasn haven isn shouldn wasn weren wouldn"
_NEGATIONS = pa.array(
    [
        *["no", "not", "never", "none", "nor", "neither", "without", "zero", "denies", "denied"],
        *["cannot", "can't", "cant", "won't", "wont"],
        *(stem + ending for stem in _AUXILIARIES.split() for ending in ("'t", "t")),
    ]
)
_TURNS = pa.array(
    ["and", "but", "however", "though", "although", "yet", "except", "just", "only", "because"]
)
# A negation covers this many words, unless the clause ends or turns first.
_NEGATION_REACH = 3


@dataclass(frozen=True)
class Tokens:
    """The words of some messages, end to end."""

    words: pa.Array  # the distinct words
    ids: Ints  # per token, its place in `words`
    offsets: Ints  # message i has tokens offsets[i] to offsets[i + 1]
    negated: Mask
    opens_clause: Mask

    def among(self, chosen: pa.Array) -> Mask:
        return _among(self.words, chosen)[self.ids]


def tokenize(texts: pa.Array) -> Tokens:
    chunks = pc.split_pattern(texts.cast(pa.large_string()).fill_null(""), " ")
    encoded = chunks.flatten().dictionary_encode()
    words, chunk_words, chunk_starts, chunk_sizes = _split_chunks(encoded.dictionary)
    chunk_ids = encoded.indices.to_numpy()
    sizes = chunk_sizes[chunk_ids]
    ids = chunk_words[ranges(chunk_starts[chunk_ids], sizes)]
    offsets = offsets_of(sizes)[chunks.offsets.to_numpy()]

    ends = np.flatnonzero(_among(words, pa.array([_CLAUSE_END]))[ids])
    ids = np.delete(ids, ends)
    offsets -= np.searchsorted(ends, offsets)
    opens_clause = np.zeros(len(ids) + 1, dtype=bool)
    opens_clause[offsets] = opens_clause[ends - np.arange(len(ends))] = True
    return Tokens(words, ids, offsets, _negated(words, ids, opens_clause), opens_clause[:-1])


def _split_chunks(chunks: pa.Array) -> tuple[pa.Array, Ints, Ints, Ints]:
    """The distinct words, and each chunk's words as a start and a size in one array of ids."""
    is_plain = pc.ascii_is_alnum(chunks)
    plain = pc.ascii_lower(chunks.filter(is_plain))
    rest = chunks.filter(pc.invert(is_plain))
    if (long := pc.greater(pc.binary_length(rest), _LONG_CHUNK_BYTES)).true_count:
        cut = pc.replace_substring_regex(rest.filter(long), _PILED_MARKS, r"\1")
        rest = pc.replace_with_mask(rest, long, cut)
    rest = pc.utf8_lower(pc.utf8_normalize(rest, "NFKC"))
    for pattern, replacement in _REWRITES:
        rest = pc.replace_substring_regex(rest, pattern, replacement)
    lists = pc.split_pattern(rest, " ")
    pieces = pc.utf8_trim(lists.flatten(), "'.")
    filled = pc.not_equal(pieces, "")
    encoded = pa.concat_arrays([plain, pieces.filter(filled)]).dictionary_encode()

    bounds = offsets_of(filled.to_numpy(zero_copy_only=False))[lists.offsets.to_numpy()]
    plain_mask = is_plain.to_numpy(zero_copy_only=False)
    starts, sizes = np.empty(len(chunks), dtype=int), np.ones(len(chunks), dtype=int)
    starts[plain_mask] = np.arange(len(plain))
    starts[~plain_mask], sizes[~plain_mask] = len(plain) + bounds[:-1], np.diff(bounds)
    return encoded.dictionary, encoded.indices.to_numpy(), starts, sizes


def _negated(words: pa.Array, ids: Ints, opens_clause: Mask) -> Mask:
    """`opens_clause` has one entry more than there are tokens, which is true."""
    negates = _among(words, _NEGATIONS)
    stops = negates | _among(words, _TURNS)
    negated = np.zeros(len(ids), dtype=bool)
    covered = np.flatnonzero(negates[ids])
    for _ in range(_NEGATION_REACH):
        covered = covered[~opens_clause[covered + 1]] + 1
        covered = covered[~stops[ids[covered]]]
        negated[covered] = True
    return negated


def _among(words: pa.Array, chosen: pa.Array) -> Mask:
    found: Mask = pc.is_in(words, chosen.cast(words.type)).to_numpy(zero_copy_only=False)
    return found
