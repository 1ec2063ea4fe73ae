"""Users' code: found by its `module:name`, sent to workers, and blamed by file and line."""

import inspect
import io
import re
import sys
import sysconfig
import traceback
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib import invalidate_caches
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

NAME = re.compile(r"[\w.]+:[\w.]+")
OWN_PACKAGES = ("skewtune", "skewtune_trainables", "skewtune_spaces")
LONGEST_CAUSE = 500

GIVEN: dict[str, Any] = {}
"""Objects that were handed over in Python, by the names that studies and records use for them."""


class CodeError(ValueError):
    """A mistake in a user's code. The message is meant for the user."""


def is_code(value: object) -> bool:
    return isinstance(value, str) and bool(NAME.fullmatch(value))


def load(name: str) -> Any:
    if name in GIVEN:
        return GIVEN[name]
    module, _, attribute = name.partition(":")
    try:
        return resolve_name(name)
    except (Exception, SystemExit) as error:
        cause = describe(error)
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            cause = f"there is no module '{module}'."
        elif isinstance(error, AttributeError) and module in sys.modules:
            found = sys.modules[module]
            file = getattr(found, "__file__", module)
            cause = f"{file} has no '{attribute}'.{_hint(found, attribute)}"
        raise CodeError(f"'{name}' cannot be imported: {cause}") from error


def load_function(name: str) -> Any:
    if not callable(function := load(name)):
        raise CodeError(f"'{name}' should be a function or class, not a {type(function).__name__}.")
    return function


@contextmanager
def importable(*folders: str | Path | None) -> Iterator[None]:
    """Modules are looked for among the installed ones, then in these folders.

    Those found there are forgotten afterwards, so that an edit, or another study's module of the
    same name, is seen the next time.
    """
    added = [f for f in dict.fromkeys(map(str, filter(None, folders))) if f not in sys.path]
    before = set(sys.modules)
    sys.path.extend(added)
    invalidate_caches()
    try:
        yield
    finally:
        for name in [n for n in set(sys.modules) - before if import_folder(n) in added]:
            del sys.modules[name]
        sys.path[:] = [folder for folder in sys.path if folder not in added]


def import_folder(module: str) -> str | None:
    """The entry of the search path in which an imported module was found."""
    top = vars(sys.modules.get(module.partition(".")[0]) or ModuleType(""))
    place = next(iter(top.get("__path__") or [top.get("__file__")]), None)
    return str(Path(place).parent) if isinstance(place, str) else None


@dataclass(frozen=True)
class Code:
    """What another process needs to `load` a study's names. It travels, and is never stored."""

    folders: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    """The top-level modules that it starts from."""
    pickled: bytes = b""
    """The objects that were given in Python. One with no module to import goes by value."""

    @classmethod
    def of(cls, names: Collection[str], folder: Path | None) -> "Code":
        import cloudpickle

        given = {name: GIVEN[name] for name in names if name in GIVEN}
        used: set[str] = set()

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            def reducer_override(self, thing: Any) -> Any:
                is_module = isinstance(thing, ModuleType)
                used.add(str(thing.__name__ if is_module else getattr(thing, "__module__", "")))
                return super().reducer_override(thing)

        buffer = io.BytesIO()
        with blamed(next(iter(given), ""), "or other code cannot be sent to a worker"):
            Pickler(buffer).dump(given)
        own = {n for n in used - {"__main__"} if _is_users_module(sys.modules.get(n))}
        folders = dict.fromkeys(map(str, filter(None, [folder, *map(import_folder, sorted(own))])))
        modules = {re.split("[.:]", name)[0] for name in (*own, *(set(names) - set(given)))}
        return cls(tuple(folders), tuple(sorted(modules)), buffer.getvalue() if given else b"")

    @contextmanager
    def loadable(self) -> Iterator[None]:
        import pickle

        with importable(*self.folders):
            GIVEN.update(pickle.loads(self.pickled) if self.pickled else {})
            yield


@contextmanager
def blamed(name: str, what: str = "failed") -> Iterator[None]:
    """Turns any exception into one that says whose it is. A lack of memory is nobody's."""
    try:
        yield
    except CodeError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise
        raise CodeError(f"{located(name)} {what}: {describe(error)}") from error


def located(name: str) -> str:
    """The name in quotes, with the file and line of its definition where they are known."""
    with suppress(CodeError, TypeError, OSError):
        thing = load(name)
        thing = inspect.unwrap(thing.func if isinstance(thing, partial) else thing)
        if inspect.isfunction(thing):
            return f"'{name}' ({thing.__code__.co_filename}, line {thing.__code__.co_firstlineno})"
        return f"'{name}' ({inspect.getfile(thing)}, line {inspect.getsourcelines(thing)[1]})"
    return f"'{name}'"


def describe(error: BaseException) -> str:
    """On one line, with the place in the user's own files where it was raised."""
    message = " ".join(str(error).split())[:LONGEST_CAUSE]
    if isinstance(error, CodeError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    ours = [index for index, frame in enumerate(frames) if _is_ours(frame.filename)]
    own = [frame for frame in frames[min(ours, default=0) :] if is_users_file(frame.filename)]
    place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {message}{place}"


def is_out_of_memory(error: BaseException) -> bool:
    """torch's CPU allocator, cuBLAS, cuDNN and a new CUDA context raise plain RuntimeErrors."""
    signs = r"CPUAllocator|out of memory|_ALLOC(ATION)?_FAILED|cudaErrorMemoryAllocation"
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and bool(re.search(signs, str(error)))


@cache
def is_users_file(file: str) -> bool:
    """Neither Python's, nor an installed package's, nor skewtune's."""
    parts = Path(file).parts
    installed = "site-packages" in parts or "dist-packages" in parts
    pythons = file.startswith((sysconfig.get_path("stdlib"), "<frozen")) or file.endswith(".pyx")
    return not (installed or pythons or _is_ours(file))


def _is_ours(file: str) -> bool:
    packages = (getattr(sys.modules.get(package), "__path__", ()) for package in OWN_PACKAGES)
    return any(Path(file).is_relative_to(folder) for folders in packages for folder in folders)


def _is_users_module(module: object) -> bool:
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return isinstance(file, str) and Path(file).is_absolute() and is_users_file(file)


def _hint(module: ModuleType, attribute: str) -> str:
    from difflib import get_close_matches

    nearest = get_close_matches(attribute, vars(module), n=1)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""
