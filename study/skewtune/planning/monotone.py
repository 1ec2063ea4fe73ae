"""Which methods can hold a data set's `monotone` columns."""

from collections.abc import Sequence

from skewtune.common.errors import InputError
from skewtune.results.wording import listing
from skewtune.store.manifest import MethodPlan
from skewtune_spaces import Choices, Params
from skewtune_trainables.methods import METHODS, find_method

UNORDERED_ENCODINGS = ("kernel", "splines")


def holding_monotone(methods: Sequence[MethodPlan], notes: list[str]) -> tuple[MethodPlan, ...]:
    """The others are left out, with a note."""
    held = {method.name: _holding(method) for method in methods}
    kept = tuple(filter(None, held.values()))
    able = ", ".join(name for name, method in METHODS.items() if method.holds_monotone)
    if not any(method.is_searched for method in kept):
        raise InputError(f"monotone: no method of the study supports it. These do: {able}.")
    if left_out := [name for name, method in held.items() if not method]:
        verb = "is" if len(left_out) == 1 else "are"
        notes.append(
            f"{listing(left_out)} cannot enforce 'monotone', and {verb} left out. These can: "
            f"{able}."
        )
    return kept


def _holding(method: MethodPlan) -> MethodPlan | None:
    if method.is_blend:
        return method
    domains = method.space.domains()
    encoding = domains.get("encoding")
    choices = encoding.choices if isinstance(encoding, Choices) else (encoding,)
    ordered = tuple(choice for choice in choices if choice not in UNORDERED_ENCODINGS)
    if not (ordered and find_method(method.method).holds_monotone):
        return None
    if isinstance(encoding, Choices):
        domains["encoding"] = encoding.model_copy(update={"choices": ordered})
    portfolio = (
        each for each in method.portfolio if each.get("encoding") not in UNORDERED_ENCODINGS
    )
    return method.model_copy(update={"space": Params.of(domains), "portfolio": tuple(portfolio)})
