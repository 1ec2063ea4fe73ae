"""The three-player game, in which each player takes one turn a step.

With `d` a row's one-hot class, the classifier aims at `d` on real and generated rows, and the
discriminator at 1 for a real row and 0 for a generated one. The generator aims to move the
classifier to `1 - d`, and the discriminator to 1. Classes are generated in proportion to
`max n - n_m`. `tests/methods/plain_gamo.py` is the same game with `nn.Module` and `torch.optim`.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from skewtune_trainables.api import EpochResult, Member
from skewtune_trainables.models.gamo.generator import (
    ClassGenerator,
    Generator,
    MaskedGenerator,
    mixes_by_class,
)
from skewtune_trainables.models.gamo.losses import class_errors, class_loss, realness_errors
from skewtune_trainables.models.gamo.network import Network, Rates
from skewtune_trainables.models.gamo.players import Discriminator, LoneClassifier, PackedClassifier
from skewtune_trainables.models.gamo.rows import Draws, Rows, Supply, stacked
from skewtune_trainables.models.gamo.sizes import NOISE, missing_share
from skewtune_trainables.models.gamo.tape import Tape
from skewtune_trainables.nn.augmenting import augmenter
from skewtune_trainables.nn.networks import network_of
from skewtune_trainables.nn.tensors import seeded, to_array, to_tensor
from skewtune_trainables.recipe import warmed_up
from skewtune_trainables.seeds import derive_seed

ADVERSARY_RATE = 2e-4
"""The paper's. Only the classifier takes the searched `lr`, as with every other method."""
VALUES_AT_ONCE = 2**17
"""Of one member's rows, classes and noise, which are gathered for several steps together."""


