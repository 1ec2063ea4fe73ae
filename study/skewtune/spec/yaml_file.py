"""Reads and writes YAML 1.2, in which `1e-4` is a number and `no` is text."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from skewtune.common.credentials import without_credentials
from skewtune.common.errors import InputError

MOST_BYTES = 1_000_000
MOST_DEPTH = 30
MOST_VALUES = 100_000
"""With every alias written out."""


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > MOST_BYTES:
        raise InputError(f"{path} is larger than the limit of {MOST_BYTES:,} bytes.")
    try:
        _check_size(content, path)
        return YAML(typ="safe", pure=True).load(content)
    except (YAMLError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise InputError(without_credentials(f"{path}{line}: not valid YAML: {problem}")) from None


def to_yaml(content: Any) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.ignore_aliases = lambda _: True
    yaml.default_flow_style, yaml.width = None, 100
    text = io.StringIO()
    yaml.dump(content, text)
    return text.getvalue()


def _check_size(content: bytes, path: Path) -> None:
    values = 0
    opened: list[tuple[str | None, int]] = []
    anchor_sizes: dict[str | None, int] = {}
    for event in YAML(typ="safe", pure=True).parse(content):
        if isinstance(event, events.CollectionStartEvent):
            opened.append((event.anchor, values))
            anchor_sizes[event.anchor] = MOST_VALUES  # While open, an alias to it never ends.
        elif isinstance(event, events.CollectionEndEvent):
            anchor, values_before = opened.pop()
            anchor_sizes[anchor] = values - values_before
        values += anchor_sizes.get(event.anchor, 1) if isinstance(event, events.AliasEvent) else 1
        if len(opened) > MOST_DEPTH:
            raise InputError(f"{path} is nested deeper than the limit of {MOST_DEPTH} levels.")
        if values > MOST_VALUES:
            raise InputError(
                f"{path} holds more than the limit of {MOST_VALUES:,} values, "
                "once its aliases are written out."
            )
