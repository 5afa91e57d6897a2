"""Splitting messages into words and punctuation, on Arrow arrays.

The regular expressions see each distinct space-separated chunk once, not each occurrence.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ssmil_spark.core.arrays import Ints, Mask, offsets_of, ranges
from ssmil_spark.text.masks import LINKS, WITH_SPACES, WITHOUT_SPACES, rewritten

# Punctuation, as tokens. END follows every message, so that no walk along tokens leaves one.
COMMA, PAUSE, FULL_STOP, END = ",", ";", "!", "|"
# Marks that a phrase runs through. They are no tokens, and leave a bit on the tokens that follow.
_OPENING, _CLOSING, _AMPERSANDS = "“", "”", "&+"
QUOTED, AFTER_AMPERSAND = 1, 2
_PLACEHOLDERS = {"link": " <url> ", "email": " <email> ", "handle": " <user> "}
# An address with spaces is first replaced by one without, since < and > are then taken out.
_STAND_INS = {"email": "\ta@b.cd\t", "handle": "\t@ab\t"}

# Patterns and their replacements, applied in order to the chunks that match the hint.
_UNUSUAL_HINT = r"[^ -~]|[<>|`]"
_UNUSUAL = (
    (r"[\x{FE00}-\x{FE0F}\x{1F3FB}-\x{1F3FF}\x{FFFD}\p{Cf}]", ""),
    (r"[<>|]", " "),
    (r"[’‘ʼ`]| \x{301}", "'"),  # the last is what NFKC makes of an acute accent
)
_QUOTES_HINT = "[\"'“”„«»]"
_QUOTES = (
    (r"(^|[\s(\[:])[\"“„«]|^'", r"\1 | "),
    (r"[\"“”„«»]|'([.,;:!?)]*$)", rf" {_CLOSING} \1"),
    (r"\|", _OPENING),
)
_PUNCTUATION_HINT = r"[^a-zA-Z']"
_PUNCTUATION = (
    (r"^[-–]+$|[;:()…、—]+", PAUSE),
    (r"[!?\n\r。]+|\.[.,]*(\D|$)", rf"{FULL_STOP}\1"),
    (r",(\d)", r" \1"),
    (r"[^\pL\pM\pN\p{So}<>.',;!“”&+#]+", " "),
    (r"[,;!“”&+\p{So}\p{Han}\p{Hiragana}\p{Katakana}]", r" \0 "),
    ("#", " #"),
)
# Normalizing sorts a letter's marks in quadratic time. Unicode's own limit on them is 30.
_MARK = r"[\pM\x{FF9E}\x{FF9F}]"
_PILED_MARKS, _LONG_CHUNK_BYTES = f"({_MARK}{{30}}){_MARK}+", 1000
_SHORTEST_QUOTATION = 3  # words; fewer are a name, or irony


@dataclass(frozen=True)
class Tokens:
    """The words and punctuation of some messages, end to end."""

    words: pa.Array  # in lower case; a hashtag and the same word without # are two entries
    hashtags: pa.Array  # per word: as it was written, or null
    ids: Ints  # per token, its place in `words`
    offsets: Ints  # message i has tokens offsets[i] to offsets[i + 1]
    marks: NDArray[np.uint8]  # per token

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def is_punctuation(self) -> Mask:
        """Per word."""
        return self.among(COMMA, PAUSE, FULL_STOP, END)

    @cached_property
    def is_end(self) -> Mask:
        """Per word."""
        return self.among(END)

    @cached_property
    def is_symbol(self) -> Mask:
        """Per word: an emoji, punctuation or a masked address."""
        return self.matching(r"^[^\pL\pN]")

    def among(self, *chosen: str) -> Mask:
        """Per word."""
        return np.asarray(pc.is_in(self.words, pa.array(chosen, self.words.type)))

    def matching(self, pattern: str) -> Mask:
        """Per word."""
        return np.asarray(pc.match_substring_regex(self.words, pattern))

    def where(self, words: Mask) -> Ints:
        return np.flatnonzero(words.take(self.ids))

    def messages_of(self, places: Ints) -> Ints:
        return np.searchsorted(self.offsets, places, side="right") - 1

    def only(self, messages: Ints) -> Tokens:
        (ids, offsets), (marks, _) = (
            gathered(own, self.offsets, messages) for own in (self.ids, self.marks)
        )
        return replace(self, ids=ids, offsets=offsets, marks=marks)

    def without(self, places: Ints) -> Tokens:
        kept = np.ones(len(self.ids), dtype=bool)
        kept[places] = False
        offsets = self.offsets - np.searchsorted(places, self.offsets)
        return replace(self, ids=self.ids[kept], offsets=offsets, marks=self.marks[kept])


def tokenize(texts: pa.Array) -> Tokens:
    chunks, chunk_ids, bounds = _chunks_of(texts.cast(pa.large_string()).fill_null(""))
    spellings, chunk_words, chunk_offsets = _split_chunks(chunks)
    ids, _ = gathered(chunk_words, chunk_offsets, np.insert(chunk_ids, bounds[1:], len(chunks)))
    offsets = np.append(0, np.flatnonzero(ids == chunk_words[-1]) + 1)

    is_hashtag = pc.starts_with(spellings, "#")
    written = pc.utf8_ltrim(spellings, "#'.")
    hashtags = pc.if_else(is_hashtag, written, pa.scalar(None, written.type))
    tokens = Tokens(pc.utf8_lower(written), hashtags, ids, offsets, np.zeros(len(ids), np.uint8))
    return _with_marks(tokens)


def places_in(values: pa.Array, known: pa.Array) -> Ints:
    """Where each value stands in `known`, or -1."""
    return np.array(pc.index_in(values, known.cast(values.type)).fill_null(-1))


def gathered(values: NDArray[Any], offsets: Ints, runs: Ints) -> tuple[NDArray[Any], Ints]:
    """Some runs of `values`, end to end, and their offsets."""
    lists = pa.LargeListArray.from_arrays(offsets, values).take(runs)
    return lists.values.to_numpy(), lists.offsets.to_numpy()


def _chunks_of(texts: pa.Array) -> tuple[pa.Array, Ints, Ints]:
    """The chunks between spaces, the id of each occurrence, and the texts' offsets in those."""
    lists = pc.split_pattern(texts, " ")
    encoded, bounds = lists.flatten().dictionary_encode(), lists.offsets.to_numpy()
    chunks, ids = encoded.dictionary, encoded.indices.to_numpy()
    hinted = np.asarray(pc.match_substring_regex(chunks, WITH_SPACES.hint))
    rows = np.unique(np.searchsorted(bounds, np.flatnonzero(hinted.take(ids)), "right") - 1)
    masked = WITH_SPACES.applied(given := texts.take(rows), _STAND_INS)
    changed = np.asarray(pc.not_equal(masked, given))
    if changed.any():
        # A masked text has no more chunks than it had, so they fit in their place.
        rows, anew = rows[changed], pc.split_pattern(masked.filter(changed), " ")
        places = ranges(bounds[rows], pc.list_value_length(anew).to_numpy())
        ids = ids.copy()
        ids[ranges(bounds[rows], np.diff(bounds)[rows])] = len(chunks)
        ids[places] = len(chunks) + 1 + np.arange(len(places))
        chunks = pa.concat_arrays([chunks, pa.array([""], chunks.type), anew.flatten()])
    return chunks, ids, bounds


