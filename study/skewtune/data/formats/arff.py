"""Weka's ARFF, and KEEL's dialect of it. SciPy's reader takes neither KEEL nor text columns."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skewtune.common.errors import InputError
from skewtune.data import limits
from skewtune.data.formats.grid import Record, as_record, read_cells
from skewtune.data.formats.lines import lines_of
from skewtune.data.table import Table, distinct_names
from skewtune.data.wording import counted, quoted
from skewtune.spec.dataset import ColumnType

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_CELL = re.compile(rf"\s*+((?:\d++\s++)?(?:{_QUOTED})|[^,]*+)\s*+(?:,|$)")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}


class _Attribute(NamedTuple):
    name: str
    type: ColumnType | None
    default: str
    """What a sparse row means by leaving it out."""


def is_arff(head: list[str]) -> bool:
    first = next((line for _, line in _content(head)), "")
    return first.lower().startswith(("@relation", "@attribute"))


def read_arff(blocks: Iterable[str]) -> Table:
    content = _content(line for block in blocks for line in lines_of(block))
    attributes: list[_Attribute] = []
    output = None
    for number, line in content:
        keyword, *rest = line.split(None, 1)
        if keyword.lower() == "@data":
            break
        if keyword.lower() == "@attribute":
            attributes.append(_attribute(number, line))
            limits.check_shape(columns=len(attributes))
        elif keyword.lower() in ("@output", "@outputs") and rest:
            output = _unquoted(rest[0])
        elif not keyword.startswith("@"):
            raise InputError(f"line {number} holds data, but no '@data' line stands above it.")
    if not attributes:
        raise InputError("it declares no '@attribute'.")

    header = tuple(attribute.name for attribute in attributes)
    names = distinct_names(header)
    cells = read_cells(_records(content, attributes), len(names), []).set_axis(names, axis=1)
    types = {name: a.type for name, a in zip(names, attributes, strict=True) if a.type}
    target = Table(cells).find(output or "class") or names[-1]
    return Table(cells, header, row_word="line", target=target, types=types)


def _content(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith("%"):
            yield number, line


def _attribute(number: int, line: str) -> _Attribute:
    match = _ATTRIBUTE.match(line)
    name, kind = (_unquoted(match[1]), match[2]) if match else ("", "")
    if kind.startswith("{"):
        return _Attribute(name, "category", _unquoted(_split(kind[1:].rpartition("}")[0])[0]))
    if kind.lower().startswith(("numeric", "real", "integer")):
        return _Attribute(name, "number", "0")
    if kind.lower().startswith(("string", "date")):
        return _Attribute(name, None, "")
    raise InputError(
        f"line {number} should give a name and then numeric, string, date or a list in braces: "
        f"{quoted(line)}."
    )


def _records(content: Iterable[tuple[int, str]], attributes: list[_Attribute]) -> Iterator[Record]:
    defaults = [attribute.default for attribute in attributes]
    for number, line in content:
        if line.startswith("{") and line.endswith("}"):
            cells = defaults.copy()
            for entry in filter(str.strip, _split(line[1:-1])):
                index, _, value = entry.strip().partition(" ")
                if not (index.isdecimal() and len(index) < 10 and int(index) < len(cells)):
                    raise InputError(
                        f"line {number}: {quoted(index)} is not the index of a declared attribute."
                    )
                cells[int(index)] = _unquoted(value)
        else:
            cells = [_unquoted(cell) for cell in _split(line)]
        if len(cells) != len(attributes):
            raise InputError(
                f"line {number} has {counted(len(cells), 'value')}, but the header declares "
                f"{counted(len(attributes), 'attribute')}."
            )
        yield number, as_record(cells)


def _split(line: str) -> list[str]:
    if "'" not in line and '"' not in line:
        return line.split(",")
    cells: list[str] = _CELL.findall(line)
    return cells if line.endswith(",") else cells[:-1]


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    if len(cell) < 2 or cell[0] != cell[-1] or cell[0] not in "'\"":
        return cell
    return re.sub(r"\\(.)", lambda escape: _ESCAPED.get(escape[1], escape[1]), cell[1:-1])
