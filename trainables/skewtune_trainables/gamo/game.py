"""The three-player game, for a pack of members that may train on different folds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from skewtune_trainables.gamo.adversaries import Discriminator, Heads, Trunk
from skewtune_trainables.gamo.classifiers import Classifier, LoneNetwork, PackedMlps
from skewtune_trainables.gamo.losses import class_loss, realness_loss
from skewtune_trainables.gamo.player import Player
from skewtune_trainables.gamo.supply import Draws, Supply, missing_share, samples_per_step
from skewtune_trainables.learner import EpochResult, Member
from skewtune_trainables.predictor import Predictor
from skewtune_trainables.seeds import derive_seed
from skewtune_trainables.tensors import seeded, to_array

import os
ADVERSARY_RATE = float(os.environ.get("ADV", 2e-4))


@dataclass
class _Fold:
    supply: Supply
    heads: Heads | None
    members: list[Member]


class Game:
    """The members agree in `shape`, in width and in `samples_per_step`."""

    def __init__(self, members: Sequence[Member], device: str) -> None:
        config, data = members[0].config, members[0].data
        self._device, self._classes = device, data.layout.classes
        self._batch = data.batch_shape(config.batch_size)[1]
        self._samples = samples_per_step(data, config.batch_size)
        self.folds: list[_Fold] = []
        for fold in dict.fromkeys(member.data for member in members):
            own = [member for member in members if member.data is fold]
            supply = Supply(fold, config.batch_size, device)
            sizes, seeds = list(map(len, supply.mixed_rows)), [member.seed for member in own]
            self.folds.append(_Fold(supply, Heads(sizes, seeds, device) if sizes else None, own))
        self._arrange()
        seeds = [member.seed for member in self.members]
        self.classifier: Classifier = (
            PackedMlps(self.members, device)
            if config.network == "mlp"
            else LoneNetwork(members[0], device)
        )
        self.trunk = Trunk(self._classes, seeds, device)
        width = self.classifier.feature_width
        self.discriminator = Discriminator(width, self._classes, seeds, device)

    def train_epoch(self, epoch: int) -> dict[Member, EpochResult]:
        draws = [fold.supply.draw(epoch) for fold in self.folds]
        noise = torch.stack([each.noise for each in draws], 1).to(self._device)
        labels = torch.from_numpy(np.stack([each.labels for each in draws], 1)).to(self._device)
        if self.classifier.learns_features:
            self.folds[0].supply.forget_features()
        loss = torch.zeros(len(self.members), device=self._device)
        # Only a lone network has dropout, so no member reads another's seed.
        with seeded(derive_seed(self.members[0].seed, epoch), self._device):
            for step in range(len(labels)):
                one_hot = functional.one_hot(labels[step][self._fold_of], self._classes).float()
                loss += self._play(epoch, step, draws, noise[step][self._fold_of], one_hot)
        return self._results((loss / len(labels)).tolist())

    def generate(self, noise: Tensor, one_hot: Tensor, drawn: Sequence[list[int]]) -> Tensor:
        """`[members, samples, feature width]`, given each fold's samples of each rare class."""
        codes = self.trunk(noise, one_hot).split([len(fold.members) for fold in self.folds])
        return torch.cat(
            [
                fold.supply.mix(fold.heads(own, counts), self.classifier)
                for fold, own, counts in zip(self.folds, codes, drawn, strict=True)
                if fold.heads
            ]
        )

    def snapshot(self, member: Member) -> Predictor:
        return self.classifier.snapshot(self.members.index(member), member)

    def drop(self, dropped: Collection[Member]) -> None:
        """At least one member stays."""

        def staying(members: list[Member]) -> list[int]:
            return [position for position, each in enumerate(members) if each not in dropped]

        for player in (self.classifier, self.trunk, self.discriminator):
            player.keep(staying(self.members))
        self.folds = [fold for fold in self.folds if staying(fold.members)]
        for fold in self.folds:
            if fold.heads:
                fold.heads.keep(staying(fold.members))
            fold.members = [member for member in fold.members if member not in dropped]
        self._arrange()

    def _arrange(self) -> None:
        """Members stand in order of fold."""
        self.members = [member for fold in self.folds for member in fold.members]
        fold_of = [number for number, fold in enumerate(self.folds) for _ in fold.members]
        squared = [[member.config.gamo_loss == "least_squares"] for member in self.members]
        # Samples weigh as much as the missing rows would, so that all classes count alike.
        shares = torch.tensor([[missing_share(member.data)] for member in self.members])
        real = torch.arange(self._batch + self._samples) < self._batch
        weights = torch.where(real, 1 / self._batch, shares / max(self._samples, 1)) / (1 + shares)
        self._fold_of = torch.tensor(fold_of, device=self._device)
        self._squared = torch.tensor(squared, device=self._device).float()
        self._row_weights = weights.to(self._device)
        self._realness = real.expand_as(weights).float().to(self._device)

    def _play(
        self, epoch: int, step: int, draws: Sequence[Draws], noise: Tensor, one_hot: Tensor
    ) -> Tensor:
        """A turn for each player. Gives the classifier's `[members]` loss."""
        pairs = zip(self.folds, draws, strict=True)
        real = torch.stack([fold.supply.rows(each.real_rows[step]) for fold, each in pairs])
        real = self.classifier.features(real[self._fold_of])
        if not self._samples:
            return self._teach_classifier(epoch, real, one_hot)

        wanted = one_hot[:, self._batch :]
        samples = self.generate(noise, wanted, [each.drawn[step].tolist() for each in draws])
        rows = torch.cat([real, samples.detach()], 1)
        loss = self._teach_classifier(epoch, rows, one_hot)
        self._teach_discriminator(epoch, rows.detach(), one_hot)
        self._teach_generator(epoch, samples, wanted)
        return loss

    def _teach_classifier(self, epoch: int, rows: Tensor, one_hot: Tensor) -> Tensor:
        outputs = self.classifier.outputs(rows, learning=True)
        losses = class_loss(outputs, one_hot, self._squared)
        gradients = torch.autograd.grad(
            losses, self.classifier.weights, self._row_weights, materialize_grads=True
        )
        rates = [member.learning_rate(epoch) for member in self.members]
        decays = [member.config.weight_decay for member in self.members]
        self.classifier.step(gradients, rates, decays)
        return (losses.detach() * self._row_weights).sum(1)

    def _teach_discriminator(self, epoch: int, rows: Tensor, one_hot: Tensor) -> None:
        losses = realness_loss(self.discriminator(rows, one_hot), self._realness, self._squared)
        gradients = torch.autograd.grad(losses, self.discriminator.weights, self._row_weights)
        _step_adversary(self.discriminator, gradients, self.members, epoch)

    def _teach_generator(self, epoch: int, samples: Tensor, wanted: Tensor) -> None:
        """It aims at samples that the classifier gets wrong and the discriminator takes as real."""
        outputs = self.classifier.outputs(samples, learning=False)
        log_odds = self.discriminator(samples, wanted)
        losses = class_loss(outputs, 1 - wanted, self._squared)
        losses = losses + realness_loss(log_odds, torch.ones_like(log_odds), self._squared)
        parts: list[tuple[Player, list[Member]]] = [(self.trunk, self.members)]
        parts += [(fold.heads, fold.members) for fold in self.folds if fold.heads]
        weights = [weight for player, _ in parts for weight in player.weights]
        gradients = iter(torch.autograd.grad(losses.sum() / self._samples, weights))
        for player, members in parts:
            _step_adversary(player, [next(gradients) for _ in player.weights], members, epoch)

    def _results(self, train_losses: list[float]) -> dict[Member, EpochResult]:
        results = {}
        for position, member in enumerate(self.members):
            outputs = self.classifier.validation_outputs(position, member)
            labels = torch.from_numpy(member.data.validation_labels).to(self._device)
            one_hot = functional.one_hot(labels, self._classes).float()
            loss = class_loss(outputs[None], one_hot[None], self._squared[position, None]).mean()
            notes = self.folds[self._fold_of[position]].supply.notes
            results[member] = EpochResult(
                train_losses[position], loss.item(), to_array(outputs), notes
            )
        return results


def _step_adversary(
    player: Player, gradients: Sequence[Tensor], members: Sequence[Member], epoch: int
) -> None:
    rates = [ADVERSARY_RATE or member.learning_rate(epoch) for member in members]
    player.step(gradients, rates, [0.0] * len(members))
