"""One batched network, and its epoch."""

from collections.abc import Mapping, Sequence
from functools import partial

import torch
from torch import Tensor

from skewtune_trainables.api import EpochResult, FoldData, Member
from skewtune_trainables.arrays import Floats
from skewtune_trainables.nn.networks import Mlp
from skewtune_trainables.nn.packs.criterion import Criterion, all_by_hand
from skewtune_trainables.nn.packs.launchers import Eager, launcher_for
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
        floats = CPU_CHUNK_FLOATS if device == "cpu" else GPU_CHUNK_FLOATS
        step_floats = batch * (len(folds) * widths[0] + len(members) * widths[-1])
        self._chunk_steps = max(1, min(self._steps, MOST_CHUNK_STEPS, floats // step_floats))
        self._scored_at_once = max(64, floats // (len(members) * max(widths)))
        by_member = [folds[member.data] for member in members]
        self._rows = PackRows(by_member, widths[0], self._chunk_steps, batch)
        self._weights = weight_blocks(len(members), widths, device)
        self._host_weights: Tensor | None = None
        self._rates = self._weights.flat.new_zeros(len(members), 1, 1)
        decay = [member.config.weight_decay for member in members]
        self._optimizer = OPTIMIZERS[config.optimizer](
            self._weights, self._rates, _per_member(decay).to(device) if any(decay) else None
        )
        self._network = Layers(self._weights, self._optimizer.sink, widths, batch)
        self._criterion = Criterion(members, self._network.errors, self._chunk_steps)
        self._validation_targets = self._rows.validation_targets()
        self._results = self._rates.new_zeros(len(members), 2 + self._validation_targets[0].numel())
        """Of each member: the summed training loss, the validation loss, and then its scores."""
        # A user's loss may read values back, or take another path from one call to the next.
        self._launcher = launcher_for(device) if all_by_hand(members) else Eager()

    def start_from(self, position: int, network: Mlp) -> None:
        first = zip(self._network.layers, network.weights, network.biases, strict=True)
        for layer, weight, bias in first:
            layer.weights[position, : len(weight)] = weight
            layer.weights[position, -1] = bias

    def state(self, position: int) -> list[Tensor]:
        """Views of all that a member carries from one epoch to the next."""
        buffers = [self._weights, *self._optimizer.state]
        return [block[position] for buffer in buffers for block in buffer.blocks]

    def snapshot(self, position: int) -> MlpPredictor:
        if self._host_weights is None:
            self._host_weights = self._weights.flat.cpu()
        layers = [
            self._host_weights.as_strided(own.shape, own.stride(), own.storage_offset())
            for own in (layer.weights[position] for layer in self._network.layers)
        ]
        weights, biases = [layer[:-1] for layer in layers], [layer[-1] for layer in layers]
        weights[0] = weights[0][: self.members[position].data.layout.width]
        return MlpPredictor(tuple(map(to_array, weights)), tuple(map(to_array, biases)))

    def train_epoch(self, epoch: int) -> dict[Member, EpochResult]:
        rates = _per_member([member.learning_rate(epoch) for member in self.members])
        self._rates.copy_(rates, non_blocking=True)
        self._optimizer.resume(steps_done=epoch * self._steps)
        self._results[:, 0].zero_()
        for start in range(0, self._steps, self._chunk_steps):
            steps = min(self._chunk_steps, self._steps - start)
            self._rows.choose(start, steps)
            self._launcher.run(steps, partial(self._train_chunk, steps))
        self._launcher.run("validation", self._validate)
        return {
            member: EpochResult(
                float(own[0]) / self._steps,
                float(own[1]),
                own[2:].reshape(-1, member.data.layout.classes)[
                    : len(member.data.validation_labels)
                ],
            )
            for member, own in zip(self.members, self._read_back(), strict=True)
        }

    def _train_chunk(self, steps: int) -> None:
        network, criterion, optimizer = self._network, self._criterion, self._optimizer
        rows, side_by_side = self._rows, self._launcher.side_by_side
        criterion.load(rows.load(steps))
        for step in range(steps):
            torch.index_select(rows.inputs[step], 0, rows.fold_of, out=network.inputs)
            network.forward(criterion.outputs[step])
            criterion.shift(step)
            side_by_side([*criterion.families[step], optimizer.begin_step])
            criterion.weigh(step)
            network.backward()
            side_by_side([partial(layer.add_gradient, optimizer.scale) for layer in network.layers])
            optimizer.end_step()
        optimizer.end_chunk()
        self._results[:, 0].add_(criterion.chunk_total(steps))

    def _validate(self) -> None:
        starts = range(0, self._rows.validation_rows, self._scored_at_once)
        parts = (self._rows.validation_inputs(start, self._scored_at_once) for start in starts)
        scores = torch.cat([self._network.scores(part) for part in parts], dim=1)
        self._results[:, 1] = self._criterion.value(scores, self._validation_targets)
        self._results[:, 2:] = scores.flatten(1)

    def _read_back(self) -> Floats:
        """The epoch's one wait for a card. The weights come first, so that snapshots need none."""
        self._host_weights = self._weights.flat.to("cpu", non_blocking=True)
        return to_array(self._results)


def _per_member(values: Sequence[float]) -> Tensor:
    """`[M, 1, 1]`."""
    return torch.tensor(values, dtype=torch.float32).view(-1, 1, 1)
