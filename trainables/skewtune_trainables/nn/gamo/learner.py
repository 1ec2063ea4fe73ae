"""The three-player game, its losses, and which members play it together."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn import functional

from skewtune_trainables.api import EpochResult, Member
from skewtune_trainables.nn.gamo.generator import ClassGenerator, MaskedGenerator, mixes_by_class
from skewtune_trainables.nn.gamo.players import Discriminator, LoneClassifier, PackedClassifier
from skewtune_trainables.nn.gamo.rows import Draws, Supply, joined, stacked
from skewtune_trainables.nn.gamo.sizes import adversary_weights, missing_share, samples_per_step
from skewtune_trainables.nn.tensors import seeded, to_array
from skewtune_trainables.predictor import Predictor
from skewtune_trainables.seeds import derive_seed

ADVERSARY_RATE = 2e-4
"""The paper's. Only the classifier takes the searched `lr`, as with every other method."""
CPU_PACK_WEIGHTS = 2**20
"""Of generators and discriminators. A larger pack falls out of the cache."""


class GamoLearner:
    def __init__(self, members: Sequence[Member], device: str) -> None:
        supply = cache(partial(Supply, device=device))
        alike: dict[Hashable, list[Member]] = defaultdict(list)
        for member in members:
            alike[_game_key(member)].append(member)
        self.games = [
            Game(pack, [supply(each.data, each.config.batch_size) for each in pack], device)
            for group in alike.values()
            for pack in _packs(group, device)
        ]

    def train_epoch(self, epoch: int) -> Mapping[Member, EpochResult]:
        return {m: result for game in self.games for m, result in game.train_epoch(epoch).items()}

    def snapshot(self, member: Member) -> Predictor:
        game = next(game for game in self.games if member in game.members)
        return game.classifier.snapshot(game.members.index(member), member)

    def drop(self, members: Collection[Member]) -> None:
        dropped = set(members)
        self.games = [game for game in self.games if not dropped.issuperset(game.members)]
        for game in self.games:
            if not dropped.isdisjoint(game.members):
                game.keep([at for at, member in enumerate(game.members) if member not in dropped])


