"""A user's own network that waits, in its third epoch, until a test lets it go on.

It travels with each study, so that faults strike at a known point and no test depends on timing.
"""

import os
import socket
import time
from itertools import count
from pathlib import Path

from torch import nn


class Gated(nn.Linear):
    batches = 0

    def forward(self, rows):
        self.batches += self.training
        if self.training and self.batches == 3 and "GATE" in os.environ:
            _take_turn(Path(os.environ["GATE"]))
        return super().forward(rows)


def build(input_shape, classes):
    return Gated(input_shape[0], classes)


def _take_turn(gate):
    worker = f"{socket.gethostname()} {os.getpid()} {os.environ.get('RAY_JOB_ID', '')}"
    for turn in count():
        try:
            (gate / f"turn-{turn}").symlink_to(worker)
            break
        except FileExistsError:
            continue
    while (gate / "closed").exists() and not (gate / f"allow-{turn}").exists():
        time.sleep(0.05)
