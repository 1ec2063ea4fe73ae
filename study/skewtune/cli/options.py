"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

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
Methods = Annotated[str | None, Option("--methods", metavar="A,B", help="The methods to compare.")]
Objective = Annotated[
    str | None,
    Option("--objective", metavar="NAME", help="What to maximise: gmean, auc, module:function ..."),
]
Sampler = Annotated[
    str | None, Option("--sampler", metavar="NAME", help="tpe, random or module:function.")
]
Engine = Annotated[
    str | None, Option("--engine", metavar="NAME", help="ray, or inline: this process, no Ray.")
]
Trials = Annotated[int | None, Option("--trials", metavar="N", help="Configs per search.")]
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
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]


def method_names(listed: str | None) -> list[str] | None:
    return None if listed is None else [name.strip() for name in listed.split(",") if name.strip()]
