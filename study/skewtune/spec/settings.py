"""The types of a study file's values. Those of `params` come from what methods declare."""

import reprlib
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    PlainValidator,
    Tag,
    create_model,
)

from skewtune.common.errors import InputError, spelling_hint
from skewtune_spaces import ANY_INTEGER, Params, Pick, Range, Space, Span
from skewtune_spaces.domains import AnyDomain
from skewtune_trainables.api import Setting
from skewtune_trainables.decisions.objectives import OBJECTIVES, Objective
from skewtune_trainables.methods import SETTINGS
from skewtune_trainables.nn.networks import NETWORKS
from skewtune_trainables.own_code import is_code
from skewtune_trainables.own_code.naming import name_of

MOST_ITEMS = 100
FEWEST_OF_A_SUBSAMPLE = 100
OTHER_NETWORKS = (
    "A pretrained model is written owner/model or ./folder, and your own module:function."
)


def _subsample(given: Any) -> int | Literal["auto", False]:
    text = str(given).strip().lower().replace("_", "").replace(",", "")
    if text in ("auto", "true"):
        return "auto"
    if text == "false":
        return False
    if not text.isdecimal() or len(text) > 10 or not FEWEST_OF_A_SUBSAMPLE <= int(text) <= 10**9:
        raise ValueError(
            f"should be auto, false, or a number of rows from {FEWEST_OF_A_SUBSAMPLE} to a billion"
        )
    return int(text)


Mode = Literal["nested", "holdout", "given", "bootstrap", "none"]
MostOfAClass = Annotated[int, Field(ge=FEWEST_OF_A_SUBSAMPLE, le=10**9)] | Literal["auto", False]
Subsample = Annotated[
    int | Literal["auto", False], PlainValidator(_subsample, json_schema_input_type=MostOfAClass)
]


def name_or_code(known: tuple[str, ...], what: str = "value", models: bool = False) -> Any:
    """The type of a known name, a user's `module:name` or, in Python, the object itself.

    With `models`, planning looks for any other name too, unless it is a known one misspelt.
    """

    def check(name: str) -> str:
        if name in known or is_code(name) or (models and _may_be_a_model(name, known)):
            return name
        own = OTHER_NETWORKS if models else "Your own is written module:function."
        hint = f"{spelling_hint(name, known)} {own}" if known else own
        raise ValueError(f"unknown {what} {reprlib.repr(name)}. {hint}")

    examples = Field(examples=list(known))
    return Annotated[str, BeforeValidator(with_names), AfterValidator(check), examples]


def _may_be_a_model(name: str, known: tuple[str, ...]) -> bool:
    is_misspelt = "/" not in name and get_close_matches(name.casefold()[:200], known, cutoff=0.8)
    return bool(name.isprintable() and name.strip() and not is_misspelt)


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


def plain_range(domain: Range[Any], setting: Setting | None, counts: Sequence[int]) -> Range[Any]:
    """With numbers for the ends that are `auto`, by these class counts."""
    if not (setting and setting.auto_range):
        return domain
    (least, most), low, high = setting.auto_range(counts), domain.low, domain.high
    high = max(most, 0.0 if low == "auto" else low) if high == "auto" else high
    low = min(least, high) if low == "auto" else low
    return domain.model_copy(update={"low": low, "high": high})


def params_model(settings: Mapping[str, Setting], base: type[Params] = Params) -> type[Params]:
    fields: dict[str, Any] = {
        key: (_domain_or_auto(key, setting) | None, Field(None, description=setting.description))
        for key, setting in settings.items()
    }
    return create_model("Params", __base__=base, __module__=__name__, **fields)


def _domain_or_auto(key: str, setting: Setting) -> Any:
    if not setting.auto and key != "decision":
        return _domain_type(setting)

    def shape(given: Any) -> str:
        is_word = isinstance(given, str) and not isinstance(setting.default, str)
        return "<auto>" if is_word or (isinstance(given, str) and given == "auto") else "<given>"

    auto, other = Annotated[Literal["auto"], Tag("<auto>")], _domain_type(setting)
    return Annotated[auto | Annotated[other, Tag("<given>")], Discriminator(shape)]


def _domain_type(setting: Setting) -> Any:
    pick: Any = Pick
    span: Any = Span
    literal: Any = Literal
    kind = type(setting.default)
    if setting.code:
        return pick[name_or_code(setting.among, models=setting.models)]
    if setting.among:
        return pick[literal[setting.among]]
    if kind not in (int, float, tuple):
        return pick[kind] if kind in (bool, str) else AnyDomain
    bounds = Field(ge=setting.at_least, gt=setting.above, le=setting.at_most, strict=True)
    whole: Any = Annotated[int, bounds, ANY_INTEGER]
    if kind is tuple:
        return pick[Annotated[tuple[whole, ...], Field(max_length=MOST_ITEMS)]]
    number: Any = whole if kind is int else Annotated[float, bounds]
    return span[number, number | Literal["auto"] if setting.auto_range else number]


def _own_setting(key: str) -> str:
    """Planning checks it against the values of the setting that it begins with."""
    owner, _, name = key.partition("__")
    if not (name and owner in SETTINGS and SETTINGS[owner].own_settings):
        built_in = [f"network__{each}" for net in NETWORKS.values() for each in net.settings]
        raise ValueError(f"unknown key. {spelling_hint(key, (*SETTINGS, *built_in))}")
    return key


class _Closed(Params):
    __pydantic_extra__: dict[Annotated[str, AfterValidator(_own_setting)], AnyDomain] = Field(
        init=False
    )


if TYPE_CHECKING:

    class StudyParams(Params): ...

else:

    class StudyParams(params_model(SETTINGS, _Closed)):
        """A method reads the settings that apply to it, and ignores the rest."""


class SearchSpace(Space[StudyParams]):
    """A search space file. `kinds`, `builtins` and `methods` override `params`, in that order."""
