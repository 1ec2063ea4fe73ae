"""Results go to standard output, and everything else to standard error."""

import json
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from skewtune.common.terminal import console, plain

if TYPE_CHECKING:
    from rich.console import RenderableType

    from skewtune.results.model import Results

FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130
STEP_LINE_SECONDS = 5.0


def show(content: "RenderableType") -> None:
    """Text is never markup, and is not wrapped, so that paths and links can be copied."""
    if isinstance(content, str):
        console().print(plain(content), soft_wrap=True)
    else:
        console().print(content)


def tell(message: str) -> None:
    console(stderr=True).print(plain(message), soft_wrap=True)


def step_teller() -> Callable[[str], None]:
    """Tells how far long work is, every few seconds. Quick work stays silent."""
    told = time.monotonic()

    def tell_step(step: str) -> None:
        nonlocal told
        if time.monotonic() - told >= STEP_LINE_SECONDS:
            told = time.monotonic()
            tell(step)

    return tell_step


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
