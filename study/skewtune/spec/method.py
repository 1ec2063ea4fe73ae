"""One entry of a study file's `methods`."""

import inspect
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, SerializeAsAny, ValidationInfo, field_validator, model_validator

from skewtune.common.errors import spelling_hint
from skewtune.spec.settings import StudyParams, name_or_code, with_names
from skewtune.spec.sweep import Sweep, Swept, checked_sweep, combinations
from skewtune.spec.yaml_file import read_yaml
from skewtune_spaces import BEST, Params, Section
from skewtune_trainables.api import Method
from skewtune_trainables.methods import (
    BLEND,
    BUILT_IN,
    DEFAULT_METHODS,
    METHODS,
    installed_methods,
    method_code,
)
from skewtune_trainables.models.estimator import OWN_ESTIMATOR
from skewtune_trainables.models.own_loop import OWN_LOOP
from skewtune_trainables.own_code.naming import name_of

Name = Annotated[str, Field(min_length=1, max_length=200, coerce_numbers_to_str=True)]
SETS: dict[str, Callable[[], Sequence[Any]]] = {
    "default": lambda: DEFAULT_METHODS,
    "all": lambda: (*METHODS, BLEND.name),
    "best": lambda: read_yaml(BEST),
}

if TYPE_CHECKING:
    CodeName = str
else:
    CodeName = name_or_code(())


class MethodSpec(Section):
    """An entry of `methods`. With one, a method can have its own settings, or run twice."""

    method: str = OWN_ESTIMATOR.name
    """A built-in or installed method's name, or the `module:name` of your own `Method`."""
    estimator: CodeName | None = None
    """In place of a method: a `module:name` that gives a scikit-learn classifier."""
    trainable: CodeName | None = None
    """In place of a method: the `module:function` of a training loop, which yields each epoch."""
    name: Name | None = None
    """What results call it, so that one method can be entered twice."""
    params: SerializeAsAny[Params] = StudyParams()
    """Overrides for this entry, and the settings of your own method, estimator or loop."""
    warm_start: bool | None = None
    """Whether its searches start with four configs that did well on other tables. By default, those
    of `linear` and `lightgbm` do."""
    patience: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """A search ends once this many trials have gained under 0.2 %. The methods' budgets are then no
    longer equal."""
    sweep: Sweep = Field(default_factory=dict)
    """Lists of values for settings, such as `{tau: [0, 1, 2]}`. Each value becomes an entry, such
    as `cost_sensitive tau=1`, with its own search of the other settings and its own test score.
    Several settings give every combination, up to 100."""
    swept: Swept | None = None
    """The sweep that this entry came from. skewtune writes it into the stored `study.yaml`."""

    @model_validator(mode="before")
    @classmethod
    def _from_short_forms(cls, entry: Any) -> Any:
        if inspect.isgeneratorfunction(entry):
            entry = {"trainable": entry}
        if not isinstance(entry, dict):
            return {"method": _named(entry)} if isinstance(entry, str | Method) else entry
        if hasattr(given := entry.get("estimator"), "get_params") and not isinstance(given, type):
            entry = {"name": type(given).__name__, **entry, "estimator": partial(deepcopy, given)}
        if entry.get("trainable"):
            entry = {"method": OWN_LOOP.name, **entry}
        if "estimator" not in entry and "name" in entry:
            entry = {"method": entry["name"], **entry}
        return {"params": {}, **entry, "method": _named(entry.get("method", OWN_ESTIMATOR.name))}

    @field_validator("method")
    @classmethod
    def _is_known(cls, method: str) -> str:
        if method not in BUILT_IN and not method_code(method):
            hint = spelling_hint(method, (*METHODS, BLEND.name, *SETS, *installed_methods()))
            raise ValueError(f"unknown method '{method}'. {hint}")
        return method

    @field_validator("estimator", "trainable")
    @classmethod
    def _stands_alone(cls, code: str | None, info: ValidationInfo) -> str | None:
        if code and (method := info.data.get("method", info.field_name)) != info.field_name:
            other = method if method == OWN_LOOP.name else "method"
            raise ValueError(f"give either '{other}' or '{info.field_name}'")
        return code

    @field_validator("params", mode="plain", json_schema_input_type=StudyParams | Params)
    @classmethod
    def _by_method(cls, params: Any, info: ValidationInfo) -> Params:
        """Those of a user's method or estimator are checked once its code is imported."""
        params = params.written() if isinstance(params, Params) else params
        if info.data.get("method") in METHODS:
            return StudyParams.model_validate(params)
        if isinstance(params, dict):
            params = {
                k: with_names(d) if k in ("loss", "network", "augment") else d
                for k, d in params.items()
            }
        return Params.model_validate(params)

    @field_validator("sweep")
    @classmethod
    def _is_over_settings(cls, sweep: Sweep, info: ValidationInfo) -> Sweep:
        def checked(key: str, value: Any) -> Any:
            if key in info.data.get("params", Params()).domains():
                raise ValueError(f"'{key}' is in both 'params' and 'sweep'. Remove one of the two")
            alone = cls._by_method({key: value}, info)
            if alone.searched() or key not in alone.domains():
                raise ValueError(f"'{key}' takes single values here, and no range, choices or null")
            return alone.written()[key]

        return checked_sweep(sweep, checked)

    def entries(self) -> list[Self]:
        """Those that its sweep stands for, or else itself."""
        if not self.sweep:
            return [self]
        return [self._entry(swept) for swept in combinations(self.label, self.sweep)]

    def _entry(self, swept: Swept) -> Self:
        params = self.params.model_validate(self.params.written() | swept.values)
        own = {"name": swept.name, "params": params, "sweep": {}, "swept": swept}
        return self.model_copy(update=own)

    @property
    def label(self) -> str:
        return self.name or (self.estimator or self.trainable or self.method).rpartition(":")[2]


def entry_name(entry: Any) -> str:
    """Of one of `methods`, before it is checked."""
    if isinstance(entry, dict | MethodSpec):
        keys = dict(entry)
        if keys.get("name"):
            return str(keys["name"])
        entry = keys.get("estimator") or keys.get("trainable") or keys.get("method")
    return str(entry).rpartition(":")[2]


def entry_names(entry: dict[str, Any] | MethodSpec) -> set[str]:
    """Its own name, and that of the sweep that it came from. It is not checked yet."""
    swept = dict(entry).get("swept")
    of = dict(swept).get("of") if isinstance(swept, dict | Swept) else None
    return {entry_name(entry), str(of)} if of else {entry_name(entry)}


def has_sweep(entry: Any) -> bool:
    """Of one of `methods`, before it is checked."""
    return isinstance(entry, dict | MethodSpec) and bool(dict(entry).get("sweep"))


def _named(method: Any) -> Any:
    return name_of(method) if isinstance(method, Method) else method
