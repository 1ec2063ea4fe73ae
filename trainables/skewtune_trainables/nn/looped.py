"""One `nn.Module` with autograd and `torch.optim`: for what does not pack, and as the reference."""

import torch
from torch import Tensor

from skewtune_trainables.api import EpochResult, Member
from skewtune_trainables.losses.loss import one_hot_like
from skewtune_trainables.nn.networks import build_network, snapshot_network
from skewtune_trainables.nn.tensors import MOMENTUM, outputs_of, seeded, to_array, to_tensor
from skewtune_trainables.predictor import Predictor
from skewtune_trainables.seeds import derive_seed


class SoloNetwork:
    def __init__(self, member: Member, device: str) -> None:
        config, data = member.config, member.data
        self._member, self._device = member, device
        self._network = build_network(config, data.layout, member.seed).to(device)
        self._class_weights = torch.tensor(member.class_weights).float().to(device)
        self._logit_shift = torch.tensor(member.logit_shift).float().to(device)
        self._optimizer: torch.optim.Optimizer
        weights, decay = self._network.parameters(), config.weight_decay
        if config.optimizer == "sgd":
            self._optimizer = torch.optim.SGD(
                weights, momentum=MOMENTUM, weight_decay=decay, fused=True
            )
        else:
            self._optimizer = torch.optim.Adam(weights, weight_decay=decay, fused=True)

    def train_epoch(self, epoch: int) -> EpochResult:
        member, data, device = self._member, self._member.data, self._device
        self._optimizer.param_groups[0]["lr"] = member.learning_rate(epoch)
        batches = data.batches(member.config.batch_size, epoch)
        labels = torch.from_numpy(data.train_labels[batches]).to(device)
        total = torch.zeros((), device=device)
        with seeded(derive_seed(member.seed, epoch), device):
            self._network.train()
            for rows, batch_labels in zip(batches, labels, strict=True):
                outputs = self._network(to_tensor(data.train_inputs[rows], device))
                loss = self._loss(outputs, batch_labels)
                loss.backward()
                self._optimizer.step()
                self._optimizer.zero_grad()
                total += loss.detach()
            scores = outputs_of(self._network, data.validation_inputs, device)
        val_loss = self._loss(scores, torch.from_numpy(data.validation_labels).to(device))
        return EpochResult(total.item() / len(batches), val_loss.item(), to_array(scores))

    def snapshot(self) -> Predictor:
        return snapshot_network(self._network, self._member.config, self._member.data.layout)

    def _loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        targets = one_hot_like(outputs, labels)
        shifted = outputs + self._logit_shift
        return self._member.loss.batch(shifted, targets, self._class_weights)
