"""Finds what a package's modules declare, so that a new method or model is a file and no more."""

from collections.abc import Iterator
from importlib import import_module
from pkgutil import iter_modules
from typing import Any


def declared_in(*packages: str) -> Iterator[Any]:
    """The module-level values of these subpackages' modules, in alphabetical order of module."""
    for package in (import_module(f"{__package__}.{name}") for name in packages):
        for module in iter_modules(package.__path__):
            yield from list(vars(import_module(f"{package.__name__}.{module.name}")).values())
