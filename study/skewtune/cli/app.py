"""The list of commands, and how each way of ending becomes an exit code."""

import logging
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from skewtune.cli import browsing, cluster, models, preparing, running
from skewtune.cli.output import BAD_INPUT, FAILED, show, show_json, tell
from skewtune.common.credentials import without_credentials
from skewtune.common.errors import InputError, SkewtuneError, system_cause

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Run a study": (running.run, preparing.check, preparing.init, preparing.datasets),
    "Look at it": (browsing.results, browsing.explain, browsing.report, browsing.ui),
    "Use its models": (models.export, models.predict),
    "On a cluster": (
        *(cluster.submit, cluster.status, cluster.logs),
        *(cluster.stop, cluster.fetch, cluster.sync),
    ),
}
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        show(f"skewtune {version('skewtune')}")
        raise typer.Exit


@app.callback()
def _skewtune(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Which way of training is best for your imbalanced data, and how sure can you be?"""


def run_command() -> None:
    for ending in signal.Signals:  # Windows has no SIGHUP.
        if ending.name in ("SIGTERM", "SIGHUP") and signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, signal.default_int_handler)
    logging.getLogger("skewtune").addHandler(logging.StreamHandler())
    try:
        # Standalone, Typer shows a mistake in the arguments by itself, and so not as JSON.
        sys.exit(app(prog_name="skewtune", standalone_mode="--json" not in sys.argv) or 0)
    except typer.TyperException as error:
        _refuse((error.format_message(),), error.exit_code)
    except InputError as error:
        _refuse(error.problems, BAD_INPUT)
    except SkewtuneError as error:
        _refuse((str(error),), FAILED)
    except OSError as error:
        _refuse((system_cause(error),), FAILED)
    except MemoryError:
        _refuse(("There is not enough memory.",), FAILED)


def _refuse(problems: tuple[str, ...], code: int) -> None:
    problems = tuple(map(without_credentials, problems))
    tell("\n".join(problems))
    if "--json" in sys.argv:
        show_json({"errors": problems})
    sys.exit(code)
