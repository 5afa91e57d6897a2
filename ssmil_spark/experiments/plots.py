"""Figures, as PNG bytes. They are drawn without pyplot, so they need no display."""

import math
from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter

from ssmil_spark.experiments.sweeps import Row

_PANEL_INCHES = (4.6, 3.0)
_DOTS_PER_INCH = 90


def panels(rows: int, columns: int) -> tuple[Figure, list[list[Axes]]]:
    width, height = _PANEL_INCHES
    figure = Figure((width * columns, height * rows + 0.6), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False)
    for axes in grid.flat:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid.tolist()


def png(figure: Figure) -> bytes:
    """With one legend below, for the lines of the first panel."""
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=4, frameon=False)
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=_DOTS_PER_INCH)
    return buffer.getvalue()


def line_style(method: str) -> dict[str, Any]:
    """This package's solvers stand out from their peers."""
    ours = "SSM" in method
    return {"label": method, "linewidth": 2 if ours else 1.2, "linestyle": "-" if ours else "--"}


def draw_curves(results: Mapping[str, Mapping[str, Any]]) -> bytes:
    """The ROC and PR curves of each method's `summarize`."""
    figure, [[roc, pr]] = panels(1, 2)
    for method, result in results.items():
        points = result["roc"]
        roc.plot(points["false_positive_rate"], points["true_positive_rate"], **line_style(method))
        pr.plot(result["pr"]["recall"], result["pr"]["precision"], **line_style(method))
    roc.set(title="ROC", xlabel="false positive rate", ylabel="true positive rate")
    pr.set(title="Precision and recall", xlabel="recall", ylabel="precision", ylim=(None, 1.02))
    return png(figure)


def draw_sweep(rows: Sequence[Row], measures: Mapping[str, str]) -> bytes:
    """A column of panels per dimension, and a row per measure, which maps to its axis title."""
    dimensions = list(dict.fromkeys(row["dimension"] for row in rows))
    figure, grid = panels(len(measures), len(dimensions))
    for (measure, title), line in zip(measures.items(), grid, strict=True):
        for dimension, axes in zip(dimensions, line, strict=True):
            shown = [row for row in rows if row["dimension"] == dimension]
            for method in dict.fromkeys(row["method"] for row in shown):
                points = [(row["value"], row[measure]) for row in shown if row["method"] == method]
                axes.plot(*zip(*points, strict=True), marker=".", **line_style(method))
            axes.set(xscale="log", xlabel=dimension.replace("_", " "), ylabel=title)
            axes.set_xticks(sorted({row["value"] for row in shown}))
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.xaxis.set_minor_formatter(NullFormatter())
            lowest, highest = (extreme(row[measure] for row in shown) for extreme in (min, max))
            if measure == "seconds":  # linear growth is then a line of slope 1
                # Whole decades, so that noise does not look like a trend.
                decades = math.floor(math.log10(lowest)), math.ceil(math.log10(highest))
                axes.set(yscale="log", ylim=[10.0**decade for decade in decades])
                axes.yaxis.set_major_formatter("{x:g}")
                axes.yaxis.set_minor_formatter(NullFormatter())
            else:
                axes.set_ylim(0, 1.1 * highest)
    return png(figure)


def draw_residuals(runs: Mapping[str, Mapping[str, Any]]) -> bytes:
    """r and s by iteration: a row of panels for the nSSM's runs, and one for the sSSM's."""
    figure, grid = panels(2, 2)
    for solver, line in zip(("nSSM", "sSSM"), grid, strict=True):
        line[1].sharey(line[0])
        for residual, axes in zip("rs", line, strict=True):
            for name, run in runs.items():
                if name.startswith(solver):
                    label = name.removeprefix(solver).strip(", ")
                    axes.plot(run["iteration"], run[residual], label=label, linewidth=1)
            axes.set(title=f"{solver}: {residual}", xlabel="iteration", yscale="log")
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return png(figure)
