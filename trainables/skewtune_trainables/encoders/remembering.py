"""Every round of a search fits the same encoders to the same rows, so a worker fits them once."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

MOST_REMEMBERED = 64

P = ParamSpec("P")
Fitted = TypeVar("Fitted")


def remembered(fit: Callable[P, Fitted]) -> Callable[P, Fitted]:
    """For a fit that follows from its arguments alone, and gives something small."""
    fitted: OrderedDict[tuple[Any, ...], Fitted] = OrderedDict()

    @wraps(fit)
    def fit_once(*args: P.args, **kwargs: P.kwargs) -> Fitted:
        key = (*map(_content, args), *((k, _content(v)) for k, v in kwargs.items()))
        found = fitted.pop(key, None) or fit(*args, **kwargs)
        fitted[key] = found
        if len(fitted) > MOST_REMEMBERED:
            fitted.popitem(last=False)
        return found

    return fit_once


def _content(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    return value.shape, value.dtype, hashlib.sha256(value.tobytes()).digest()
