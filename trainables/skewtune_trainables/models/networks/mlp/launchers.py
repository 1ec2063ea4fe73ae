"""How a pack's kernels reach the device: call by call, or replayed from CUDA graphs."""

import gc
import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import torch

GRAPHS_VARIABLE = "SKEWTUNE_CUDA_GRAPHS"
GRAPHS_BY_DEFAULT = False

Work = Callable[[], object]


class Eager:
    def run(self, key: Hashable, work: Work) -> None:
        """Work of equal keys makes the same calls, on the same tensors and with the same numbers.

        It reads nothing back, and leaves its results in tensors that were there before.
        """
        work()

    def side_by_side(self, tasks: Sequence[Work]) -> None:
        """None of them touches what another writes."""
        for task in tasks:
            task()


class Graphs(Eager):
    """The first run of a key loads its kernels, the second captures them, and the rest replay."""

    def __init__(self, device: str) -> None:
        with torch.cuda.device(device):
            self._card = torch.cuda.current_device()
        self._replays: dict[Hashable, Work | None] = {}
        self._pool = torch.cuda.graph_pool_handle()

    def run(self, key: Hashable, work: Work) -> None:
        with torch.cuda.device(self._card):
            if key in self._replays:
                replay = self._replays[key] = self._replays[key] or self._capture(work)
                replay()
            else:
                self._on_streams([work], first=0)
                self._replays[key] = None

    def side_by_side(self, tasks: Sequence[Work]) -> None:
        """They become branches of the graph."""
        self._on_streams(tasks, first=1)

    def _on_streams(self, tasks: Sequence[Work], first: int) -> None:
        trunk = torch.cuda.current_stream()
        branches = [_stream(self._card, first + number) for number in range(len(tasks))]
        for branch in branches:
            branch.wait_stream(trunk)
        try:
            for branch, task in zip(branches, tasks, strict=True):
                with torch.cuda.stream(branch):
                    task()
        finally:  # A capture that ran out of memory can only end once its branches have joined.
            for branch in branches:
                trunk.wait_stream(branch)

    def _capture(self, work: Work) -> Work:
        graph = torch.cuda.CUDAGraph()
        capture = torch.cuda.graph(
            graph, self._pool, _stream(self._card, 0), capture_error_mode="thread_local"
        )
        collecting = gc.isenabled()
        gc.disable()  # Freeing an old graph would spoil the capture.
        try:
            # A capture gives torch's generator tensors, which later ones must be able to write to.
            with _own_workspaces(), torch.inference_mode(False), capture, torch.inference_mode():
                work()
        finally:
            if collecting:
                gc.enable()
        return graph.replay


@contextmanager
def _own_workspaces() -> Iterator[None]:
    """Makes a capture allocate cuBLAS's workspaces in its graph's pool, and share them with none.

    Torch caches one for each stream, and a graph keeps only its address. Deleting any graph frees
    the workspace of the stream that it was captured on. `torch.compile` guards its graphs alike.
    """
    torch._C._cuda_clearCublasWorkspaces()
    try:
        yield
    finally:
        torch._C._cuda_clearCublasWorkspaces()


@cache
def _stream(card: int, number: int) -> "torch.cuda.Stream":
    """Packs share them, because cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream(card)


def graphs_wanted() -> bool:
    value = os.environ.get(GRAPHS_VARIABLE, "").strip()
    if value not in ("", "0", "1"):
        raise ValueError(f"{GRAPHS_VARIABLE} must be 1 or 0, not '{value}'.")
    return value == "1" if value else GRAPHS_BY_DEFAULT


def launcher_for(device: str) -> Eager:
    return Graphs(device) if device.startswith("cuda") and graphs_wanted() else Eager()
