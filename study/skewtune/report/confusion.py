"""A confusion matrix: as numbers for a few classes, as a picture for many."""

import base64
import io
from dataclasses import dataclass
from math import ceil

import numpy as np
from PIL import Image

from skewtune.report.plot import Plot
from skewtune.results.scores import HeldOutScore
from skewtune_trainables.arrays import Floats
from skewtune_trainables.decisions.metrics import ratio

MOST_CLASSES_AS_NUMBERS = 12
_MISTAKES_LISTED = 5
_LETTERS_ACROSS = 24
_RIGHT, _WRONG = (47, 143, 214), (213, 94, 0)


@dataclass(frozen=True)
class Mistake:
    actual: str
    predicted: str
    count: float
    share: float


class Confusion:
    def __init__(self, test: HeldOutScore) -> None:
        self.classes = list(test.recall)
        self.counts = np.array(test.confusion)
        self.shares: Floats = ratio(self.counts, self.counts.sum(1, keepdims=True))

    @property
    def fits_as_numbers(self) -> bool:
        return len(self.classes) <= MOST_CLASSES_AS_NUMBERS

    @staticmethod
    def written(count: float) -> str:
        """Weighted rows need not add up to a whole number."""
        return f"{count:.0f}" if count >= 100 else f"{count:.3g}"

    def picture(self) -> str:
        """A PNG address with one pixel per cell. A square root lets small shares show."""
        right = np.eye(len(self.classes), dtype=bool)[..., None]
        pixels = np.dstack([np.where(right, _RIGHT, _WRONG), 255 * np.sqrt(self.shares)])
        png = io.BytesIO()
        Image.fromarray(pixels.round().astype(np.uint8)).save(png, "png")
        return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"

    def chart(self) -> Plot:
        """In grey, for a paper. Classes are numbered where their names would not fit."""
        count = len(self.classes)
        places = range(0, count, ceil(count / MOST_CLASSES_AS_NUMBERS))
        across = down = {float(place): self.classes[place] for place in places}
        if len(places) * max(map(len, down.values())) > _LETTERS_ACROSS:
            across = {place: f"{place + 1:.0f}" for place in down}
            down = {place: f"{name} ({across[place]})" for place, name in down.items()}
        plot = Plot.of_rows(list(down.values()), min(max(1.4 * count, 4), 12))
        plot.ax.imshow(self.shares, "Greys", aspect="auto", vmin=0, vmax=2, interpolation="none")
        plot.ax.set(xlim=(-0.5, count - 0.5), ylim=(count - 0.5, -0.5))
        if count * len(self.written(self.counts.max())) <= _LETTERS_ACROSS:
            for (actual, predicted), rows in np.ndenumerate(self.counts):
                plot.ax.text(predicted, actual, self.written(rows), ha="center", va="center")
        plot.note = "The darker a cell, the larger its share of the true class."
        plot.framed("predicted class", "true class", across, down)
        plot.ax.grid(False)
        return plot

    def mistakes(self) -> list[Mistake]:
        """Those that take the largest share of a class."""
        wrong = np.where(np.eye(len(self.classes), dtype=bool), 0, self.shares)
        worst = np.argsort(-wrong, axis=None, kind="stable")[:_MISTAKES_LISTED]
        return [
            Mistake(self.classes[i], self.classes[j], self.counts[i, j].item(), float(wrong[i, j]))
            for i, j in zip(*np.unravel_index(worst, wrong.shape), strict=True)
            if wrong[i, j]
        ]
