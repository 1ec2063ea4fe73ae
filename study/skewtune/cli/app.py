"""The list of commands, and how each way of ending becomes an exit code."""

import logging
import signal
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from skewtune.cli import browsing, cluster, models, running, upkeep
from skewtune.cli.options import with_flags
from skewtune.cli.output import BAD_INPUT, FAILED, fail, show
from skewtune.common.errors import InputError, SkewtuneError, system_cause


def _without_flag_types(parameters: list[Any]) -> list[Any]:
    """Typer would show `<bool>` beside a flag, as if it took a value."""
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
    return parameters


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_flag_types(super().get_params(ctx))


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_flag_types(super().get_params(ctx))


app = typer.Typer(
    cls=_Group,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Run a study": (running.run, running.check, running.init, running.datasets),
    "Look at it": (browsing.results, browsing.explain, browsing.report, browsing.ui),
    "Use its models": (models.export, models.predict, upkeep.evaluate, upkeep.refit),
    "On a cluster": (
        *(cluster.submit, cluster.status, cluster.logs),
        *(cluster.stop, cluster.fetch, cluster.sync),
    ),
}
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        app.command(cls=_Command, rich_help_panel=_panel)(with_flags(_command))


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
        fail(error.exit_code, error.format_message())
    except InputError as error:
        fail(BAD_INPUT, *error.problems)
    except SkewtuneError as error:
        fail(FAILED, str(error))
    except OSError as error:
        fail(FAILED, system_cause(error))
    except MemoryError:
        fail(FAILED, "There is not enough memory.")
