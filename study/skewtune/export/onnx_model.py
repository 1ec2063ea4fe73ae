"""A whole model as one ONNX graph: each fold's preprocessing and predictor, and the decision."""

import io
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import onnx

from skewtune.common.errors import SkewtuneError
from skewtune.data.schema import Column, Schema
from skewtune.export.onnx_graph import OPSET, ROWS, Graph
from skewtune.export.onnx_trees import booster_scores, tree_scores
from skewtune.store.files import FORMAT_VERSION
from skewtune_trainables.blend import Blend
from skewtune_trainables.decisions.decision import Decision
from skewtune_trainables.encoders import Encoder
from skewtune_trainables.encoders.terms import TermEncoder
from skewtune_trainables.model import Model
from skewtune_trainables.predictor import MlpPredictor, Predictor
from skewtune_trainables.rows import MISSING_CATEGORY
from skewtune_trainables.tree_predictor import TreePredictor

if TYPE_CHECKING:
    from skewtune_trainables.boosting import BoosterPredictor
    from skewtune_trainables.nn.networks import ModulePredictor

ONNX = "model.onnx"
WITH_PROBABILITIES = "probabilities.onnx"
"""The same with a third output. Programs unpack the two of `ONNX`, so that cannot have it."""


class NoOnnxError(SkewtuneError):
    """Why a network has no ONNX graph."""


def to_onnx(
    model: Model | Blend, schema: Schema, decision: Decision | None = None
) -> dict[str, bytes]:
    """By file name."""
    graph = Graph()
    scores = _model_scores(graph, model, schema)
    graph.output("scores", scores)
    margins = decision.margins(scores) if decision else scores
    best = graph.add("ArgMax", np.empty(0, np.int64), margins, axis=1, keepdims=0)
    classes = np.array(schema.classes, object)
    graph.output("prediction", graph.add("Gather", classes[:0], classes, best))
    files = {ONNX: _serialised(graph, schema)}
    if decision:
        probabilities: Any = np.exp(decision.log_probabilities(scores))
        graph.output("probabilities", probabilities)
        files[WITH_PROBABILITIES] = _serialised(graph, schema)
    return files


def _model_scores(graph: Graph, model: Model | Blend, schema: Schema) -> Any:
    if isinstance(model, Blend):
        members = [_model_scores(graph, member, schema) for member in model.members]
        return model.mixture.scores(members) + model.offsets
    folds = [_scores(fold.predictor, _encoded(graph, fold.encoder, schema)) for fold in model.folds]
    return sum(folds[1:], folds[0]) / len(folds) + model.offsets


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
        raise NoOnnxError(_cause(error)) from error
    return content


def _columns(schema: Schema, kind: str) -> list[Column]:
    return [column for column in schema.columns if column.type == kind]


def _encoded(graph: Graph, encoder: Encoder, schema: Schema) -> Any:
    """`[rows, encoder.width]` float32."""
    if encoder.pixels:
        return encoder.pixels.encode(graph.input("pixels", np.float32, *encoder.pixels.shape))
    # Categories go in as text, so they are compared with names in place of codes.
    columns, one_hot = _columns(schema, "category"), encoder.categories
    names = [
        _spelled(columns[column], code)
        for column, code in zip(one_hot.column, one_hot.code, strict=True)
    ]
    by_name = replace(encoder, categories=replace(one_hot, code=np.array(names, object)))
    numbers = graph.input("numbers", np.float64, len(encoder.numbers.fill))
    categories = graph.input("categories", np.object_, len(columns))
    parts: list[Any] = [by_name.encode_columns(numbers, categories)]
    if targets := encoder.targets:
        for column in targets.columns:
            codes, outputs = targets.known(column)
            keys = [_spelled(columns[column], code) for code in codes]
            parts.append(graph.look_up(categories[:, np.array([column])], keys, outputs))
    if (text := _text(graph, encoder, schema)) is not None:
        parts.append(encoder.scores.encode(text) if encoder.scores else text)
    rows: Any = np.hstack(parts)
    if not rows.empty.shape[1]:
        raise NoOnnxError("its network reads no column.")
    return rows


def _spelled(column: Column, code: int) -> str:
    return "" if code == MISSING_CATEGORY else column.categories[code]


def _text(graph: Graph, encoder: Encoder, schema: Schema) -> Any:
    if embeddings := encoder.embeddings:
        return embeddings.encode(graph.input("embeddings", np.float32, *embeddings.centre.shape))
    if encoder.terms and encoder.terms.width:
        return _tf_idf(graph.input("term_counts", np.float32, len(schema.terms)), encoder.terms)
    return None


def _tf_idf(counts: Any, encoder: TermEncoder) -> Any:
    """`TermEncoder.encode` again: that works on a sparse matrix, which no ONNX operator takes."""
    weights = np.log(1 + counts[:, encoder.columns]) * encoder.idf
    owners = np.zeros(encoder.width, np.int64) if encoder.owners is None else encoder.owners
    lengths = np.sqrt(np.square(weights) @ np.eye(owners.max() + 1, dtype=np.float32)[owners])
    return weights / np.maximum(lengths, np.finfo(np.float32).tiny)[:, owners]


def _scores(predictor: Predictor, rows: Any) -> Any:
    if isinstance(predictor, MlpPredictor):
        return predictor.scores(rows)
    if isinstance(predictor, TreePredictor):
        return tree_scores(predictor, rows)
    if predictor.kind == "lightgbm":
        return booster_scores(cast("BoosterPredictor", predictor), rows)

    from skewtune_trainables.nn.networks import ModulePredictor

    if not isinstance(predictor, ModulePredictor):
        raise NoOnnxError("only networks, `linear` and the built-in trees have one.")
    try:
        traced = _traced(predictor)
        if predictor.network != "cnn":
            _check_trace(traced, predictor)
    except Exception as error:  # A user's network can raise anything.
        raise NoOnnxError(f"'{predictor.network}' cannot be traced: {_cause(error)}") from error
    return rows.through(traced.graph, predictor.layout.classes)


def _traced(predictor: "ModulePredictor") -> onnx.ModelProto:
    import torch

    with _quietly():
        program = torch.onnx.export(
            predictor.module.eval(),
            (torch.zeros(3, predictor.layout.width),),
            input_names=["inputs"],
            dynamic_shapes=({0: ROWS},),
            opset_version=OPSET,
            verbose=False,
        )
    assert program
    traced: onnx.ModelProto = program.model_proto
    for node in traced.graph.node:
        node.ClearField("metadata_props")  # Stack traces, with this computer's paths.
    return traced


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns, logs and prints whole graphs, even when it is not `verbose`."""
    disabled_before = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(disabled_before)


def _check_trace(traced: onnx.ModelProto, predictor: "ModulePredictor") -> None:
    """A trace may silently freeze what the network does in Python."""
    from onnx.reference import ReferenceEvaluator

    rows = np.random.default_rng(0).standard_normal((2, predictor.layout.width), np.float32)
    (outputs,) = ReferenceEvaluator(traced).run(None, {"inputs": rows})
    if not np.allclose(outputs, predictor.scores(rows), rtol=1e-3, atol=1e-4):
        raise ValueError("its trace gives other scores than it does.")


def _cause(error: BaseException) -> str:
    """In one line. The exporter's own errors only say at which step it failed."""
    while error.__cause__:
        error = error.__cause__
    return (str(error).strip() or repr(error)).splitlines()[0]
