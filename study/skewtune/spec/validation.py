"""Turns pydantic's findings into sentences that name the key."""

import re
import reprlib
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from skewtune.common.credentials import without_credentials
from skewtune.common.errors import InputError, spelling_hint
from skewtune.spec.dataset import DatasetSpec, Planned
from skewtune.spec.settings import SearchSpace
from skewtune.spec.study import Evaluation, MethodSpec, Resources
from skewtune.spec.sweep import Swept
from skewtune_spaces import UNION_TAGS, Choices, Params, Range
from skewtune_trainables.methods import SETTINGS

Model = TypeVar("Model", bound=BaseModel)

_MODEL_UNDER: dict[str, type[BaseModel]] = {
    "datasets": DatasetSpec,
    "planned": Planned,
    "methods": MethodSpec,
    "swept": Swept,
    "evaluation": Evaluation,
    "resources": Resources,
    "params": Params,
    "<space>": SearchSpace,
    "<choices>": Choices,
    "<range>": Range,
}
_WANTED = {
    "tuple_type": "should be a list",
    "model_type": "should be keys with values",
    "dict_type": "should be keys with values",
}
_UNION_MEMBER = re.compile(r"<\w+>|\[key\]|str|int|float|bool|constrained-\w+|[\w-]+\[.*\]")


def validated(model: type[Model], content: Any, source: str = "") -> Model:
    """Raises an InputError that lists every problem."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for details in error.errors():
            key = _key(details)
            # A list whose only item is wrong is also reported as too short.
            if not any(other.startswith(f"{key}[") for other in problems):
                problems.setdefault(key, _cause(details, model))
        lines = (": ".join(filter(None, (source, *problem))) for problem in problems.items())
        raise InputError(*map(without_credentials, lines)) from None


def _key(details: ErrorDetails) -> str:
    path = details["loc"]
    unknown = path[-1:] if details["type"] == "extra_forbidden" else ()
    known = [p for p in path[: len(path) - len(unknown)] if not _UNION_MEMBER.fullmatch(str(p))]
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in (*known, *unknown))
    return "".join(parts).removeprefix(".")


def _cause(details: ErrorDetails, root: type[BaseModel]) -> str:
    kind, given, context = details["type"], details["input"], details.get("ctx", {})
    if kind == "extra_forbidden":
        keys = _model_at(details["loc"][:-1], root).model_fields
        key = str(details["loc"][-1])
        if "params" in keys and key in SETTINGS:
            return "unknown key here. It belongs under 'params'."
        return f"unknown key. {spelling_hint(key, keys)}"
    if kind == "missing":
        return "this key is required."
    if kind == "value_error":
        return re.sub(r"(?<![.?])$", ".", str(context["error"]))
    if kind == "literal_error" and details["loc"][-1:] == ("version",):
        return f"this skewtune reads version 1, not {reprlib.repr(given)}."
    if kind == "literal_error" and isinstance(given, str):
        known = re.findall(r"'([^']*)'", context["expected"])
        return f"unknown value {reprlib.repr(given)}. {spelling_hint(given, known)}"
    if kind == "too_short":
        return "the list is empty."
    wanted = _WANTED.get(kind, details["msg"].removeprefix("Input "))
    listed = isinstance(given, list) and details["loc"][-1] in UNION_TAGS if details["loc"] else 0
    advice = " To search several values, write {choices: [...]}." if listed else ""
    return f"{wanted}, not {reprlib.repr(given)}.{advice}"


def _model_at(path: tuple[int | str, ...], model: type[BaseModel]) -> type[BaseModel]:
    for part in path:
        if model is SearchSpace:
            model = Params
        elif model is not Params or part in UNION_TAGS:
            model = _MODEL_UNDER.get(str(part), model)
    return model
