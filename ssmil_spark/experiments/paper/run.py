"""The parts of the reproduction that need no text, with their figures."""

from collections.abc import Collection
from typing import Any

from threadpoolctl import threadpool_limits

from ssmil_spark.datasets import synthetic
from ssmil_spark.datasets.dataset import Dataset
from ssmil_spark.evaluation.baselines import PAPER_BASELINES
from ssmil_spark.experiments import plots
from ssmil_spark.experiments.paper import parts

_CURVES = (
    *PAPER_BASELINES,
    *("nSSM as printed, ρ(1)", "sSSM as printed, ρ(1)", "sSSM, our defaults"),
)


def measure(
    wanted: Collection[str], flu: Dataset | None, effort: parts.Effort
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The results by part, and the figures by file name."""
    results: dict[str, Any] = {}
    figures: dict[str, bytes] = {}
    if "synthetic" in wanted:
        bags = synthetic.draw_bags(effort.rng(), effort.bags)
        results["synthetic"] = parts.compare(bags, parts.synthetic_methods(effort), effort)
    if flu is None:
        return results, figures
    flu = effort.sample(flu)
    if "flu" in wanted:
        results["flu"] = parts.compare(flu, parts.flu_methods(effort), effort)
        figures["figure1.png"] = plots.draw_curves({name: results["flu"][name] for name in _CURVES})
    if "residuals" in wanted:
        results["residuals"] = parts.residuals(flu, effort)
        figures["figure2.png"] = plots.draw_residuals(results["residuals"])
    if "timing" in wanted:
        with threadpool_limits(1):  # one core for every method
            results["timing"] = parts.timings(flu, effort)
        figures["figure3.png"] = plots.draw_sweep(results["timing"], {"seconds": "seconds"})
    return results, figures
