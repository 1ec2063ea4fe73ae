"""A Parquet file, or a folder of parts as Spark, Hive and Arrow write it."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skewtune.common.errors import InputError
from skewtune.data import limits
from skewtune.data.formats.frames import from_arrow
from skewtune.data.formats.splits import given_test, split_named
from skewtune.data.table import Table, from_frame
from skewtune.data.wording import listed, printable, quoted
from skewtune.spec.dataset import DatasetSpec, ReadOptions

SUFFIXES = (".parquet", ".pq", ".parq")
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(path: Path) -> Table:
    return from_frame(_as_frame(_contents([path])))


def is_bookkeeping(relative: Path) -> bool:
    """Such as `_SUCCESS`, `_metadata` and what lies in `_temporary`."""
    return any(name.startswith("_") and "=" not in name for name in relative.parts)


def is_part(path: Path, folder: Path) -> bool:
    if is_bookkeeping(path.relative_to(folder)):
        return False
    if path.suffix:
        return path.suffix.lower() in SUFFIXES
    with path.open("rb") as file:  # Hive's parts have no suffix.
        return file.read(4) == b"PAR1"


def read_parts(folder: Path, paths: list[Path], options: ReadOptions) -> Table:
    """A folder such as `year=2024` gives a column, whose cells are read like a CSV file's."""
    ways = _ways(folder, paths)
    limits.check_bytes(sum(path.stat().st_size for path in paths), "the folder")
    contents = _contents([folder / way for way in ways])
    frame, notes = _as_frame(contents), _uneven([content.schema for content in contents])

    part_of_row = np.repeat(np.arange(len(ways)), list(map(len, contents)))
    keys = pd.DataFrame(list(map(_partition, ways)), dtype="str")
    keys = keys.drop(columns=frame.columns, errors="ignore")
    limits.check_shape(len(frame), frame.shape[1] + keys.shape[1])
    limits.check_bytes(
        sum(len(str(w.parent)) * len(c) for w, c in zip(ways, contents, strict=True))
    )
    table = from_frame(frame.assign(**{k: keys[k].array[part_of_row] for k in keys.columns}))

    tops, is_test = np.array([way.parts[0] for way in ways], object), None
    if isinstance(options, DatasetSpec) and all(split_named(t) and "=" not in t for t in tops):
        is_test = given_test(tops[part_of_row].tolist(), not options.test_path, notes)
    return replace(table, is_test=is_test, notes=(*table.notes, *notes))


class ParquetBatches:
    """The rows of a file, or of a folder's parts, some at a time and with no limit on all."""

    def __init__(self, folder: Path, paths: list[Path]) -> None:
        import pyarrow.parquet as pq

        self._folder = folder
        self._ways = _ways(folder, paths) if paths != [folder] else [Path()]
        schemas, self.rows, self.bytes = [], 0, 0
        for path in (folder / way for way in self._ways):
            with _refusing(path), pq.ParquetFile(path) as file:
                schemas.append(file.schema_arrow)
                groups = map(file.metadata.row_group, range(file.num_row_groups))
                self.rows += file.metadata.num_rows
                self.bytes += sum(group.total_byte_size for group in groups)
        self.schema = _together([schema.empty_table() for schema in schemas]).schema
        self._notes = _uneven(schemas)
        limits.check_shape(columns=len(self.schema))

    def tables(self, size: int) -> Iterator[Table]:
        """Each of about `size` bytes."""
        keys = pd.DataFrame(list(map(_partition, self._ways)), dtype="str")
        keys, done = keys.drop(columns=self.schema.names, errors="ignore"), 0
        for at, way in enumerate(self._ways):
            for content in self._contents(self._folder / way, size):
                whole = _together([self.schema.empty_table(), content])
                frame, own = _as_frame([_from_row(done, whole)]), np.full(len(whole), at)
                table = from_frame(frame.assign(**{k: keys[k].array[own] for k in keys.columns}))
                cells = table.cells.set_axis(table.cells.index + done)
                yield replace(table, cells=cells, notes=(*table.notes, *self._notes))
                done += len(whole)

    def _contents(self, path: Path, size: int) -> Iterator[pa.Table]:
        import pyarrow.parquet as pq

        rows = max(1, size // (8 * len(self.schema) + self.bytes // max(self.rows, 1)))
        with _refusing(path):
            schema = pq.read_metadata(path).schema
            columns = map(schema.column, range(len(schema)))
            texts = [column.path for column in columns if column.physical_type == "BYTE_ARRAY"]
            sparing = {"buffer_size": 2**16, "pre_buffer": False}
            with pq.ParquetFile(path, read_dictionary=texts, **sparing) as file:
                first = next(file.iter_batches(rows, columns=texts, use_threads=False), None)
                text_size = _text_size(pa.table(first)) if first and texts else 0
            with pq.ParquetFile(path, **sparing) as file:
                rows = max(1, rows * size // max(size, text_size))
                yield from map(pa.table, file.iter_batches(rows, use_threads=False))


def _from_row(first: int, content: pa.Table) -> pa.Table:
    """pandas stores an index that counts as its ends alone, which are those of the whole file."""
    if not (layout := content.schema.pandas_metadata):
        return content
    for index in layout.get("index_columns", ()):
        if isinstance(index, dict):
            index["start"] += first * index["step"]
            index["stop"] = index["start"] + len(content) * index["step"]
    return content.replace_schema_metadata({"pandas": json.dumps(layout)})


def _ways(folder: Path, paths: list[Path]) -> list[Path]:
    if any((folder / log).is_dir() for log in ("_delta_log", ".hoodie")):
        raise InputError(
            "it is a Delta or Hudi table, whose files also hold deleted and replaced rows. "
            "Save the table as plain Parquet."
        )
    return sorted((path.relative_to(folder) for path in paths), key=_with_numbers_by_value)


def _uneven(schemas: list[pa.Schema]) -> list[str]:
    columns = [set(schema.names) for schema in schemas]
    if uneven := sorted(set.union(*columns) - set.intersection(*columns)):
        return [f"Only some of its files have {listed(uneven)}. The others get missing values."]
    return []


def _with_numbers_by_value(path: Path) -> tuple[list[str | int], Path]:
    pieces = re.split(r"(\d+)", path.as_posix())
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)], path


