"""Reads a file, a folder or data in memory as a table."""

import os
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from skewtune.data import limits
from skewtune.data.formats import arff, arrays, delimited, folders, lines, parquet, remote, workbook
from skewtune.data.table import Table
from skewtune.data.wording import printable
from skewtune.errors import InputError, spelling_hint
from skewtune.spec.dataset import ReadOptions, local_path

_UNREAD_SUFFIXES = {
    *(".xls", ".xlsb", ".ods", ".json", ".jsonl", ".pkl", ".pickle", ".feather", ".h5", ".mat"),
    *(".sav", ".dta", ".rds", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".pdf"),
}


def read_table(source: Any, options: ReadOptions, expected: Collection[str] = ()) -> Table:
    """A row that holds one of the `expected` column names is taken for the header."""
    if not isinstance(source, str | os.PathLike):
        table = arrays.from_memory(source)
    elif (path := local_path(os.fspath(source))) is not None:
        table = _read_path(path, options, expected)
    else:
        with remote.downloaded(os.fspath(source)) as path:
            table = _read_path(path, options, expected)
    if len(table.cells) == 0:
        raise InputError("it holds no rows.")
    return table


def _read_path(path: Path, options: ReadOptions, expected: Collection[str]) -> Table:
    try:
        if path.is_dir():
            return folders.read_folder(path, options)
        if not path.is_file():
            raise InputError(_absence(path))
        limits.check_bytes(path.stat().st_size, "the file")
        return _read_file(path, options, expected)
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise InputError(f"{path.name} cannot be read: {printable(cause)}.") from None


def _read_file(path: Path, options: ReadOptions, expected: Collection[str]) -> Table:
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        return parquet.read_parquet(path)
    if suffix in (".xlsx", ".xlsm"):
        return workbook.read_workbook(path, options, expected)
    if suffix in (".npz", ".npy"):
        return arrays.read_arrays(path)
    if suffix in folders.IMAGE_SUFFIXES:
        return folders.read_files(path.parent, [path], options)
    if suffix in _UNREAD_SUFFIXES:
        raise InputError(
            f"{suffix} files are not read. Save it as CSV, TSV, xlsx, Parquet, ARFF or npz."
        )
    with lines.opened(path, options.encoding) as text:
        if arff.is_arff(text.head):
            return arff.read_arff(text)
        return delimited.read_delimited(text, options, expected)


def _absence(path: Path) -> str:
    if path.exists():
        return f"{path} is not a regular file."
    neighbours = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
    hint = spelling_hint(path.name, neighbours)
    return printable(f"there is no file {path}. {hint if hint.endswith('?') else ''}".strip())
