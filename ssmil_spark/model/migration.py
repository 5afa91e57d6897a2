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


def from_format_1(learned: dict[str, Any]) -> dict[str, Any]:
    """Its weights were learned under words for negation that it did not save."""
    return learned | {"negation": _NEGATION_OF_FORMAT_1, "grammar": None}
