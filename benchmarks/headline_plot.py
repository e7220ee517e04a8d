"""The README's plot."""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

_COLOURS = ("#1f6fd0", "#c2571a", "#77808c")


def plot_curves(budgets: list[int], curves: dict[str, list[list[float]]], path: Path) -> None:
    """Each curve has one row of accuracies a data set."""
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for (name, accuracies), colour in zip(curves.items(), _COLOURS, strict=True):
        axes.plot(budgets, 100 * np.mean(accuracies, axis=0), "o-", color=colour, label=name)
    axes.set_xscale("log", base=2)
    axes.set_xticks(budgets, [f"{budget // 1024} KB" for budget in budgets])
    axes.set_xlabel("Linked flash on a Cortex-M0, at most")
    axes.set_ylabel(f"Mean test accuracy on {len(accuracies)} sets, %")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, loc="lower right")
    with matplotlib.rc_context({"svg.hashsalt": "geotiny", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
