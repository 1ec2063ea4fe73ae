"""GAMO as a `Learner`: it seats the members at as few games as pays."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence

from skewtune_trainables.gamo.game import Game
from skewtune_trainables.gamo.supply import samples_per_step
from skewtune_trainables.learner import EpochResult, Member
from skewtune_trainables.predictor import Predictor

LARGEST_CPU_PACK = 12


class GamoLearner:
    def __init__(self, members: Sequence[Member], device: str) -> None:
        alike: dict[Hashable, list[Member]] = defaultdict(list)
        for member in members:
            samples = samples_per_step(member.data, member.config.batch_size)
            alike[member.shape, member.data.layout, samples].append(member)
        self.games = []
        for group in alike.values():
            size = _pack_size(group, device)
            self.games += [Game(group[at : at + size], device) for at in range(0, len(group), size)]

    def train_epoch(self, epoch: int) -> Mapping[Member, EpochResult]:
        return {m: result for game in self.games for m, result in game.train_epoch(epoch).items()}

    def snapshot(self, member: Member) -> Predictor:
        return next(game for game in self.games if member in game.members).snapshot(member)

    def drop(self, members: Collection[Member]) -> None:
        dropped = set(members)
        self.games = [game for game in self.games if not dropped.issuperset(game.members)]
        for game in self.games:
            if not dropped.isdisjoint(game.members):
                game.drop(dropped)


def _pack_size(group: Sequence[Member], device: str) -> int:
    if group[0].config.network != "mlp":
        return 1
    return LARGEST_CPU_PACK if device == "cpu" else len(group)
