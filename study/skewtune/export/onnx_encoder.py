"""A fold's preprocessing as ONNX operations. Each part mirrors its encoder's `encode`."""

import numpy as np
from onnx import TensorProto

from skewtune.data.schema import Column, Schema
from skewtune.export.onnx_graph import Graph
from skewtune_trainables.encoders import Encoder
from skewtune_trainables.encoders.categories import CategoryEncoder
from skewtune_trainables.encoders.kernel import KernelEncoder
from skewtune_trainables.encoders.numbers import KNEE, LARGEST_NUMBER, LIMIT, NumberEncoder
from skewtune_trainables.encoders.pixels import PixelEncoder
from skewtune_trainables.encoders.terms import TermEncoder
from skewtune_trainables.features import MISSING_CATEGORY

MISSING = ""
"""Stands for a missing category."""
PAST_THE_LIMIT = 1e9
"""A float32 that still lies past `LIMIT` once the tails are softened."""


def add_encoder(graph: Graph, encoder: Encoder, schema: Schema) -> str:
    """`[rows, encoder.width]` float32."""
    if encoder.pixels:
        return _pixels(graph, encoder.pixels)
    numbers = _numbers(graph, encoder.numbers) if encoder.numbers.width else []
    parts = numbers.copy()
    if encoder.categories.width:
        parts.append(_categories(graph, encoder.categories, columns_of(schema, "category")))
    if encoder.kernel:
        parts.append(_kernel(graph, encoder.kernel, graph.add("Concat", *numbers, axis=1)))
    if encoder.terms and encoder.terms.width:
        parts.append(_terms(graph, encoder.terms, len(schema.terms)))
    return graph.add("Concat", *parts, axis=1)


def columns_of(schema: Schema, kind: str) -> list[Column]:
    return [column for column in schema.columns if column.type == kind]


def _numbers(graph: Graph, encoder: NumberEncoder) -> list[str]:
    """In float64 until they are scaled: a timestamp would lose its last digits in float32."""
    columns = len(encoder.fill)
    numbers = graph.input("numbers", TensorProto.DOUBLE, [columns])
    missing = graph.add("IsNaN", numbers)
    filled = graph.add("Where", missing, encoder.fill, numbers)
    filled = _clip(graph, filled, np.float64(LARGEST_NUMBER))
    scaled = graph.add("Mul", graph.add("Sub", filled, encoder.centre), encoder.factor)
    scaled = graph.as_float(_clip(graph, scaled, np.float64(PAST_THE_LIMIT)))
    if len(encoder.soft_tails):
        knee = np.float32(KNEE)
        softened = graph.add("Mul", graph.add("Asinh", graph.add("Div", scaled, knee)), knee)
        is_soft = np.isin(np.arange(columns), encoder.soft_tails)
        scaled = graph.add("Where", is_soft, softened, scaled)
    parts = [_clip(graph, scaled, np.float32(LIMIT))]
    if len(encoder.flagged):
        parts.append(graph.as_float(graph.columns(missing, encoder.flagged)))
    if len(encoder.bin_column):
        past_start = graph.add("Sub", graph.columns(filled, encoder.bin_column), encoder.bin_start)
        share = graph.add("Div", past_start, encoder.bin_width)
        half = np.float64(0.5)
        parts.append(graph.as_float(_clip(graph, graph.add("Sub", share, half), half)))
    return parts


def _categories(graph: Graph, encoder: CategoryEncoder, columns: list[Column]) -> str:
    categories = graph.input("categories", TensorProto.STRING, [len(columns)])
    names = [
        MISSING if code == MISSING_CATEGORY else columns[column].categories[code]
        for column, code in zip(encoder.column, encoder.code, strict=True)
    ]
    cells = graph.columns(categories, encoder.column)
    return graph.as_float(graph.add("Equal", cells, np.array(names, dtype=object)))


def _kernel(graph: Graph, encoder: KernelEncoder, rows: str) -> str:
    landmarks = encoder.landmarks
    squares = graph.add(
        "Add",
        graph.add("Gemm", rows, -2 * landmarks.T, np.square(landmarks).sum(1)),
        graph.add("ReduceSumSquare", rows, np.array([1])),
    )
    nearness = graph.add("Exp", graph.add("Mul", squares, -encoder.gamma))
    return graph.add("MatMul", graph.add("Sub", nearness, encoder.mean), encoder.mixing)


def _terms(graph: Graph, encoder: TermEncoder, terms: int) -> str:
    counts = graph.columns(graph.input("term_counts", TensorProto.FLOAT, [terms]), encoder.columns)
    weights = graph.add(
        "Mul", graph.add("Log", graph.add("Add", counts, np.float32(1))), encoder.idf
    )
    length = graph.add("ReduceL2", weights, np.array([1]))
    return graph.add("Div", weights, graph.add("Max", length, np.finfo(np.float32).tiny))


def _pixels(graph: Graph, encoder: PixelEncoder) -> str:
    pixels = graph.input("pixels", TensorProto.FLOAT, encoder.shape.tolist())
    centred = graph.add("Sub", pixels, encoder.centre[:, None, None])
    return graph.add("Flatten", graph.add("Mul", centred, encoder.factor[:, None, None]))


def _clip(graph: Graph, value: str, limit: np.float32 | np.float64) -> str:
    return graph.add("Clip", value, -limit, limit)
