"""Results go to standard output, and everything else to standard error."""

import json
import sys
from typing import TYPE_CHECKING, Any

from skewtune.terminal import console, plain

if TYPE_CHECKING:
    from rich.console import RenderableType

    from skewtune.results.model import Results

FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130


def show(content: "RenderableType") -> None:
    """Text is never markup, and is not wrapped, so that paths and links can be copied."""
    if isinstance(content, str):
        console().print(plain(content), soft_wrap=True)
    else:
        console().print(content)


def tell(message: str) -> None:
    console(stderr=True).print(plain(message), soft_wrap=True)


def show_json(content: Any) -> None:
    """A pydantic model, or plain values."""
    if hasattr(content, "model_dump"):
        content = content.model_dump(mode="json")
    json.dump(content, sys.stdout, indent=2)
    print()


def show_results(results: "Results", as_json: bool) -> None:
    from skewtune.report.leaderboard import leaderboard

    if as_json:
        show_json(results)
    else:
        show(leaderboard(results))
