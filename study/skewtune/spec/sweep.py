"""A `sweep`: one entry of a study file that stands for an entry for each of some values."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import product
from math import prod
from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, Field

from skewtune_spaces import Section

MOST_ENTRIES = 100
LONGEST_NAME = 200

_Value = Annotated[Any, BeforeValidator(lambda v: v.tolist() if hasattr(v, "tolist") else v)]
Sweep: TypeAlias = dict[str, Annotated[tuple[_Value, ...], Field(min_length=1)]]


class Swept(Section):
    """Which entry of a sweep this is."""

    of: str
    """The name of the method or data set that had the `sweep`."""
    values: dict[str, Any]
    """This entry's value of each swept key."""

    @property
    def setting(self) -> str:
        """Such as `loss=l2 tau=2`. The keys are sorted, so reordering them renames nothing."""
        return " ".join(f"{key}={value_text(self.values[key])}" for key in sorted(self.values))

    @property
    def name(self) -> str:
        return f"{self.of} {self.setting}"


def value_text(value: Any) -> str:
    """With no comma, since `--methods` has commas between names."""
    if isinstance(value, dict):
        value = [f"{key}:{value_text(value[key])}" for key in sorted(value)]
    if isinstance(value, list | tuple):
        between = "x" if all(isinstance(item, int) for item in value) else "+"
        return between.join(map(value_text, value)) or "none"
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def checked_sweep(sweep: Sweep, checked: Callable[[str, Any], Any]) -> Sweep:
    """`checked` takes a key and one value, and gives that value as a file would hold it."""
    if (entries := prod(map(len, sweep.values()))) > MOST_ENTRIES:
        raise ValueError(f"gives {entries:,} entries, and the limit is {MOST_ENTRIES}")
    plain = {key: tuple(checked(key, value) for value in values) for key, values in sweep.items()}
    for key, values in plain.items():
        text, count = Counter(map(value_text, values)).most_common(1)[0]
        if count > 1:
            raise ValueError(f"lists {key}={text} more than once")
    return plain


def combinations(of: str, sweep: Sweep) -> Iterator[Swept]:
    """Every value of each key with every value of the others."""
    for values in product(*sweep.values()):
        swept = Swept(of=of, values=dict(zip(sweep, values, strict=True)))
        if len(swept.name) > LONGEST_NAME:
            raise ValueError(
                f"the sweep of '{of}' gives a name of over {LONGEST_NAME} characters. "
                "Write its entries out, each with a 'name'"
            )
        yield swept
