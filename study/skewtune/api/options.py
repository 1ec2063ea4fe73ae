"""The study keys that are also keywords of `run` and `submit`, and flags of the commands.

To offer a field of `StudySpec` or `DatasetSpec` in both ways, add its line here. `--help` imports
this module, so it imports nothing slow.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from inspect import Parameter, cleandoc, signature
from typing import Annotated, Any, ParamSpec, TypedDict, TypeVar, get_args

from typer import Option

from skewtune.common.errors import spelling_hint

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def key(metavar: str, description: str, **settings: Any) -> Any:
    return Option(metavar=metavar, help=description, rich_help_panel="Study keys", **settings)


def _names(typed: str) -> list[str]:
    return [name.strip() for name in typed.split(",") if name.strip()]


def _pairs(typed: str) -> dict[str, str]:
    pairs = (each.rpartition("=") for each in _names(typed))
    return {(name or value).strip(): value.strip() if name else "" for name, _, value in pairs}


class ObjectiveKeys(TypedDict, total=False):
    objective: Annotated[
        Any,
        key(
            "NAME",
            "What to optimise, such as gmean, recall_at_precision=0.8, cost=20:1 or "
            "module:function.",
        ),
    ]
    positive: Annotated[Any, key("CLASS", "The class to flag. By default, the rarest.")]
    confidence: Annotated[
        float | None, key("P", "How sure the objective's floor must be, from 0.5 to below 1.")
    ]


class StudyKeys(ObjectiveKeys, total=False):
    target: Annotated[
        str | int | None,
        key("COLUMN", "A data file's class column: its name, or its position from 1."),
    ]
    group: Annotated[
        str | None,
        key("COLUMN", "Rows that share a value here are never split up. Give none for no groups."),
    ]
    time: Annotated[
        str | None,
        key("COLUMN", "Train on earlier rows and test on later ones. Give none for random splits."),
    ]
    id: Annotated[str | None, key("COLUMN", "Identifies each row. It is not used as a feature.")]
    weight: Annotated[
        str | None, key("COLUMN", "Holds how many rows of the population each row represents.")
    ]
    split: Annotated[str | None, key("COLUMN", "Assigns each row to train, validation or test.")]
    baseline: Annotated[
        str | None, key("COLUMN", "Holds your current model's score, to compare against.")
    ]
    subgroups: Annotated[
        Sequence[str] | str | None,
        key("A,B", "Report the scores for each value of these columns.", parser=_names),
    ]
    monotone: Annotated[
        Mapping[str, str] | None,
        key(
            "A=WAY,B=WAY",
            "Let the probability move only one way with a column: increasing or decreasing.",
            parser=_pairs,
        ),
    ]
    encoder: Annotated[str | None, key("NAME", "Embed images or text with this pretrained model.")]
    methods: Annotated[
        Sequence[Any] | str | None,
        key(
            "A,B",
            "The methods to compare, or one of the sets default, all and best.",
            parser=_names,
        ),
    ]
    reference: Annotated[
        str | None, key("METHOD", "Give differences against this method, and not the leader.")
    ]
    sampler: Annotated[Any, key("NAME", "What proposes configs: tpe, random or module:function.")]
    trials: Annotated[int | None, key("N", "How many configs each search tries.")]
    subsample: Annotated[
        int | str | None,
        key("N", "Train on at most this many rows of each class. Also auto, or false for all."),
    ]
    seed: Annotated[int | None, key("N", "The seed of the splits, the search and the training.")]
    time_limit: Annotated[
        float | str | None,
        key("TIME", "End within this time, such as 10m. You can resume the study later."),
    ]


class LocalKeys(StudyKeys, total=False):
    engine: Annotated[str | None, key("NAME", "Where to train: ray, or inline for this process.")]


def unpacked(function: Callable[..., Any]) -> tuple[list[Parameter], dict[str, Any]]:
    """A function's own parameters, and the fields of its `**keys: Unpack[...]`, if it has one."""
    parameters = list(signature(function).parameters.values())
    if parameters[-1].kind is not Parameter.VAR_KEYWORD:
        return parameters, {}
    (keys,) = get_args(parameters.pop().annotation)
    return parameters, keys.__annotations__


def keyword(name: str, annotation: Any) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def documented(docstring: str, keys: Mapping[str, Any]) -> str:
    """The docstring, with each key's help added to its `Args`."""
    lines = "".join(f"    {name}: {get_args(each)[1].help}\n" for name, each in keys.items())
    return cleandoc(docstring).replace("\nReturns:", f"{lines}\nReturns:")


def with_keywords(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Lists a function's `**keys` in its signature and docstring, and refuses any other."""
    parameters, keys = unpacked(function)
    parameters += [keyword(name, get_args(annotation)[0]) for name, annotation in keys.items()]
    known = [parameter.name for parameter in parameters]

    @wraps(function)
    def checked(*arguments: Arguments.args, **given: Arguments.kwargs) -> Returned:
        for name in given.keys() - known:
            hint = spelling_hint(name, known)
            raise TypeError(f"{function.__name__}() takes no keyword '{name}'. {hint}")
        return function(*arguments, **given)

    vars(checked)["__signature__"] = signature(function).replace(parameters=parameters)
    checked.__doc__ = documented(checked.__doc__ or "", keys)
    return checked
