"""Results go to standard output, and everything else to standard error."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn

from skewtune.common.credentials import without_credentials
from skewtune.common.terminal import console, plain

FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130
STEP_LINE_SECONDS = 5.0


def show(content: Any) -> None:
    """A dict or a pydantic model as JSON, text as it is, and anything else through rich."""
    if hasattr(content, "model_dump"):
        content = content.model_dump(mode="json")
    if isinstance(content, dict):
        json.dump(content, sys.stdout, indent=2)
        print()
    elif isinstance(content, str):
        console().print(plain(content), soft_wrap=True)  # Unwrapped, a path can be copied.
    else:
        console().print(content)


def tell(*messages: str) -> None:
    for message in messages:
        console(stderr=True).print(plain(message), soft_wrap=True)


def fail(code: int, *problems: str) -> NoReturn:
    problems = tuple(map(without_credentials, problems))
    tell(*problems)
    if "--json" in sys.argv:
        show({"errors": problems})
    sys.exit(code)


def step_teller() -> Callable[[str], None]:
    """Tells how far long work is, every few seconds. Quick work stays silent."""
    told = time.monotonic()

    def tell_step(step: str) -> None:
        nonlocal told
        if time.monotonic() - told >= STEP_LINE_SECONDS:
            told = time.monotonic()
            tell(step)

    return tell_step