def _partition(path: Path) -> dict[str, str | None]:
    pairs = (map(unquote, name.split("=", 1)) for name in path.parts[:-1] if "=" in name)
    return {key: None if value == NULL_PARTITION else value for key, value in pairs}


def _contents(paths: Sequence[Path]) -> list[pa.Table]:
    """The limits are on all files together, and are checked before any is unpacked."""
    import pyarrow.parquet as pq

    rows = values = size = text_size = 0
    names: set[str] = set()
    texts: dict[Path, list[str]] = {}
    for path in paths:
        with _refusing(path):
            metadata = pq.read_metadata(path)
            groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
            columns = [metadata.schema.column(index) for index in range(metadata.num_columns)]
            names.update(column.path for column in columns)
            rows += metadata.num_rows
            limits.check_shape(rows, max(len(names), len(columns)))
            size += sum(group.total_byte_size for group in groups)
            limits.check_bytes(size)
            values += sum(g.column(at).num_values for g in groups for at in range(len(columns)))
            limits.check_shape(cells=values)
            texts[path] = [c.path for c in columns if c.physical_type == "BYTE_ARRAY"]
    for path in paths:
        with _refusing(path), pq.ParquetFile(path, read_dictionary=texts[path]) as file:
            text_size += _text_size(file.read(texts[path], use_threads=False))
            limits.check_bytes(text_size)
    contents = []
    for path in paths:
        with _refusing(path), pq.ParquetFile(path) as file:
            contents.append(file.read(use_threads=False))
    return contents


def _text_size(texts: pa.Table) -> int:
    """A file holds a repeated text once, so its stated size says little."""
    return sum(
        pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0
        for column in texts.columns
        for chunk in column.chunks
        if pa.types.is_dictionary(chunk.type)
    )


def _together(contents: list[pa.Table]) -> pa.Table:
    if all(content.schema == contents[0].schema for content in contents):
        return pa.concat_tables(contents)
    try:
        return pa.concat_tables(contents, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"its files do not fit together: {printable(str(error))}") from None


def _as_frame(contents: list[pa.Table]) -> pd.DataFrame:
    """An index that pandas stored under a name gives columns."""
    whole = _together(contents)
    with _refusing():
        frame = from_arrow(whole)
        levels = {at: name for at, name in enumerate(frame.index.names) if name not in frame}
        return frame.reset_index(list(levels)) if any(levels.values()) else frame


@contextmanager
def _refusing(path: Path | None = None) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, ValueError, KeyError) as error:
        subject = quoted(path.name) if path else "it"
        raise InputError(
            f"{subject} is no readable Parquet file: {printable(str(error))}"
        ) from None
