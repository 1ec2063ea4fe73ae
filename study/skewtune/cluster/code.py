"""The code that a job runs: this very skewtune, and the user's own modules."""

import ast
import io
import sys
import zipfile
from collections.abc import Iterator
from importlib.metadata import requires, version
from importlib.resources import files
from pathlib import Path

from skewtune.common.errors import InputError
from skewtune.planning.plan import Plan
from skewtune_trainables.own_code import OWN_PACKAGES

MOST_OWN_BYTES = 32 * 2**20


def code_archive(plan: Plan) -> bytes:
    """The same bytes for the same code, so that each node unpacks it once."""
    content: dict[str, bytes] = {}
    for folder in reversed(plan.code.folders):
        content |= own_modules(set(plan.code.modules), Path(folder))
    for package in OWN_PACKAGES:
        root = Path(str(files(package)))
        content |= {_name(path, root.parent): path.read_bytes() for path in _files_below(root)}
    content[f"skewtune-{version('skewtune')}.dist-info/METADATA"] = _metadata()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(content):
            archive.writestr(zipfile.ZipInfo(name), content[name], zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def own_modules(wanted: set[str], folder: Path) -> dict[str, bytes]:
    """Those that lie in the folder, and what they import from it. The rest must be installed."""
    content: dict[str, bytes] = {}
    seen, waiting = {*OWN_PACKAGES, *sys.stdlib_module_names}, set(wanted)
    while waiting := waiting - seen:
        seen.add(module := waiting.pop())
        single = folder / f"{module}.py"
        for path in [single] if single.is_file() else _files_below(folder / module, "*.py"):
            content[_name(path, folder)] = source = path.read_bytes()
            waiting |= set(_imports(source, path))
    if sum(map(len, content.values())) > MOST_OWN_BYTES:
        raise InputError(
            f"The study's own code is larger than the limit of {MOST_OWN_BYTES // 2**20} MiB. "
            "Install it on the cluster instead."
        )
    return content


def _imports(source: bytes, path: Path) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid Python: {error}") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _files_below(root: Path, pattern: str = "*") -> list[Path]:
    return [p for p in root.rglob(pattern) if p.is_file() and "__pycache__" not in p.parts]


def _name(path: Path, root: Path) -> str:
    return path.relative_to(root).as_posix()


def _metadata() -> bytes:
    lines = ["Metadata-Version: 2.1", "Name: skewtune", f"Version: {version('skewtune')}"]
    lines += [f"Requires-Dist: {requirement}" for requirement in requires("skewtune") or ()]
    return "\n".join(lines).encode()
