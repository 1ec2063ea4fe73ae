"""Arguments and options that several commands share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Study = Annotated[
    str,
    Argument(metavar="STUDY", help="A study file, a data file with --target, or builtin:NAME."),
]
Directory = Annotated[Path, Argument(metavar="DIR", help="A study directory.")]
Target = Annotated[
    str | None,
    Option("--target", metavar="COLUMN", help="A data file's class column: name or position."),
]
Methods = Annotated[
    str | None, Option("--methods", metavar="A,B", help="Methods, or default, all or best.")
]
Objective = Annotated[
    str | None,
    Option(
        "--objective",
        metavar="NAME",
        help="Such as gmean, recall_at_precision=0.8, cost=20:1 or module:function.",
    ),
]
Positive = Annotated[
    str | None,
    Option("--positive", metavar="CLASS", help="The class to flag. By default, the rarest."),
]
Confidence = Annotated[
    float | None,
    Option("--confidence", metavar="P", help="With which the objective's floor must hold."),
]
Time = Annotated[
    str | None,
    Option("--time", metavar="COLUMN", help="Train on earlier rows, test on later ones."),
]
Encoder = Annotated[
    str | None, Option("--encoder", metavar="NAME", help="A pretrained model for images or text.")
]
Sampler = Annotated[
    str | None, Option("--sampler", metavar="NAME", help="tpe, random or module:function.")
]
Engine = Annotated[
    str | None, Option("--engine", metavar="NAME", help="ray, or inline: this process, no Ray.")
]
Trials = Annotated[int | None, Option("--trials", metavar="N", help="Configs per search.")]
Subsample = Annotated[
    str | None,
    Option("--subsample", metavar="N", help="The most training rows of a class; auto or false."),
]
Seed = Annotated[
    int | None, Option("--seed", metavar="N", help="Seeds splits, search and training.")
]
TimeLimit = Annotated[
    str | None,
    Option("--time-limit", metavar="TIME", help="Such as 10m. The study can be resumed later."),
]
Cores = Annotated[
    int | None, Option("--cores", metavar="N", min=1, help="Cores to use. By default, all.")
]
Method = Annotated[
    str | None, Option("--method", metavar="NAME", help="By default, the leading method.")
]
TrustCode = Annotated[
    bool, Option("--trust-code", help="Import the module of a network or estimator of your own.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]


_OVERRIDES: dict[str, Any] = {
    "target": Target,
    "positive": Positive,
    "time": Time,
    "encoder": Encoder,
    "methods": Methods,
    "objective": Objective,
    "confidence": Confidence,
    "sampler": Sampler,
    "trials": Trials,
    "subsample": Subsample,
    "seed": Seed,
    "time_limit": TimeLimit,
}


def takes_overrides(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command's `**overrides` a flag for each key of a study that can be overridden."""

    @wraps(command)
    def with_flags(methods: str | None, **others: Any) -> None:
        names = methods and [name.strip() for name in methods.split(",") if name.strip()]
        command(methods=[] if names == "" else names, **others)

    study, *own, _ = signature(command).parameters.values()
    flags = [
        Parameter(key, Parameter.POSITIONAL_OR_KEYWORD, default=None, annotation=flag)
        for key, flag in _OVERRIDES.items()
    ]
    vars(with_flags)["__signature__"] = Signature([study, *flags, *own])
    with_flags.__annotations__ = command.__annotations__ | _OVERRIDES
    return with_flags