def _split_chunks(chunks: pa.Array) -> tuple[pa.Array, Ints, Ints]:
    """The distinct spellings, the ids of each chunk's, end to end, and their offsets.

    One more chunk, the last, is END.
    """
    is_plain = pc.ascii_is_alnum(chunks)
    plain = pc.ascii_lower(chunks.filter(is_plain))
    lists = pc.split_pattern(_spaced(chunks.filter(pc.invert(is_plain))), " ")
    pieces = lists.flatten()
    pieces = pc.if_else(pc.starts_with(pieces, "#"), pieces, pc.utf8_lower(pieces))
    filled = pc.not_equal(pc.utf8_trim(pieces, "#'."), "")
    parts = [plain, pc.utf8_trim(pieces.filter(filled), "'."), pa.array([END], plain.type)]
    encoded = pa.concat_arrays(parts).dictionary_encode()

    bounds = offsets_of(filled.to_numpy(zero_copy_only=False))[lists.offsets.to_numpy()]
    one_word = np.append(is_plain.to_numpy(zero_copy_only=False), True)
    starts, sizes = np.empty(len(one_word), dtype=int), np.ones(len(one_word), dtype=int)
    starts[one_word] = np.append(np.arange(len(plain)), len(encoded) - 1)
    starts[~one_word], sizes[~one_word] = len(plain) + bounds[:-1], np.diff(bounds)
    ids = encoded.indices.to_numpy().astype(int)  # NumPy would widen them at each use as an index
    return encoded.dictionary, ids[ranges(starts, sizes)], offsets_of(sizes)


def _spaced(chunks: pa.Array) -> pa.Array:
    """With a space between any two tokens."""
    if (long := pc.greater(pc.binary_length(chunks), _LONG_CHUNK_BYTES)).true_count:
        cut = pc.replace_substring_regex(chunks.filter(long), _PILED_MARKS, r"\1")
        chunks = pc.replace_with_mask(chunks, long, cut)
    chunks = rewritten(pc.utf8_normalize(chunks, "NFKC"), _UNUSUAL_HINT, _UNUSUAL)
    # Links and handles are many, and all alike once they are masked.
    chunks = LINKS.applied(chunks, _PLACEHOLDERS)
    masked = WITHOUT_SPACES.applied(chunks, _PLACEHOLDERS).dictionary_encode()
    chunks = rewritten(masked.dictionary, _QUOTES_HINT, _QUOTES)
    return rewritten(chunks, _PUNCTUATION_HINT, _PUNCTUATION).take(masked.indices)


def _with_marks(tokens: Tokens) -> Tokens:
    places = tokens.where(tokens.among(_OPENING, _CLOSING, *_AMPERSANDS))
    is_ampersand = tokens.among(*_AMPERSANDS)[tokens.ids[places]]
    tokens.marks[places[is_ampersand] + 1] = AFTER_AMPERSAND
    quotes = places[~is_ampersand]
    opens, messages = tokens.among(_OPENING)[tokens.ids[quotes]], tokens.messages_of(quotes)
    sizes = np.diff(quotes) - 1
    pairs = opens[:-1] & ~opens[1:] & (np.diff(messages) == 0) & (sizes >= _SHORTEST_QUOTATION)
    tokens.marks[ranges(quotes[:-1][pairs] + 1, sizes[pairs])] |= QUOTED
    return tokens.without(places) if len(places) else tokens