class Game:
    """For a pack of members that may train on different folds, given each member's supply."""

    def __init__(self, members: Sequence[Member], supplies: Sequence[Supply], device: str) -> None:
        first = members[0]
        self.members, self._device, self._classes = list(members), device, first.data.layout.classes
        self._supplies = {supply.data: supply for supply in supplies}
        self._batch, self._samples = supplies[0].batch, supplies[0].samples
        self._width = max(data.layout.width for data in self._supplies)
        self._augment = augmenter(first.config, first.data.layout)
        self._is_weighted = supplies[0].weights is not None
        rows = self._batch + self._samples
        self.classifier = classifier = (
            PackedClassifier(members, rows, device)
            if network_of(first.config).dense_layers
            else LoneClassifier(first, device)
        )
        self._feature_width = width = max(classifier.feature_widths)
        self.discriminator = Discriminator(members, classifier.feature_widths, rows, device)
        self.generator: Generator | None = None
        if mixes_by_class(first):
            self.generator = ClassGenerator(members, supplies[0], classifier.body, width, device)
        elif self._samples:
            self.generator = MaskedGenerator(members, supplies, device)
        self._arrange()

    def train_epoch(self, epoch: int) -> dict[Member, EpochResult]:
        first = self.members[0]
        steps, _ = first.data.batch_shape(first.config.batch_size)
        self._steps_done.fill_(epoch * steps)
        rates = self._rates(epoch, steps - 1, steps)
        self.classifier.begin_epoch(rates, self._steps_done)
        warms_up = any(epoch < each.config.get("warmup", 0) for each in self.members)
        by_step = (self._rates(epoch, step, steps) for step in range(steps if warms_up else 0))
        for adversary in filter(None, (self.generator, self.discriminator)):
            adversary.begin_epoch([(ADVERSARY_RATE, 0.0)] * len(rates), self._steps_done)
        values = (self._batch + self._samples) * (self._width + self._classes + NOISE)
        at_once = max(1, VALUES_AT_ONCE // values)
        folds = [supply.draw(epoch, at_once) for supply in self._supplies.values()]
        # Only a lone member has dropout or augments, so no member reads another's seed.
        with seeded(derive_seed(first.seed, epoch), self._device):
            with torch.inference_mode():
                parts = zip(*folds, strict=True)
                loss = torch.stack([self._play(draws, by_step) for draws in parts])
            losses = zip(self.members, (loss.sum(0) / steps).tolist(), strict=True)
            return {member: self._result(member, loss) for member, loss in losses}

    def keep(self, positions: list[int]) -> None:
        for player in self._players():
            player.keep(positions)
        self.members = [self.members[position] for position in positions]
        self._supplies = {member.data: self._supplies[member.data] for member in self.members}
        self._arrange()

    def state(self) -> list[Any]:
        return [player.state() for player in self._players()]

    def load(self, state: Sequence[Any]) -> None:
        for player, own in zip(self._players(), state, strict=True):
            player.load(own)

    def _players(self) -> list[LoneClassifier | Network]:
        return list(filter(None, (self.classifier, self.generator, self.discriminator)))

    def _rates(self, epoch: int, step: int, steps: int) -> Rates:
        """The classifier's."""
        return [
            (
                m.learning_rate(epoch) * warmed_up(m.config, epoch, step, steps),
                m.config.weight_decay,
            )
            for m in self.members
        ]

    def _arrange(self) -> None:
        """Makes room for a step's rows, and records the step."""
        members, device, folds = self.members, self._device, list(self._supplies)
        self._fold_of = [folds.index(each.data) for each in members]
        self._steps_done = torch.zeros((), device=device)
        squared = [member.config.gamo_loss == "least_squares" for member in members]
        self._squared = torch.tensor(squared, device=device).float().view(-1, 1, 1)
        # Samples weigh as much as the missing rows would, so that all classes count alike.
        missing = [missing_share(member.data.class_counts.tolist()) for member in members]
        shares = torch.tensor(missing, device=device).view(-1, 1, 1)
        real = torch.arange(self._batch + self._samples, device=device) < self._batch
        weights = torch.where(real, 1 / self._batch, shares / max(self._samples, 1))
        self._row_weights, self._realness = weights / (1 + shares), real.float()
        self._stands_for = torch.ones_like(self._row_weights)
        """The weights of a step's real rows, and ones for its samples."""
        with torch.inference_mode():
            self._make_room()
            self._tape = Tape()
            self._outputs = self._record(self._tape)

    def _make_room(self) -> None:
        def blank(rows: int, width: int) -> Tensor:
            values = self._squared.new_zeros(len(self.members), rows, width + 1 + self._classes)
            values[..., width] = 1
            return values

        batch, width = self._batch, self._feature_width
        self.noise, self.drawn = Rows(blank(self._samples, NOISE), NOISE), list[int]()
        if (mixed := self.generator.basis if self.generator else None) is None:
            self._rows = Rows(blank(batch + self._samples, width), width)
            self.samples = Rows(self._rows.values[:, batch:], width)
            return
        # A real row is the mix of itself alone.
        self._basis = mixed.index_select(0, mixed.indices().new_zeros(batch + len(mixed)))
        values = blank(batch + self._samples, len(self._basis))
        values[0, :batch, :batch].fill_diagonal_(1)
        self._rows = Rows(values, len(self._basis), lambda: self._basis)
        self.samples = Rows(values[:, batch:, batch:], len(mixed), lambda: mixed)

    def _record(self, tape: Tape) -> Tensor:
        """A turn for each player. Gives the classifier's outputs in its own turn."""
        classifier, discriminator, generator = self.classifier, self.discriminator, self.generator
        rows, samples, squared, weights = self._rows, self.samples, self._squared, self._row_weights
        one_hot = rows.values[..., -self._classes :].mT
        wanted = one_hot[..., self._batch :]
        tape.defer(self._steps_done.add_, torch.ones_like(self._steps_done))
        if generator:
            tape.run(self.noise.values[..., -self._classes :].copy_, wanted.mT)
            mixes = generator.generate(tape, self.noise, self.drawn)
            tape.run(samples.values[..., : samples.width].copy_, mixes.outputs)

        def weighed(errors: Tensor) -> Tensor:
            if self._is_weighted:
                tape.run(errors.mul_, self._stands_for)
            return errors

        outputs, learn = classifier.forward(tape, rows, learning=True)
        learn(weighed(class_errors(tape, outputs, one_hot, 1, squared, weights)))
        if not generator:
            return outputs

        odds, learn = discriminator.forward(tape, rows, learning=True)
        learn(weighed(realness_errors(tape, odds, self._realness, squared, weights)))

        # It aims at samples that the classifier gets wrong and the discriminator takes as real.
        one = torch.ones_like(squared)
        others, weights = tape.new(torch.sub, one, wanted), one / self._samples
        scores, backward = classifier.forward(tape, samples, learning=False)
        fooling = backward(class_errors(tape, scores, others, self._classes - 1, squared, weights))
        odds, backward = discriminator.forward(tape, samples, learning=False)
        passing = backward(realness_errors(tape, odds, one, squared, weights))
        mixes.backward(tape.new(torch.add, fooling, passing))
        return outputs

    def _play(self, draws: Sequence[Draws], rates: Iterator[Rates]) -> Tensor:
        """Some steps, from each fold's draws. Gives the classifier's summed `[members]` loss.

        `rates` has each step's during a warm-up, and is empty otherwise.
        """
        labels = self._by_member([fold.labels for fold in draws])[..., None]
        one_hots = self._squared.new_zeros(*labels.shape[:3], self._classes).scatter_(3, labels, 1)
        noises = self._by_member([fold.noise for fold in draws])
        outputs = self._outputs.new_empty(len(labels), *self._outputs.shape)
        basis = self.generator.basis if self.generator else None
        real_place = self._rows.values[:, : self._batch, : self._rows.width]
        one_hot_place = self._rows.values[..., -self._classes :]
        noise_place = self.noise.values[..., :NOISE]
        steps = zip(self._real_rows(draws), one_hots, noises, draws[0].drawn, outputs, strict=True)
        known = [fold.weights for fold in draws if fold.weights is not None]
        weights = self._by_member(known) if known else None
        for step, (real, one_hot, noise, self.drawn[:], own_outputs) in enumerate(steps):
            if own_rates := next(rates, None):
                self.classifier.begin_epoch(own_rates, self._steps_done)
            if weights is not None:
                self._stands_for[:, 0, : self._batch] = weights[step]
            if basis is None:
                real_place.copy_(self.classifier.features(real.to_dense()))
            else:
                self._basis = torch.cat([real, basis])
            one_hot_place.copy_(one_hot)
            noise_place.copy_(noise)
            self._tape.replay()
            own_outputs.copy_(self._outputs)
        losses = class_loss(outputs, one_hots.mT, self._squared)
        if weights is not None:
            losses[..., : self._batch] *= weights
        return (losses * self._row_weights[:, 0]).sum((0, 2))

    def _real_rows(self, draws: Sequence[Draws]) -> Sequence[Tensor]:
        """For each step, `[members, batch, width]`, or a lone member's sparse `[batch, width]`."""
        pairs = list(zip(self._supplies.values(), draws, strict=True))
        if self.members[0].data.layout.sparse:
            batches = (supply.rows(rows) for supply, fold in pairs for rows in fold.real_rows)
            return [self._augment(batch).to_sparse() for batch in batches]
        rows = [self._augment(supply.rows(fold.real_rows.flatten())) for supply, fold in pairs]
        by_fold = stacked(rows, self._width).unflatten(1, (-1, self._batch))
        return self._by_member(by_fold.unbind()).unbind()

    def _by_member(self, by_fold: Sequence[Tensor]) -> Tensor:
        """`[steps, members, ...]`."""
        return torch.stack([by_fold[fold] for fold in self._fold_of], 1)

    def _result(self, member: Member, train_loss: float) -> EpochResult:
        position = self.members.index(member)
        outputs = self.classifier.validation_outputs(position, member)
        labels = torch.from_numpy(member.data.validation_labels).to(self._device)
        one_hot = outputs.new_zeros(outputs.T.shape).scatter_(0, labels[None], 1)
        losses = class_loss(outputs.T, one_hot, self._squared[position])
        if (weights := member.data.validation_weights) is not None:
            losses = losses * to_tensor(weights, self._device)
        loss = losses.mean().item()
        return EpochResult(train_loss, loss, to_array(outputs), self._supplies[member.data].notes)
