"""The reproduction as one Markdown page."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from ssmil_spark.evaluation.summary import PAPER_METRICS
from ssmil_spark.experiments.paper.published import TABLE_II

_HEADINGS = ("Method", "ACC", "PR", "RE", "FS", "AUC", "AUPR")
_DATA_SETS = {"synthetic": "synthetic bags", "flu": "Twitter flu data"}
_FIGURES = {
    "figure1.png": "Figure 1: ROC and PR curves on the flu data",
    "figure2.png": "Figure 2: the residuals r and s on the flu data",
    "figure3.png": "Figure 3: training time on one machine, on parts of the flu data",
}
_ROWS = (
    "Means over folds by user, with the paper's figure in brackets. *As printed* is the paper's "
    "loop from zero, and *default form* the faster solver, both at the paper's settings. "
    "*Our defaults* also chooses the settings and the threshold on the training users."
)
NO_TEXT = (
    "The flu file holds keyword counts, with no text and no keyword names, so these two tables "
    "cannot be rebuilt from it. Pass posts as `--input` and `--labels` to get them for any text."
)


def render(results: Mapping[str, Any], figures: Iterable[str], quick: bool) -> str:
    blocks = ["# Section VI of Wang, Zhao and Ye (2018), measured again"]
    if quick:
        blocks.append("**Quick mode:** few users and few iterations. The figures prove nothing.")
    for name, title in _DATA_SETS.items():
        if name in results:
            blocks.append(f"## Table II: {title}")
            blocks.append(_ROWS)
            blocks.append(metrics_table(results[name], TABLE_II[name]))
    for figure in sorted(figures):
        blocks += [f"## {_FIGURES[figure]}", f"![{_FIGURES[figure]}]({figure})"]
    if "texts" in results:
        blocks += _text_tables(results["texts"])
    else:
        blocks += ["## Tables III and IV", NO_TEXT]
    return "\n\n".join(blocks) + "\n"


def metrics_table(
    methods: Mapping[str, Mapping[str, Any]], published: Mapping[str, Sequence[float]]
) -> str:
    rows = []
    for method, result in methods.items():
        printed = [f" ({figure:.3f})" for figure in published.get(method, ())]
        cells = zip_longest(PAPER_METRICS, printed, fillvalue="")
        rows.append([method, *(f"{result[metric]:.3f}{figure}" for metric, figure in cells)])
    return _table(_HEADINGS, rows)


def _text_tables(tables: Mapping[str, Any]) -> list[str]:
    columns = [
        [f"{_literal(entry['keyword'])} ({entry['messages']:,})" for entry in entries]
        for entries in (tables["keywords"]["positive"], tables["keywords"]["negative"])
    ]
    ranks = [[str(rank), *pair] for rank, pair in enumerate(zip_longest(*columns, fillvalue=""), 1)]
    examples = [
        ["" if place else _literal(entry["symptom"]), _literal(text)]
        for entry in tables["symptoms"]
        for place, text in enumerate(entry["examples"])
    ]
    return [
        "## Table III: the most frequent keywords, with their numbers of messages",
        _table(("Rank", "Messages that nSSM calls positive", "The other messages"), ranks),
        "## Table IV: positive messages by symptom",
        _table(("Symptom", "Message"), examples),
    ]


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _literal(text: str) -> str:
    """Keep a post from becoming markup, a link or a new table cell."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text))
