"""What a setting may be: a constant, a list of choices, or a range."""

from collections.abc import Callable
from numbers import Integral
from typing import Annotated, Any, Generic, Literal, Self, TypeAlias, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    StrictFloat,
    StrictInt,
    Tag,
    model_validator,
)
from typing_extensions import TypeAliasType

T = TypeVar("T")
Number = TypeVar("Number", bound=float)
End = TypeVar("End", bound=float | Literal["auto"])

Value: TypeAlias = bool | int | float | str | tuple[Any, ...] | None

UNION_TAGS = ("<constant>", "<choices>", "<range>")
"""Pydantic puts these in an error's location, where they are no key of the user's."""


def _as_int(given: object) -> object:
    return given if isinstance(given, bool) or not isinstance(given, Integral) else int(given)


ANY_INTEGER = BeforeValidator(_as_int)
"""Lets NumPy's integers into a strict field, which still refuses `true` and `2.5`."""


class Section(BaseModel):
    """A mapping in a file that users write."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


# Pydantic cannot find the attribute docstrings of a parametrised model.
class Choices(Section, Generic[T], use_attribute_docstrings=False):
    """The values to choose from."""

    choices: Annotated[tuple[T, ...], Field(min_length=1, max_length=1000)]


class Range(Section, Generic[End], use_attribute_docstrings=False):
    """Both ends count. Some settings let an end be `auto`."""

    low: End
    high: End
    log: bool = False

    @model_validator(mode="after")
    def _holds_values(self) -> Self:
        if isinstance(self.low, str):
            return self
        if not isinstance(self.high, str) and self.low > self.high:
            raise ValueError(f"the range is empty: low ({self.low}) is above high ({self.high})")
        if self.log and self.low <= 0:
            raise ValueError("a range with log: true needs a low above 0")
        return self


Domain: TypeAlias = Value | Choices[Any] | Range[Any]


def _shape_of(mappings_are: str) -> Callable[[object], str]:
    def shape(value: object) -> str:
        if isinstance(value, Choices) or (isinstance(value, dict) and "choices" in value):
            return "<choices>"
        return mappings_are if isinstance(value, Range | dict) else "<constant>"

    return shape


Pick = TypeAliasType(
    "Pick",
    Annotated[
        Annotated[T, Tag("<constant>")] | Annotated[Choices[T], Tag("<choices>")],
        Discriminator(_shape_of(mappings_are="<choices>")),
    ],
    type_params=(T,),
)
Span = TypeAliasType(
    "Span",
    Annotated[
        Annotated[Number, Tag("<constant>")]
        | Annotated[Choices[Number], Tag("<choices>")]
        | Annotated[Range[End], Tag("<range>")],
        Discriminator(_shape_of(mappings_are="<range>")),
    ],
    type_params=(Number, End),
)


def _plain(given: object) -> object:
    """NumPy's numbers and arrays become Python's, and lists tuples."""
    given = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(given, list | tuple):
        return tuple(map(_plain, given))
    if not isinstance(given, bool | int | float | str | None):
        raise ValueError("should be a number, text, true, false, null, or a list of those")
    return given


_Plain = Annotated[Any, BeforeValidator(_plain)]
_End = Annotated[StrictInt | StrictFloat | Literal["auto"], BeforeValidator(_plain)]
AnyDomain = Annotated[
    Annotated[_Plain, Tag("<constant>")]
    | Annotated[Choices[_Plain], Tag("<choices>")]
    | Annotated[Range[_End], Tag("<range>")],
    Discriminator(_shape_of(mappings_are="<range>")),
]
"""Of a setting whose type is not known."""
