"""The folds' rows on the device, handed out side by side and padded with zeros to one width."""

import torch
from torch import Tensor

from skewtune_trainables.learner import FoldData
from skewtune_trainables.losses import one_hot


class FoldRows:
    """On a CPU it shares the fold's memory."""

    def __init__(self, data: FoldData, device: str) -> None:
        self.data = data
        self.inputs = torch.as_tensor(data.train_inputs, device=device)
        self.labels = torch.as_tensor(data.train_labels, device=device)
        self.validation_inputs = torch.as_tensor(data.validation_inputs, device=device)
        self.validation_labels = torch.as_tensor(data.validation_labels, device=device)

    def shuffle(self, batch_size: int, epoch: int) -> None:
        self.batches = torch.as_tensor(
            self.data.batches(batch_size, epoch), device=self.labels.device
        )


class PackRows:
    """`F` counts the distinct folds of a pack's members."""

    def __init__(self, by_member: list[FoldRows], width: int) -> None:
        self._folds = list(dict.fromkeys(by_member))
        self._width = width
        self.fold_of = by_member[0].labels.new_tensor(list(map(self._folds.index, by_member)))
        """`[M]`."""
        self.validation_rows = max(len(fold.validation_labels) for fold in self._folds)

    def training(self, start: int, steps: int) -> tuple[Tensor, Tensor]:
        """Inputs `[steps, F, B, width]` and labels `[steps, M, B]`."""
        chosen = [fold.batches[start : start + steps] for fold in self._folds]
        inputs = self._folds[0].inputs.new_zeros(
            steps, len(chosen), chosen[0].shape[1], self._width
        )
        labels = []
        for position, (fold, rows) in enumerate(zip(self._folds, chosen, strict=True)):
            inputs[:, position, :, : fold.inputs.shape[1]] = torch.embedding(fold.inputs, rows)
            labels.append(fold.labels[rows])
        return inputs, torch.stack(labels, 1).index_select(1, self.fold_of)

    def validation_inputs(self, start: int, rows: int) -> Tensor:
        """`[M, rows or as many as are left, width]`."""
        rows = min(rows, self.validation_rows - start)
        inputs = self._folds[0].inputs.new_zeros(len(self._folds), rows, self._width)
        for padded, fold in zip(inputs, self._folds, strict=True):
            part = fold.validation_inputs[start : start + rows]
            padded[: len(part), : part.shape[1]] = part
        return inputs.index_select(0, self.fold_of)

    def validation_targets(self) -> Tensor:
        """`[M, validation rows, C]`: one-hot, and all zeros past a fold's last row."""
        classes = self._folds[0].data.layout.classes
        targets = [one_hot(fold.validation_labels, classes) for fold in self._folds]
        padded = torch.nn.utils.rnn.pad_sequence(targets, batch_first=True)
        return padded.index_select(0, self.fold_of)
