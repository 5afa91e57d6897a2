"""Bringing what an earlier format saved up to the present one."""

from typing import Any

_AUXILIARIES = "ain aren couldn didn doesn don hadn hasn haven isn shouldn wasn weren wouldn"
_NEGATION_OF_FORMAT_1 = {
    "negation of a thing": [
        *["no", "not", "never", "none", "nor", "neither", "without", "zero", "denies", "denied"],
        *["cannot", "can't", "cant", "won't", "wont"],
        *(stem + ending for stem in _AUXILIARIES.split() for ending in ("'t", "t")),
    ],
    "turns": [
        "and",
        "but",
        "however",
        "though",
        "although",
        "yet",
        "except",
        "just",
        "only",
        "because",
    ],
    "reach": ["3"],
}
# Format 1 saved only the mean length of its timelines. They are taken to lie within this factor.
_SPREAD_OF_LENGTHS = 3


def from_format_1(learned: dict[str, Any], params: dict[str, Any]) -> dict[str, Any]:
    """Its weights were learned under words for negation that it did not save."""
    learned = learned | {"negation": _NEGATION_OF_FORMAT_1, "grammar": None}
    if "pooling" not in learned:  # a vectorizer
        return learned
    pooling, summary = learned["pooling"], learned["summary"]
    mean = summary["messages"] / sum(summary["users"].values())
    if pooling["size_coefficient"]:
        pooling = pooling | {
            # A positive term only lowers short timelines, and a guess must not raise them.
            "shortest": max(mean / _SPREAD_OF_LENGTHS * (pooling["size_coefficient"] < 0), 1),
            "longest": mean * _SPREAD_OF_LENGTHS,
            "drift": 1 / pooling["a"] if pooling["a"] else 0.0,
        }
    fingerprint = learned.pop("encoder_fingerprint")
    encoder = fingerprint and {
        "name": params.get("encoder", ""),
        "revision": None,
        "fingerprint": fingerprint,
        "as_in_format_1": True,
    }
    absent = dict.fromkeys(["symptoms", "screen", "blank_score"])
    return (
        learned | absent | {"pooling": pooling, "encoder": encoder, "checks": {"mean_length": mean}}
    )