class Game:
    """For a pack of members that may train on different folds, given each member's supply."""

    def __init__(self, members: Sequence[Member], supplies: Sequence[Supply], device: str) -> None:
        first = members[0]
        self.members, self._device, self._classes = list(members), device, first.data.layout.classes
        self._supplies = {supply.data: supply for supply in supplies}
        self._batch, self._samples = supplies[0].batch, supplies[0].samples
        self._width = max(data.layout.width for data in self._supplies)
        self.classifier = classifier = (
            PackedClassifier(members, device)
            if first.config.network == "mlp"
            else LoneClassifier(first, device)
        )
        self.discriminator = Discriminator(members, classifier.feature_widths, device)
        self.generator: ClassGenerator | MaskedGenerator | None = None
        if mixes_by_class(first):
            self.generator = ClassGenerator(members, supplies[0], classifier.body, device)
        elif self._samples:
            self.generator = MaskedGenerator(members, supplies, device)
        self._arrange()

    def train_epoch(self, epoch: int) -> dict[Member, EpochResult]:
        draws = [supply.draw(epoch) for supply in self._supplies.values()]
        steps = len(draws[0].labels)
        rates = [(each.learning_rate(epoch), each.config.weight_decay) for each in self.members]
        self.classifier.begin_epoch(rates, epoch * steps)
        for adversary in filter(None, (self.generator, self.discriminator)):
            adversary.begin_epoch([(ADVERSARY_RATE, 0.0)] * len(rates), epoch * steps)
        loss = torch.zeros(len(self.members), device=self._device)
        # Only a lone network has dropout, so no member reads another's seed.
        with seeded(derive_seed(self.members[0].seed, epoch), self._device):
            for step in range(steps):
                loss += self._play(draws, step)
            losses = zip(self.members, (loss / steps).tolist(), strict=True)
            return {member: self._result(member, loss) for member, loss in losses}

    def keep(self, positions: list[int]) -> None:
        for player in filter(None, (self.classifier, self.generator, self.discriminator)):
            player.keep(positions)
        self.members = [self.members[position] for position in positions]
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

    def _play(self, draws: Sequence[Draws], step: int) -> Tensor:
        """A turn for each player. Gives the classifier's `[members]` loss."""
        squared, weights = self._squared, self._row_weights
        labels = torch.stack([fold.labels[step] for fold in draws]).index_select(0, self._fold_of)
        one_hot = functional.one_hot(labels, self._classes).float()
        real = self._real_features(draws, step)
        if self.generator:
            noise = torch.stack([fold.noise[step] for fold in draws]).index_select(0, self._fold_of)
            asked, wanted = labels[:, self._batch :], one_hot[:, self._batch :]
            samples = self.generator(noise, asked, wanted, draws[0].drawn[step])
            rows = joined(real, samples.detach())
        else:
            rows = real.to_dense()

        outputs = self.classifier.outputs(rows, learning=True)
        self.classifier.learn([outputs], [class_gradient(outputs, one_hot, squared) * weights])
        loss = (class_loss(outputs, one_hot, squared) * weights[..., 0]).sum(1)
        if not self.generator:
            return loss

        odds = self.discriminator(rows.detach(), one_hot)
        errors = realness_gradient(odds, self._realness, squared)
        self.discriminator.learn([odds], [errors * weights])

        # It aims at samples that the classifier gets wrong and the discriminator takes as real.
        outputs = self.classifier.outputs(samples, learning=False)
        odds = self.discriminator(samples, wanted)
        aims = class_gradient(outputs, 1 - wanted, squared), realness_gradient(odds, 1, squared)
        self.generator.learn([outputs, odds], [aim / self._samples for aim in aims])
        return loss

    def _real_features(self, draws: Sequence[Draws], step: int) -> Tensor:
        """`[members, batch, feature width]`."""
        pairs = zip(self._supplies.values(), draws, strict=True)
        rows = [supply.rows(fold.real_rows[step]) for supply, fold in pairs]
        if self.classifier.body is not None:
            features: Tensor = self.classifier.body(rows[0])
            return features[None]
        if rows[0].is_sparse:
            return rows[0][None]
        return stacked(rows, self._width).index_select(0, self._fold_of)

    def _result(self, member: Member, train_loss: float) -> EpochResult:
        position = self.members.index(member)
        outputs = self.classifier.validation_outputs(position, member)
        labels = torch.from_numpy(member.data.validation_labels).to(self._device)
        one_hot = functional.one_hot(labels, self._classes).float()
        loss = class_loss(outputs, one_hot, self._squared[position]).mean().item()
        return EpochResult(train_loss, loss, to_array(outputs), self._supplies[member.data].notes)


def class_loss(outputs: Tensor, targets: Tensor, squared: Tensor) -> Tensor:
    """From `[members, rows, classes]` outputs and targets for their softmax, `[members, rows]`.

    `squared` is `[members, 1, 1]`: 1 for least squares, 0 for log loss.
    """
    logs = outputs.detach().log_softmax(-1)
    return torch.lerp(logs * -targets, (logs.exp() - targets).square(), squared).sum(-1)


def class_gradient(outputs: Tensor, targets: Tensor, squared: Tensor) -> Tensor:
    """Of `class_loss`, by the outputs. Autograd would take longer to find it."""
    chances = outputs.detach().softmax(-1)
    by_logs = torch.lerp(-targets, 2 * chances * (chances - targets), squared)
    return by_logs.addcmul_(chances, by_logs.sum(-1, keepdim=True), value=-1)


def realness_gradient(log_odds: Tensor, targets: Tensor | float, squared: Tensor) -> Tensor:
    """Of the loss between `sigmoid(log_odds)` and the targets, by the `[members, rows, 1]` odds."""
    chances = log_odds.detach().sigmoid()
    errors = chances - targets
    return torch.lerp(errors, 2 * errors * chances * (1 - chances), squared)


def _game_key(member: Member) -> Hashable:
    """Equal for members that can share a game."""
    if member.config.network != "mlp" or member.data.layout.sparse:
        return member
    _, batch = member.data.batch_shape(member.config.batch_size)
    samples = samples_per_step(member.data.class_counts.tolist(), batch)
    return member.shape, samples, member.data if mixes_by_class(member) else None


def _packs(group: list[Member], device: str) -> list[list[Member]]:
    """A GPU is bound by its launches, so it takes all members at once."""
    if device != "cpu":
        return [group]
    data = group[0].data
    weights = adversary_weights(data.layout.width, data.class_counts.tolist())
    packs = math.ceil(len(group) / max(1, CPU_PACK_WEIGHTS // weights))
    size = math.ceil(len(group) / packs)
    return [group[start : start + size] for start in range(0, len(group), size)]
