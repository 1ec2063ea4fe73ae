"""The folds' rows on the device, handed out side by side and padded with zeros to one width."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from skewtune_trainables.api import FoldData
from skewtune_trainables.arrays import Inputs

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class DeviceRows:
    """On a CPU it shares the fold's memory, and rows that are held sparse stay so until taken."""

    def __init__(self, inputs: Inputs, device: str) -> None:
        self.width: int = inputs.shape[1]
        self._rows: Tensor | csr_array
        if isinstance(inputs, np.ndarray):
            self._rows = torch.as_tensor(inputs, device=device)
        elif device == "cpu":
            self._rows = inputs
        else:
            self._rows = torch.as_tensor(inputs.toarray(), device=device)

    def take(self, rows: Tensor) -> Tensor:
        """`[steps, B]` to `[steps, B, width]`."""
        if isinstance(self._rows, Tensor):
            return torch.embedding(self._rows, rows)
        filled = self._rows[rows.numpy().ravel()].toarray()
        return torch.from_numpy(filled).view(*rows.shape, self.width)

    def stretch(self, start: int, rows: int) -> Tensor:
        """`[rows or as many as are left, width]`."""
        part = self._rows[start : start + rows]
        return part if isinstance(part, Tensor) else torch.from_numpy(part.toarray())


class FoldRows:
    def __init__(self, data: FoldData, device: str) -> None:
        self.data = data
        self.inputs = DeviceRows(data.train_inputs, device)
        self.labels = torch.as_tensor(data.train_labels, device=device)
        self.validation_inputs = DeviceRows(data.validation_inputs, device)
        self.validation_labels = torch.as_tensor(data.validation_labels, device=device)

    def shuffle(self, batch_size: int, epoch: int) -> None:
        batches = torch.from_numpy(self.data.batches(batch_size, epoch))
        self.batches = batches.to(self.labels.device, non_blocking=True)


class PackRows:
    """`F` counts the distinct folds of a pack's members."""

    def __init__(self, by_member: list[FoldRows], width: int, steps: int, batch: int) -> None:
        self._folds = list(dict.fromkeys(by_member))
        self._width = width
        self.fold_of = by_member[0].labels.new_tensor(list(map(self._folds.index, by_member)))
        """`[M]`."""
        self.validation_rows = max(len(fold.validation_labels) for fold in self._folds)
        self._chosen = self.fold_of.new_zeros(len(self._folds), steps, batch)
        self._inputs = torch.zeros(
            steps, len(self._folds), batch, width + 1, device=self.fold_of.device
        )
        self._inputs[..., -1] = 1
        self.inputs = self._inputs.unbind()
        """`[F, B, width + 1]` for each step of a chunk. The last column is ones."""

    def choose(self, start: int, steps: int) -> None:
        """The epoch's batches that the next chunk takes."""
        for chosen, fold in zip(self._chosen, self._folds, strict=True):
            chosen[:steps] = fold.batches[start : start + steps]

    def load(self, steps: int) -> Tensor:
        """Fill `inputs`, and give the labels `[steps, M, B]`."""
        labels = []
        for position, fold in enumerate(self._folds):
            rows = self._chosen[position, :steps]
            self._inputs[:steps, position, :, : fold.inputs.width] = fold.inputs.take(rows)
            labels.append(fold.labels[rows])
        return torch.stack(labels, 1).index_select(1, self.fold_of)

    def validation_inputs(self, start: int, rows: int) -> Tensor:
        """`[M, rows or as many as are left, width]`."""
        rows = min(rows, self.validation_rows - start)
        inputs = self._zeros(len(self._folds), rows)
        for padded, fold in zip(inputs, self._folds, strict=True):
            part = fold.validation_inputs.stretch(start, rows)
            padded[: len(part), : part.shape[1]] = part
        return inputs.index_select(0, self.fold_of)

    def validation_targets(self) -> Tensor:
        """`[M, validation rows, C]`: one-hot, and all zeros past a fold's last row."""
        classes = self._folds[0].data.layout.classes
        targets = [
            torch.nn.functional.one_hot(fold.validation_labels, classes).float()
            for fold in self._folds
        ]
        padded = torch.nn.utils.rnn.pad_sequence(targets, batch_first=True)
        return padded.index_select(0, self.fold_of)

    def _zeros(self, *shape: int) -> Tensor:
        return torch.zeros(*shape, self._width, device=self.fold_of.device)
