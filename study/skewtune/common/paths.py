"""Paths as users type them."""

import os
from pathlib import Path


def user_path(typed: str | os.PathLike[str]) -> Path:
    """With `~` expanded. `Path.expanduser` raises for a name that merely starts with one."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111
