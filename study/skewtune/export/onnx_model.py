"""A whole model as an ONNX file, which names its columns and classes."""

import json
from functools import partial

import numpy as np
import onnx

from skewtune.data.schema import Column, Schema
from skewtune.export.onnx_spellings import read_categories, read_numbers
from skewtune.spec.dataset import ReadOptions
from skewtune.store.files import FORMAT_VERSION
from skewtune_trainables.onnx_graph import Graph, first_cause
from skewtune_trainables.predictor import NoOnnxError
from skewtune_trainables.predictors.decided import Decided

ONNX = "model.onnx"


def to_onnx(model: Decided, schema: Schema, options: ReadOptions | None = None) -> bytes:
    """With the outputs `scores`, `prediction` and, if the model has any, `probabilities`."""
    graph = Graph([each.categories for each in _columns(schema, "category")], len(schema.terms))
    for name, read in (("numbers", read_numbers), ("categories", read_categories)):
        graph.readers[name] = partial(read, schema=schema, options=options or ReadOptions())
    graph.output("scores", scores := model.onnx(graph))
    best = graph.add("ArgMax", np.empty(0, np.int64), model.margins(scores), axis=1, keepdims=0)
    classes = np.array(schema.classes, object)
    graph.output("prediction", graph.add("Gather", classes[:0], classes, best))
    if model.decision:
        graph.output("probabilities", np.exp(model.decision.log_probabilities(scores)))
    return _serialised(graph, schema)


def _serialised(graph: Graph, schema: Schema) -> bytes:
    metadata = {
        "format_version": FORMAT_VERSION,
        "classes": schema.classes,
        "numbers": [] if schema.image_shape else [n for c in schema.columns for n in c.numbers],
        "categories": [column.name for column in _columns(schema, "category")],
        "term_counts": schema.terms,
    }
    if schema.encoder:
        embedded = schema.columns if schema.image_shape else _columns(schema, "text")
        metadata["embeddings"] = [column.name for column in embedded]
        metadata["encoder"] = schema.encoder.model_dump()
    proto = graph.to_model({key: json.dumps(value) for key, value in metadata.items()})
    try:
        content: bytes = proto.SerializeToString()
        onnx.checker.check_model(content)
    except Exception as error:  # Past 2 GB, protobuf's error differs by version.
        raise NoOnnxError(first_cause(error)) from error
    return content


def _columns(schema: Schema, kind: str) -> list[Column]:
    return [column for column in schema.columns if column.type == kind]
