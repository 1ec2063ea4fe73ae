"""The reference of the commands, from the Typer app."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from typer.main import get_command

from skewtune.cli.app import app

EXAMPLE = "Example: "


def page() -> Iterator[str]:
    group: Any = get_command(app)
    yield _table(group.params, "`skewtune` itself")
    for panel, commands in groupby(group.commands.values(), lambda each: each.rich_help_panel):
        yield f"## {panel}"
        for command in commands:
            yield from _command(command)


def _command(command: Any) -> Iterator[str]:
    yield f"### {command.name}"
    needed = [_typed(each) for each in command.params if each.required or _is_argument(each)]
    yield f"`{' '.join(['skewtune', command.name, *needed])}`"
    for paragraph in command.help.split("\n\n"):
        is_example = paragraph.startswith(EXAMPLE)
        yield f"```sh\n{paragraph.removeprefix(EXAMPLE)}\n```" if is_example else paragraph
    for panel, parameters in groupby(command.params, lambda each: each.rich_help_panel):
        yield _table(list(parameters), panel or "Argument or flag")


def _table(parameters: list[Any], title: str) -> str:
    rows = (f"| `{_typed(each)}` | {_meaning(each)} |" for each in parameters)
    return "\n".join([f"| {title} | Meaning |", "|---|---|", *rows])


def _is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def _typed(parameter: Any) -> str:
    if _is_argument(parameter):
        return str(parameter.metavar)
    flags = ", ".join([*parameter.opts, *parameter.secondary_opts])
    return (
        flags if parameter.is_flag else f"{flags} {parameter.metavar or flags.lstrip('-').upper()}"
    )


def _meaning(parameter: Any) -> str:
    sentences = [parameter.help]
    if choices := parameter.type_descriptor.choices:
        sentences.append(f"One of {', '.join(f'`{choice}`' for choice in choices)}.")
    if parameter.default and not parameter.required:
        sentences.append(f"By default, `{parameter.default}`.")
    return " ".join(sentences)
