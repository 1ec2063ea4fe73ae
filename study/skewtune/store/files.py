"""Files that are whole or absent, under names that any text can have."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from skewtune.errors import InputError

FORMAT_VERSION = 1
PARTIAL_SUFFIX = ".partial"

Stored = TypeVar("Stored", bound=BaseModel)


def write_whole(path: Path, content: bytes | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    with partial.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def read_stored(path: Path, model: type[Stored]) -> Stored:
    """A versioned JSON file."""
    try:
        content = json.loads(path.read_bytes())
        if isinstance(content, dict) and content.get("format_version", 0) > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer skewtune. Upgrade to open it.")
        return model.model_validate(content)
    except (ValueError, TypeError, RecursionError) as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise InputError(f"{path} is damaged: {cause}") from error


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
