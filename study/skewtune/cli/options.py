"""Arguments and options that several commands share."""

from collections.abc import Callable
from inspect import Signature
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Argument, Option

from skewtune.api.options import keyword, unpacked

_READ_BY_TYPER = (int | None, float | None, bool | None, list[str] | None)


def option(metavar: str, description: str, *flags: str, **settings: Any) -> Any:
    return Option(..., *flags, metavar=metavar, help=description, **settings)


def argument(metavar: str, description: str) -> Any:
    return Argument(metavar=metavar, help=description)


Study = Annotated[
    str, argument("STUDY", "A study file, a data file with --target, or builtin:NAME.")
]
Directory = Annotated[Path, argument("DIR", "A study directory.")]
Cores = Annotated[int | None, option("N", "How many cores to use. By default, all.", min=1)]
Method = Annotated[str | None, option("NAME", "The method to use. By default, the one that leads.")]
TrustCode = Annotated[
    bool, Option("--trust-code", help="Import the module of a network or estimator of your own.")
]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON document.")]


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command a flag for each of its `**keys`. What Python takes in many forms is text."""
    parameters, keys = unpacked(command)
    for name, annotation in keys.items():
        kind, flag = get_args(annotation)
        typed = kind if kind in _READ_BY_TYPER else str | None
        parameters.append(keyword(name, Annotated[typed, flag]))
    vars(command)["__signature__"] = Signature(parameters)
    return command
