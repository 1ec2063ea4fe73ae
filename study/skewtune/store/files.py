"""Files that are whole or absent, under names that any text can have."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from skewtune.common.errors import InputError

FORMAT_VERSION = 1
"""Of what commands print as JSON, and of the small files that need no migration."""
STUDY_VERSION = EXPORT_VERSION = 3
PARTIAL_SUFFIX = ".partial"

Stored = TypeVar("Stored")
Migration = Callable[[dict[str, Any]], dict[str, Any]]


class DamagedError(InputError):
    def __init__(self, path: Path, cause: object, remedy: str = "") -> None:
        state = f"is damaged: {str(cause).rstrip('.')}" if path.exists() else "is missing"
        self.damage = f"{path} {state}."
        super().__init__(f"{self.damage} {remedy}".strip())


def write_whole(path: Path, content: bytes | str) -> None:
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def read_stored(
    path: Path, model: type[Stored], remedy: str = "", migration: Migration = dict
) -> Stored:
    """A versioned JSON file, as a pydantic model or a dataclass that knows its newest version."""
    return parse_stored(path.read_bytes(), path, model, remedy, migration)


def parse_stored(
    text: bytes, path: Path, model: type[Stored], remedy: str = "", migration: Migration = dict
) -> Stored:
    fields = getattr(model, "model_fields", None) or getattr(model, "__dataclass_fields__", {})
    try:
        content = json.loads(text)
        version = content.get("format_version", 0) if isinstance(content, dict) else 0
        if version > (newest := fields["format_version"].default):
            raise InputError(f"{path} was written by a newer skewtune. Upgrade to open it.")
        content = migration(content) if 0 < version < newest else content
        stored: Stored = adapter(model).validate_python(content)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise DamagedError(path, cause, remedy) from error
    return stored


adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def folder_name(name: str) -> str:
    """The name itself where it is safe on any file system, else a unique likeness of it."""
    safe = re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII).strip("._-")[:80]
    if safe == name:
        return name
    return f"{safe or 'name'}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"


def write_for_user(path: Path, content: bytes | str) -> None:
    """A file at a path that the user named, which may be one that cannot be written."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    try:
        write_whole(path, content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
