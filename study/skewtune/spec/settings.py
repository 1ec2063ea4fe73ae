"""From the settings that methods declare, the checks of a study file's `params`."""

import reprlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    create_model,
)

from skewtune.common.errors import InputError, spelling_hint
from skewtune_spaces import ANY_INTEGER, Params, Pick, Space, Span
from skewtune_spaces.domains import AnyDomain
from skewtune_trainables.api import Setting
from skewtune_trainables.decisions.objectives import OBJECTIVES, Objective
from skewtune_trainables.methods import SETTINGS
from skewtune_trainables.own_code import is_code
from skewtune_trainables.own_code.naming import name_of

MOST_ITEMS = 100


def name_or_code(known: tuple[str, ...], what: str = "value") -> Any:
    """The type of a known name, a user's `module:name` or, in Python, the object itself."""

    def check(name: str) -> str:
        if name in known or is_code(name):
            return name
        own = "Your own is written module:function."
        hint = f"{spelling_hint(name, known)} {own}" if known else own
        raise ValueError(f"unknown {what} {reprlib.repr(name)}. {hint}")

    examples = Field(examples=list(known))
    return Annotated[str, BeforeValidator(with_names), AfterValidator(check), examples]


def objective_text(given: Any) -> Any:
    """From `name`, `name=argument`, `{name: argument}` or a user's function."""
    if isinstance(given, Mapping):
        if len(given) != 1:
            raise ValueError("should name one objective, such as {recall_at_precision: 0.8}")
        ((name, argument),) = given.items()
    elif isinstance(given, str) and not is_code(given):
        name, _, argument = (part.strip() or None for part in given.partition("="))
    else:
        return with_names(given)
    if (name := str(name)) not in OBJECTIVES:
        hint = f"{spelling_hint(name, OBJECTIVES)} Your own is written module:function."
        raise ValueError(f"unknown objective {reprlib.repr(name)}. {hint}")
    if not (written := OBJECTIVES[name].argument):
        if argument is not None:
            raise ValueError(f"{name} takes no argument")
        return name
    try:
        return f"{name}={written(argument)}"
    except ValueError as error:
        raise ValueError(f"{name} {error}".removesuffix(", not None")) from None


def objective_for(
    text: str, class_counts: Mapping[str, int], positive: str | None, confidence: float | None
) -> Objective:
    try:
        return Objective.of(text, class_counts, positive, confidence)
    except ValueError as error:
        raise InputError(str(error)) from None


def with_names(given: Any) -> Any:
    """Each function or class, in choices too, is replaced by its name."""
    if isinstance(given, dict) and isinstance(choices := given.get("choices"), list | tuple):
        return {**given, "choices": list(map(with_names, choices))}
    return name_of(given) if callable(given) else given


def params_model(settings: Mapping[str, Setting], base: type[Params] = Params) -> type[Params]:
    fields: dict[str, Any] = {
        key: (_domain_type(setting) | None, Field(None, description=setting.description))
        for key, setting in settings.items()
    }
    return create_model("Params", __base__=base, __module__=__name__, **fields)


def _domain_type(setting: Setting) -> Any:
    pick: Any = Pick
    span: Any = Span
    literal: Any = Literal
    kind = type(setting.default)
    if setting.code:
        return pick[name_or_code(setting.among)]
    if setting.among:
        return pick[literal[setting.among]]
    if kind not in (int, float, tuple):
        return pick[kind] if kind in (bool, str) else AnyDomain
    bounds = Field(ge=setting.at_least, gt=setting.above, le=setting.at_most, strict=True)
    whole: Any = Annotated[int, bounds, ANY_INTEGER]
    if kind is tuple:
        return pick[Annotated[tuple[whole, ...], Field(max_length=MOST_ITEMS)]]
    number: Any = whole if kind is int else Annotated[float, bounds]
    domain = span[number, number | Literal["auto"] if setting.auto_range else number]
    if not setting.auto:
        return domain
    return Annotated[
        Annotated[Literal["auto"], Tag("<auto>")] | Annotated[domain, Tag("<given>")],
        Discriminator(lambda given: "<auto>" if isinstance(given, str) else "<given>"),
    ]


def _for_a_loss(key: str) -> str:
    if not key.startswith("loss__"):
        raise ValueError(f"unknown key. {spelling_hint(key, SETTINGS)}")
    return key


class _Closed(Params):
    __pydantic_extra__: dict[Annotated[str, AfterValidator(_for_a_loss)], AnyDomain] = Field(
        init=False
    )


if TYPE_CHECKING:

    class StudyParams(Params): ...

else:

    class StudyParams(params_model(SETTINGS, _Closed)):
        """A method reads the settings that apply to it, and ignores the rest."""


class SearchSpace(Space[StudyParams]):
    """What a search space file holds."""
