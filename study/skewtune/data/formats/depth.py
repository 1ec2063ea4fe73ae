"""Brings pixels of more than 8 bits to the 256 levels of an ordinary image."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skewtune.data.schema import PixelRanges

Range = tuple[float, float]
"""The values of black and of white."""

USUAL_BITS = (8, 12, 16, 31, 32)
"""To choose from for one image, which may well be dark."""
ALL_BITS = (8, 10, 12, 14, 16, 20, 24, 31, 32)
FAR = 8
"""A range that is so many times another is on another scale."""
OUTLIER_SHARE = 0.001


def pixel_type(pixels: NDArray[Any]) -> str:
    return "float" if pixels.dtype.kind == "f" else f"{8 * pixels.itemsize}-bit"


def learn_ranges(images: Iterable[NDArray[Any]]) -> PixelRanges:
    """One range for all images of a type, so that a dark one stays darker than a bright one."""
    extremes: dict[str, list[NDArray[Any]]] = {}
    for pixels in images:
        extremes.setdefault(pixel_type(pixels), []).append(_extremes(pixels))
    ranges = {}
    for kind, each in extremes.items():
        low, high = _extent(np.array(each))
        black, white = _nominal(low, high, kind, ALL_BITS)
        ranges[kind] = (low, high) if 0 < FAR * (high - low) < white - black else (black, white)
    return ranges


def as_bytes(pixels: NDArray[Any], ranges: PixelRanges, kind: str) -> NDArray[np.uint8]:
    """One image. It gets a range of its own if none of `ranges` is on its scale. NaN is black."""
    low, high = _extent(_extremes(pixels)[None])
    black, white = ranges.get(kind, (0, 0))
    if black == white or high > FAR * max(white, -black):
        black, white = _nominal(low, high, kind, USUAL_BITS)
    levels = (pixels.astype(np.float64) - black) * (255 / (white - black))
    return np.asarray(np.nan_to_num(levels.clip(0, 255)).round(), np.uint8)


def _extremes(pixels: NDArray[Any]) -> NDArray[np.float64]:
    """The lowest value, the lowest and the highest but for outliers, and the highest."""
    values = pixels[np.isfinite(pixels)]
    if not values.size:
        return np.zeros(4)
    outliers = min(1 + int(OUTLIER_SHARE * values.size), (values.size - 1) // 2)
    places = [0, outliers, -1 - outliers, -1]
    return np.partition(values, places)[places].astype(np.float64)


def _extent(extremes: NDArray[np.float64]) -> Range:
    """Of `[images, 4]`. Without outliers, such as hot pixels, where they would flatten the rest."""
    lowest, low = extremes[:, :2].min(0).tolist()
    high, highest = extremes[:, 2:].max(0).tolist()
    return (low, high) if highest - lowest > FAR * (high - low) > 0 else (lowest, highest)


def _nominal(low: float, high: float, kind: str, bits: Iterable[int]) -> Range:
    """The customary range that holds these values. Filters overshoot one a little."""
    slack = 1.25 if kind == "float" else 1
    if low < 0 and -low > high / FAR:
        is_unit = max(-low, high) <= slack
        return (-1, 1) if is_unit else (low, high if high > low else 0)
    whites = [1] * (kind == "float") + [2**count - 1 for count in bits]
    return 0, next((white for white in whites if high <= slack * white), high)
