"""Colours that stay apart for colour-blind readers, and shapes that stay apart in grey."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

_OKABE_ITO = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
_TOL_MUTED = (
    *("#332288", "#cc6677", "#117733", "#ddaa33"),
    *("#882255", "#44aa99", "#999933", "#aa4499"),
)
_SHAPES = {
    "circle": "o",
    "diamond": "D",
    "square": "s",
    "up": "^",
    "down": "v",
    "plus": "P",
    "left": "<",
    "right": ">",
}
GRID, INK, PAPER = "#e6e9ee", "#1c2430", "#fefefe"
_ON_DARK = {
    GRID: "#2e3743",
    INK: "#e4e8ee",
    PAPER: "#1a2029",
    "#0072b2": "#2f8fd6",
    "#56b4e9": "#a0d8f8",
    "#333333": "#cccccc",
    "#332288": "#8b7ce8",
    "#117733": "#3aa85f",
    "#882255": "#b8487f",
}
_DASHES = ("solid", "dashed", "dotted", "dashdot")


@dataclass(frozen=True)
class Style:
    key: str
    """Its CSS class."""
    colour: str
    shape: str
    dash: str = "solid"

    @property
    def css(self) -> str:
        return themed(self.colour)

    @property
    def marker(self) -> str:
        return _SHAPES[self.shape]

    def line(self, label: str | None, **changes: Any) -> dict[str, Any]:
        """The options of `Axes.plot` for a line with markers."""
        line = {"color": self.colour, "linestyle": self.dash, "gid": self.key, "label": label}
        return line | {"marker": self.marker, "markeredgecolor": PAPER, "markersize": 9} | changes


def themed(css: str) -> str:
    """With a stand-in for each colour that a dark page would swallow."""
    for light, dark in _ON_DARK.items():
        css = css.replace(light, f"light-dark({light},{dark})")
    return css


def method_styles(names: Iterable[str]) -> dict[str, Style]:
    """By the study's order, so that a method keeps its look whatever its rank."""
    styles = {}
    for index, name in enumerate(dict.fromkeys(names)):
        lap, place = divmod(index, len(_OKABE_ITO))
        shape, dash = list(_SHAPES)[index % len(_SHAPES)], _DASHES[lap % len(_DASHES)]
        styles[name] = Style(f"method{index}", _OKABE_ITO[place], shape, dash)
    return styles


def series_styles(names: Iterable[str]) -> dict[str, Style]:
    """For what is not a method, such as a loss. These colours are no method's."""
    shapes = list(_SHAPES)
    return {
        name: Style(
            f"series{index}", _TOL_MUTED[index % len(_TOL_MUTED)], shapes[index % len(shapes)]
        )
        for index, name in enumerate(names)
    }
