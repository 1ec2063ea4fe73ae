"""The two pictures of README.md."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skewtune.report.palette import GRID, method_styles

PAPERS_PANELS = (
    *(("ionosphere", loss) for loss in ("hinge", "hinge2", "hinge3")),
    ("pid", "l2"),
    ("wdbc", "l2_sigmoid"),
    ("satimage", "cross_entropy"),
)
STYLES = method_styles(["cost_sensitive", "plain", "other"])


def learning_curves(curves: pd.DataFrame, path: Path) -> None:
    figure = Figure((10, 5.2), layout="constrained")
    by_entry = curves.set_index(["dataset", "loss", "method"])["val_gmean"]
    for axes, (dataset, loss) in zip(figure.subplots(2, 3).flat, PAPERS_PANELS, strict=True):
        for method in ("cost_sensitive", "plain"):
            values = np.array(by_entry[dataset, loss, method].split(), float)
            axes.plot(range(1, len(values) + 1), values, color=STYLES[method].colour, label=method)
        _tidy(axes, f"{loss} on {dataset}")
        axes.set_ylim(-0.02, 1.02)
        axes.locator_params(axis="x", integer=True)
    figure.axes[0].legend(frameon=False, loc="lower right")
    figure.supxlabel("epoch", fontsize="medium")
    figure.supylabel("validation G-mean", fontsize="medium")
    figure.savefig(path, dpi=110)


def against_published(results: pd.DataFrame, path: Path) -> None:
    figure = Figure((10, 3.7), layout="constrained")
    sadouk, wang = (results[results["table"].str.startswith(name)] for name in ("sadouk", "wang"))
    panels = (
        (sadouk, "validation", "Sadouk et al.: our validation G-mean"),
        (sadouk, "test", "Sadouk et al.: our test G-mean"),
        (wang[wang["metric"] == "f1"], "test", "Wang et al.: our test F1"),
    )
    for axes, (rows, column, title) in zip(figure.subplots(1, 3), panels, strict=True):
        axes.axline((0, 0), slope=1, color="grey", linewidth=1)
        kinds = rows["method"].where(rows["method"].isin(STYLES), "other")
        for kind, own in rows.groupby(kinds):
            colour = STYLES[kind].colour
            axes.scatter(own["value"], own[column], 12, colour, alpha=0.7, linewidths=0, label=kind)
        _tidy(axes, title)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel="published")
    figure.axes[0].legend(frameon=False, loc="upper left", fontsize="small")
    figure.savefig(path, dpi=110)


def _tidy(axes: Axes, title: str) -> None:
    axes.set_title(title, loc="left", fontsize="medium")
    axes.grid(color=GRID)
    axes.set_axisbelow(True)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
