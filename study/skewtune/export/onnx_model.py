"""A network's whole model as one ONNX graph: each fold's preprocessing and layers, and the mean."""

import io
import json
import warnings
from typing import TYPE_CHECKING

import numpy as np
import onnx
from onnx import TensorProto

from skewtune.data.schema import Schema
from skewtune.errors import SkewtuneError
from skewtune.export.onnx_encoder import add_encoder, columns_of
from skewtune.export.onnx_graph import OPSET, ROWS, Graph
from skewtune.store.files import FORMAT_VERSION
from skewtune_trainables.model import FoldModel, Model
from skewtune_trainables.predictor import MlpPredictor, Predictor

if TYPE_CHECKING:
    from skewtune_trainables.nn.networks import ModulePredictor

ONNX = "model.onnx"


class NoOnnxError(SkewtuneError):
    """Why a network has no ONNX graph."""


def to_onnx(model: Model, schema: Schema) -> bytes:
    graph = Graph()
    folds = [_add_fold(graph, fold, schema) for fold in model.folds]
    scores = graph.add("Add", graph.add("Mean", *folds), model.offsets)
    best = graph.add("ArgMax", scores, axis=1, keepdims=0)
    prediction = graph.add("Gather", np.array(schema.classes, dtype=object), best)
    graph.output("scores", scores, TensorProto.FLOAT, [len(schema.classes)])
    graph.output("prediction", prediction, TensorProto.STRING, [])
    metadata = {
        "format_version": FORMAT_VERSION,
        "classes": schema.classes,
        "numbers": [] if schema.image_shape else [c.name for c in columns_of(schema, "number")],
        "categories": [column.name for column in columns_of(schema, "category")],
        "term_counts": schema.terms,
    }
    proto = graph.to_model({key: json.dumps(value) for key, value in metadata.items()})
    try:
        content: bytes = proto.SerializeToString()
        onnx.checker.check_model(content)
    except Exception as error:  # Past 2 GB, protobuf's error differs by version.
        raise NoOnnxError(_first_line(error)) from error
    return content


def _add_fold(graph: Graph, fold: FoldModel, schema: Schema) -> str:
    return _add_network(graph, fold.predictor, add_encoder(graph, fold.encoder, schema))


def _add_network(graph: Graph, predictor: Predictor, rows: str) -> str:
    if isinstance(predictor, MlpPredictor):
        for layer, weight in enumerate(predictor.weights):
            rows = graph.add("Relu", rows) if layer else rows
            rows = graph.add("Gemm", rows, weight, predictor.biases[layer])
        return rows

    from skewtune_trainables.nn.networks import ModulePredictor

    if not isinstance(predictor, ModulePredictor):
        raise NoOnnxError("only networks have one.")
    try:
        traced = _traced(predictor)
        if predictor.network != "cnn":
            _check_trace(traced, predictor)
    except Exception as error:  # A user's network can raise anything.
        raise NoOnnxError(
            f"'{predictor.network}' cannot be traced: {_first_line(error)}"
        ) from error
    return graph.include(traced.graph, rows)


def _traced(predictor: "ModulePredictor") -> onnx.ModelProto:
    import torch

    from skewtune_trainables.nn.networks import OwnNetwork

    module = predictor.module
    if isinstance(module, OwnNetwork):  # Its step for sparse rows has no ONNX operator.
        module = torch.nn.Sequential(torch.nn.Unflatten(1, module.input_shape), module.module)
    # On failure, torch would print its graph to standard output, in the midst of `--json`.
    torch._C._jit_set_onnx_log_output_stream("stderr")
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            (torch.zeros(3, predictor.layout.width),),
            buffer,  # type: ignore[arg-type]
            input_names=["inputs"],
            output_names=["outputs"],
            dynamic_axes={"inputs": {0: ROWS}},
            opset_version=OPSET,
            dynamo=False,  # The newer exporter takes another package, and seconds for each fold.
        )
    return onnx.load_from_string(buffer.getvalue())


def _check_trace(traced: onnx.ModelProto, predictor: "ModulePredictor") -> None:
    """A trace silently freezes any branch that depends on the rows or on their number."""
    from onnx.reference import ReferenceEvaluator

    rows = np.random.default_rng(0).standard_normal((2, predictor.layout.width), np.float32)
    (outputs,) = ReferenceEvaluator(traced).run(None, {"inputs": rows})
    if not np.allclose(outputs, predictor.scores(rows), rtol=1e-3, atol=1e-4):
        raise ValueError("its trace gives other scores than it does.")


def _first_line(error: Exception) -> str:
    return (str(error).strip() or repr(error)).splitlines()[0]
