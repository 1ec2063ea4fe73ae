"""LIBSVM's and SVMlight's lines: a label, then `index:value` for each number that is not 0."""

import io
import re
from collections.abc import Collection, Iterable
from dataclasses import replace

import pandas as pd

from skewtune.common.errors import InputError
from skewtune.data import limits
from skewtune.data.table import LABEL_COLUMN, Table, from_frame
from skewtune.data.wording import printable

_LINE = re.compile(r"[-+.,\d]+(\s+qid:\d+)?(\s+\d+:([-+.\deE]+|nan))*+", re.IGNORECASE)
_NAME = re.compile(r"feature_(\d{1,9})")


def is_libsvm(head: list[str]) -> bool:
    lines = list(filter(None, (line.partition("#")[0].strip() for line in head)))
    return all(map(_LINE.fullmatch, lines)) and any(":" in line for line in lines)


def read_libsvm(blocks: Iterable[str], expected: Collection[str]) -> Table:
    """An `expected` feature that no line has is 0 throughout."""
    from sklearn.datasets import load_svmlight_file

    content = io.BytesIO()
    content.writelines(block.encode() for block in blocks)
    content.seek(0)
    try:
        inputs, labels = load_svmlight_file(content, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(f"it is no readable LIBSVM file: {printable(str(error))}") from None
    indices = [int(match[1]) for match in map(_NAME.fullmatch, expected) if match]
    indices += [1, int(inputs.indices.min(initial=1)), inputs.shape[1] - 1]
    first, last = min(indices), max(indices)
    limits.check_shape(len(labels), last - first + 2)
    inputs.resize(len(labels), last + 1)
    frame = pd.DataFrame(inputs[:, first:].toarray(), columns=range(first, last + 1), copy=False)
    frame = frame.add_prefix("feature_")
    frame.insert(0, LABEL_COLUMN, labels)
    return replace(from_frame(frame), target=LABEL_COLUMN)
