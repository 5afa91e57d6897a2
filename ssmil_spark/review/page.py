"""From a page's content to one HTML file that needs nothing else."""

import base64
import hashlib
import json
from importlib.resources import files
from string import Template
from typing import Any

from ssmil_spark.io.cells import AT_RISK, HARMLESS, INNER_BREAK, INNER_FORMULA
from ssmil_spark.review.lists import LISTS

MAX_BYTES = 4_900_000
_SCRIPTS = (
    *("dom", "marks", "files", "posts", "cards", "introductions", "lists"),
    *("charts", "overview", "model", "main"),
)
# The rules that the readers undo.
_SHEET_RULES = {
    "at_risk": f"(?!{HARMLESS}){AT_RISK}",
    "inner_break": INNER_BREAK,
    "inner_formula": INNER_FORMULA,
}


def render(content: dict[str, Any]) -> bytes:
    """The page. If it would exceed MAX_BYTES, the lists of `content` are shortened in place."""
    while len(page := _html(content)) > MAX_BYTES and content["review"]["users"]:
        _shorten(content["review"])
    return page


def _shorten(review: dict[str, Any]) -> None:
    size = max(len(review[name]) for name in LISTS) * 9 // 10
    for name in LISTS:
        del review[name][size:]
    listed = {entry["user"] for name in LISTS for entry in review[name]}
    review["users"] = {user: card for user, card in review["users"].items() if user in listed}


def _html(content: dict[str, Any]) -> bytes:
    style = _asset("page.css")
    script = '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    policy = (
        f"default-src 'none'; script-src {_allowed(script)}; style-src {_allowed(style)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    data = json.dumps(
        content | _SHEET_RULES, ensure_ascii=False, allow_nan=False, separators=(",", ":")
    )
    data = data.replace("<", "\\u003c")  # so that no post can end the element that holds it
    template = Template(_asset("page.html"))
    return template.substitute(policy=policy, style=style, script=script, data=data).encode()


def _asset(name: str) -> str:
    return (files("ssmil_spark.review") / "assets" / name).read_text(encoding="utf-8")


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
