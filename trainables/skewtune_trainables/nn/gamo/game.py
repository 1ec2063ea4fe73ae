"""The three-player game, for a pack of members that may train on different folds."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from skewtune_trainables.api import EpochResult, Member
from skewtune_trainables.nn.gamo.classifiers import Classifier, LoneNetwork, PackedMlps
from skewtune_trainables.nn.gamo.discriminator import Discriminator
from skewtune_trainables.nn.gamo.generator import Generator
from skewtune_trainables.nn.gamo.losses import class_gradient, class_loss, realness_gradient
from skewtune_trainables.nn.gamo.mixers import ClassMixer, MaskedMixer, mixes_by_class, widened
from skewtune_trainables.nn.gamo.rows import Rows, joined
from skewtune_trainables.nn.gamo.sizes import missing_share
from skewtune_trainables.nn.gamo.supply import Draws, Supply
from skewtune_trainables.nn.tensors import seeded, to_array
from skewtune_trainables.predictor import Predictor
from skewtune_trainables.seeds import derive_seed

ADVERSARY_RATE = 2e-4
"""The paper's. Only the classifier takes the searched `lr`, as with every other method."""


class Game:
    """`GamoLearner` says which members can share one, and gives each member's supply."""

    def __init__(self, members: Sequence[Member], supplies: Sequence[Supply], device: str) -> None:
        first = members[0]
        self.members, self._device, self._classes = list(members), device, first.data.layout.classes
        self._supplies = {supply.data: supply for supply in supplies}
        self._batch, self._samples = supplies[0].batch, supplies[0].samples
        self._width = max(data.layout.width for data in self._supplies)
        self._by_class = mixes_by_class(first)
        self.classifier: Classifier = (
            PackedMlps(members, device)
            if first.config.network == "mlp"
            else LoneNetwork(first, device)
        )
        self.generator = Generator(members, self._by_class, device)
        self.discriminator = Discriminator(members, self.classifier.feature_widths, device)
        self._arrange()

    def train_epoch(self, epoch: int) -> dict[Member, EpochResult]:
        rates = [member.learning_rate(epoch) for member in self.members]
        self.classifier.set_rates(rates, [member.config.weight_decay for member in self.members])
        for adversary in (self.generator, self.discriminator):
            adversary.set_rates([ADVERSARY_RATE] * len(rates), [0.0] * len(rates))
        draws = [supply.draw(epoch) for supply in self._supplies.values()]
        steps = len(draws[0].labels)
        loss = torch.zeros(len(self.members), device=self._device)
        # Only a lone network has dropout, so no member reads another's seed.
        with seeded(derive_seed(self.members[0].seed, epoch), self._device):
            for step in range(steps):
                loss += self._play(draws, step)
            return self._results((loss / steps).tolist())

    def generate(self, noise: Tensor, labels: Tensor, drawn: list[int]) -> Rows:
        """`[members, samples, feature width]`. `drawn` counts the first member's sorted labels."""
        codes = self.generator.codes(noise, self._one_hot(labels))
        if isinstance(self._mixer, ClassMixer):
            return self._mixer(self.generator, codes, drawn)
        return self._mixer(self.generator, codes, labels)

    def snapshot(self, member: Member) -> Predictor:
        return self.classifier.snapshot(self.members.index(member), member)

    def drop(self, dropped: Collection[Member]) -> None:
        """At least one member stays."""
        staying = [at for at, member in enumerate(self.members) if member not in dropped]
        for player in (self.classifier, self.generator, self.discriminator):
            player.keep(staying)
        self.members = [self.members[at] for at in staying]
        self._supplies = {member.data: self._supplies[member.data] for member in self.members}
        self._arrange()

    def _arrange(self) -> None:
        members, device, folds = self.members, self._device, list(self._supplies)
        self._fold_of = torch.tensor([folds.index(each.data) for each in members], device=device)
        squared = [member.config.gamo_loss == "least_squares" for member in members]
        self._squared = torch.tensor(squared, device=device).float().view(-1, 1, 1)
        # Samples weigh as much as the missing rows would, so that all classes count alike.
        missing = [missing_share(member.data.class_counts.tolist()) for member in members]
        shares = torch.tensor(missing, device=device).view(-1, 1, 1)
        real = torch.arange(self._batch + self._samples, device=device)[:, None] < self._batch
        weights = torch.where(real, 1 / self._batch, shares / max(self._samples, 1))
        self._row_weights, self._realness = weights / (1 + shares), real.float()
        supplies = [self._supplies[member.data] for member in members]
        self._mixer: ClassMixer | MaskedMixer
        if self._by_class:
            self._mixer = ClassMixer(supplies[0], self.classifier)
        elif self._samples:
            self._mixer = MaskedMixer(supplies, self._width, device)

    def _play(self, draws: Sequence[Draws], step: int) -> Tensor:
        """A turn for each player. Gives the classifier's `[members]` loss."""
        labels = self._by_member([fold.labels[step] for fold in draws])
        one_hot = self._one_hot(labels)
        real = self.classifier.features(self._real_rows(draws, step))
        if not self._samples:
            return self._teach_classifier(real.to_dense(), one_hot)
        noise = self._by_member([fold.noise[step] for fold in draws])
        samples = self.generate(noise, labels[:, self._batch :], draws[0].drawn[step])
        rows = joined(real, samples.detach())
        loss = self._teach_classifier(rows, one_hot)
        self._teach_discriminator(rows.detach(), one_hot)
        self._teach_generator(samples, one_hot[:, self._batch :])
        return loss

    def _teach_classifier(self, rows: Rows, one_hot: Tensor) -> Tensor:
        outputs = self.classifier.outputs(rows, learning=True)
        errors = class_gradient(outputs, one_hot, self._squared)
        self.classifier.learn([outputs], [errors * self._row_weights])
        return (class_loss(outputs, one_hot, self._squared) * self._row_weights[..., 0]).sum(1)

    def _teach_discriminator(self, rows: Rows, one_hot: Tensor) -> None:
        log_odds = self.discriminator(rows, one_hot)
        errors = realness_gradient(log_odds, self._realness, self._squared)
        self.discriminator.learn([log_odds], [errors * self._row_weights])

    def _teach_generator(self, samples: Rows, one_hot: Tensor) -> None:
        """It aims at samples that the classifier gets wrong and the discriminator takes as real."""
        outputs = self.classifier.outputs(samples, learning=False)
        log_odds = self.discriminator(samples, one_hot)
        errors = [
            class_gradient(outputs, 1 - one_hot, self._squared) / self._samples,
            realness_gradient(log_odds, 1, self._squared) / self._samples,
        ]
        self.generator.learn([outputs, log_odds], errors)

    def _real_rows(self, draws: Sequence[Draws], step: int) -> Tensor:
        """`[members, batch, width]`."""
        pairs = zip(self._supplies.values(), draws, strict=True)
        rows = [supply.rows(fold.real_rows[step]) for supply, fold in pairs]
        if rows[0].is_sparse:
            return rows[0][None]
        return self._by_member([widened(own, self._width) for own in rows])

    def _by_member(self, by_fold: list[Tensor]) -> Tensor:
        return torch.stack(by_fold).index_select(0, self._fold_of)

    def _one_hot(self, labels: Tensor) -> Tensor:
        return functional.one_hot(labels, self._classes).float()

    def _results(self, train_losses: list[float]) -> dict[Member, EpochResult]:
        results = {}
        for position, member in enumerate(self.members):
            outputs = self.classifier.validation_outputs(position, member)
            labels = torch.from_numpy(member.data.validation_labels).to(self._device)
            loss = class_loss(outputs, self._one_hot(labels), self._squared[position]).mean()
            notes = self._supplies[member.data].notes
            results[member] = EpochResult(
                train_losses[position], loss.item(), to_array(outputs), notes
            )
        return results
