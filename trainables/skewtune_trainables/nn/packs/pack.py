"""One batched network, and its epoch."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from skewtune_trainables.api import EpochResult, FoldData, Member
from skewtune_trainables.nn.networks import Mlp
from skewtune_trainables.nn.packs.criterion import Criterion
from skewtune_trainables.nn.packs.layers import Layers, weight_blocks
from skewtune_trainables.nn.packs.optimizers import OPTIMIZERS
from skewtune_trainables.nn.packs.rows import FoldRows, PackRows
from skewtune_trainables.nn.tensors import to_array
from skewtune_trainables.predictor import MlpPredictor

MOST_CHUNK_STEPS = 128
CPU_CHUNK_FLOATS = 2**19
GPU_CHUNK_FLOATS = 2**25


class Pack:
    """Members of one shape, sorted by `form_order`. Their weights start at zero."""

    def __init__(
        self,
        members: Sequence[Member],
        widths: Sequence[int],
        folds: Mapping[FoldData, FoldRows],
        device: str,
    ) -> None:
        config = members[0].config
        self.members = members
        self._steps, batch = members[0].data.batch_shape(config.batch_size)
        self._rows = PackRows([folds[member.data] for member in members], widths[0])
        self._weights = weight_blocks(len(members), widths, device)
        decay = [member.config.weight_decay for member in members]
        self._optimizer = OPTIMIZERS[config.optimizer](
            self._weights, self._per_member(decay) if any(decay) else None
        )
        self._network = Layers(self._weights, self._optimizer.sink, widths, batch)
        floats = CPU_CHUNK_FLOATS if device == "cpu" else GPU_CHUNK_FLOATS
        step_floats = batch * (len(folds) * widths[0] + len(members) * widths[-1])
        self._chunk_steps = max(1, min(self._steps, MOST_CHUNK_STEPS, floats // step_floats))
        self._scored_at_once = max(64, floats // (len(members) * max(widths)))
        self._criterion = Criterion(members, self._network.errors, self._chunk_steps)

    def start_from(self, position: int, network: Mlp) -> None:
        first = zip(self._network.layers, network.weights, network.biases, strict=True)
        for layer, weight, bias in first:
            layer.weight[position, : len(weight)] = weight
            layer.bias[position, 0] = bias

    def state(self, position: int) -> list[Tensor]:
        """Views of all that a member carries from one epoch to the next."""
        buffers = [self._weights, *self._optimizer.state]
        return [block[position] for buffer in buffers for block in buffer.blocks]

    def snapshot(self, position: int) -> MlpPredictor:
        layers = self._network.layers
        weights = [layer.weight[position] for layer in layers]
        weights[0] = weights[0][: self.members[position].data.layout.width]
        biases = [layer.bias[position, 0] for layer in layers]
        return MlpPredictor(tuple(map(to_array, weights)), tuple(map(to_array, biases)))

    def train_epoch(self, epoch: int) -> dict[Member, EpochResult]:
        rates = self._per_member([member.learning_rate(epoch) for member in self.members])
        self._optimizer.begin_epoch(rates, steps_done=epoch * self._steps)
        total = torch.zeros_like(rates).flatten()
        for start in range(0, self._steps, self._chunk_steps):
            total += self._train_chunk(start, min(self._chunk_steps, self._steps - start))
        self._optimizer.end_epoch()
        scores = self._validation_scores()
        val_losses = self._criterion.value(scores, self._rows.validation_targets())
        results = zip(total.tolist(), val_losses.tolist(), scores.cpu().numpy(), strict=True)
        return {
            member: EpochResult(
                loss / self._steps, val_loss, rows[: len(member.data.validation_labels)]
            )
            for member, (loss, val_loss, rows) in zip(self.members, results, strict=True)
        }

    def _train_chunk(self, start: int, steps: int) -> Tensor:
        """`[M]` summed losses. Nothing in here waits for a GPU."""
        network, criterion, optimizer = self._network, self._criterion, self._optimizer
        inputs, labels = self._rows.training(start, steps)
        criterion.load(labels)
        for step, by_fold in enumerate(inputs.unbind()):
            torch.index_select(by_fold, 0, self._rows.fold_of, out=network.inputs)
            network.forward(criterion.outputs[step])
            criterion.gradient(step)
            optimizer.begin_step()
            network.backward(optimizer.scale)
            optimizer.end_step()
        return criterion.chunk_total(steps)

    def _validation_scores(self) -> Tensor:
        """`[M, validation rows, C]`."""
        starts = range(0, self._rows.validation_rows, self._scored_at_once)
        parts = (self._rows.validation_inputs(start, self._scored_at_once) for start in starts)
        return torch.cat([self._network.scores(part) for part in parts], dim=1)

    def _per_member(self, values: Sequence[float]) -> Tensor:
        """`[M, 1, 1]`."""
        return self._weights.flat.new_tensor(values).view(-1, 1, 1)
