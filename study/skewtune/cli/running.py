"""The command `run`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from skewtune.cli import options
from skewtune.cli.output import FAILED, INTERRUPTED, show, show_json, tell

_KEPT = "Interrupted. Finished rounds are kept: the same command goes on from there."


@options.takes_overrides
def run(
    study: options.Study,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The study directory. By default, studies/NAME."),
    ] = None,
    engine: options.Engine = None,
    cores: options.Cores = None,
    as_json: options.Json = False,
    **overrides: Any,
) -> None:
    """Run a study on this machine, or go on with it."""
    try:
        from skewtune.api import local
        from skewtune.report.leaderboard import summary

        results = local.run(study, out, engine=engine, cores=cores, **overrides)
    except KeyboardInterrupt:
        tell(_KEPT)
        if as_json:
            show_json({"errors": [_KEPT]})
        raise typer.Exit(INTERRUPTED) from None
    show_json(results) if as_json else show(summary(results))
    if results.error and (as_json or not sys.stdout.isatty()):  # Else the summary showed it.
        tell(results.error)
    if any(dataset.selected for dataset in results.datasets):
        tell(_next_steps(Path(results.directory)))
    if results.state != "finished":
        raise typer.Exit(FAILED)


def _next_steps(directory: Path) -> str:
    if directory.is_relative_to(Path.cwd()):
        directory = directory.relative_to(Path.cwd())
    typed = shlex.quote(str(directory))
    steps = {
        f"report {typed}": "all tables and plots",
        f"ui {typed}": "every run, in MLflow",
        f"export {typed} --to exports": "the best model",
    }
    width = max(map(len, steps))
    return "\nNext: " + "\n      ".join(
        f"skewtune {step:{width}}  # {gives}" for step, gives in steps.items()
    )
