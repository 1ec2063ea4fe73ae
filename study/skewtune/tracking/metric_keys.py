"""Users' names as keys of metrics, params and tags, where MLflow refuses most punctuation."""

import posixpath
import re
import unicodedata
import zlib
from collections.abc import Sequence
from itertools import chain, count

LONGEST_KEY = 200

_SPELLED = {"<": "lt", ">": "gt", "=": "eq", "+": "plus", "%": "percent", "&": "and"}


def objective_key(objective: str) -> str:
    """A user's `module:function` keeps its module, so that `mine:loss` is not `val_loss`."""
    return _likeness(objective.partition("=")[0].replace(":", "."))


def param_key(name: str) -> str:
    """A name that MLflow takes stays as it is. A checksum keeps the others apart, in every run."""
    is_plain_path = posixpath.normpath(name) == name != "." and not name.startswith(("..", "/"))
    if is_plain_path and re.fullmatch(r"[\w.\- :/]{1,250}", name):
        return name
    return f"{_likeness(name).lstrip('.')}-{zlib.crc32(name.encode(errors='replace')):08x}"


def class_keys(classes: Sequence[str]) -> list[str]:
    """A name that MLflow takes stays as it is. Keys differ even where case is ignored."""
    keys = [_likeness(name) for name in classes]
    taken: set[str] = set()
    for position in sorted(range(len(keys)), key=lambda at: keys[at] != classes[at]):
        stem = keys[position]
        candidates = chain([stem], (f"{stem}_{number}" for number in count(2)))
        keys[position] = next(key for key in candidates if key.casefold() not in taken)
        taken.add(keys[position].casefold())
    return keys


def _likeness(name: str) -> str:
    spelled = "".join(
        f"/{_SPELLED[sign]}/" if sign in _SPELLED else sign
        for sign in unicodedata.normalize("NFC", name)
    )
    key = "_".join(re.findall(r"[\w.\- ]+", spelled))[:LONGEST_KEY].strip()
    return key if key.strip(".") else "class"
