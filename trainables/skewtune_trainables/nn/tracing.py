"""Any torch module as an ONNX graph, by torch's own exporter."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr

import numpy as np
import onnx
import torch
from onnx.reference import ReferenceEvaluator

from skewtune_trainables.nn.tensors import outputs_of
from skewtune_trainables.onnx_graph import OPSET, ROWS, first_cause
from skewtune_trainables.predictor import NoOnnxError


def traced(module: torch.nn.Module, name: str, width: int, check: bool) -> onnx.GraphProto:
    """`check` runs the trace, which may have silently frozen what the network does in Python."""
    try:
        with _quietly():
            program = torch.onnx.export(
                module,
                (torch.zeros(3, width),),
                input_names=["inputs"],
                dynamic_shapes=({0: ROWS},),
                opset_version=OPSET,
                verbose=False,
            )
        assert program
        model: onnx.ModelProto = program.model_proto
        if check:
            rows = np.random.default_rng(0).standard_normal((2, width), np.float32)
            (outputs,) = ReferenceEvaluator(model).run(None, {"inputs": rows})
            if not np.allclose(outputs, outputs_of(module, rows, "cpu").numpy(), 1e-3, 1e-4):
                raise ValueError("the traced graph's scores differ from the network's.")
    except Exception as error:  # A user's network can raise anything.
        raise NoOnnxError(f"'{name}' cannot be traced: {first_cause(error)}") from error
    for node in model.graph.node:
        node.ClearField("metadata_props")  # Stack traces, with this computer's paths.
    return model.graph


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
