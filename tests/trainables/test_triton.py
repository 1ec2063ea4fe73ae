"""On a card, torch hands outer products to Triton, which needs a C compiler.

Here torch's own rule for that is registered for the CPU, with a kernel that fails.
"""

import subprocess
import sys
from pathlib import Path

WITH_A_FAILING_TRITON = """
import pytest, torch
from torch._native import registry
from torch._native.ops.bmm_outer_product.triton_impl import _is_outer_product

def compile_kernel(*tensors, **settings):
    raise RuntimeError("no C compiler")

registry.register_op_override("triton", "aten", "bmm", "CPU", _is_outer_product, compile_kernel)
registry._register_all_overrides()
with pytest.raises(RuntimeError, match="no C compiler"):
    torch.bmm(torch.ones(2, 3, 1), torch.ones(2, 1, 3))

from methods.made_up import fold, member
from skewtune_trainables.models.gamo.learner import GamoLearner
from skewtune_trainables.models.networks.mlp.learner import PackedLearner

for learner in (GamoLearner, PackedLearner):
    learner([member(fold(), hidden=(4, 1), batch_size=1)], "cpu").train_epoch(0)
"""


def test_training_never_reaches_triton():
    command = [sys.executable, "-c", WITH_A_FAILING_TRITON]
    finished = subprocess.run(
        command, cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stderr
