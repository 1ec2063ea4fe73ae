"""A weighted mean of other methods' calibrated probabilities, and its file."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions.calibration import Calibration
from skewtune_trainables.model import (
    FORMAT_VERSION,
    MANIFEST,
    FoldModel,
    Model,
    reading,
    unzipped,
    zipped,
)
from skewtune_trainables.rows import Features

PICKS = 20
FIRST_PICKS = 2
"""The best alone start it off, so that the greedy steps overfit less."""
TINY = 1e-300


def greedy_weights(labels: Ints, log_probabilities: Iterable[Floats]) -> Floats:
    """Selection with replacement (Caruana et al., 2004), by log loss.

    A class counts by the square root of its rows, so that the rare ones have a say.
    """
    by_class = np.bincount(labels) ** -0.5
    row_weights, own_cells = by_class[labels], (np.arange(len(labels)), labels)
    chances = (np.exp(logs) * by_class for logs in log_probabilities)
    own, whole = zip(*((each[own_cells] + TINY, each.sum(1)) for each in chances), strict=True)
    mixed_own, mixed_whole = np.zeros((2, len(labels)))

    def losses() -> Floats:
        """With each candidate picked once more."""
        shares = ((mixed_own + a) / (mixed_whole + b) for a, b in zip(own, whole, strict=True))
        return np.array([-(np.log(each, out=each) @ row_weights) for each in shares])

    picks = np.zeros(len(own))
    while picks.sum() < PICKS:
        for best in np.argsort(losses(), kind="stable")[: 1 if picks.any() else FIRST_PICKS]:
            picks[best] += 1
            mixed_own += own[best]
            mixed_whole += whole[best]
    return np.asarray(picks / picks.sum())


@dataclass(frozen=True)
class Mixture:
    weights: tuple[float, ...]
    calibrations: tuple[Calibration, ...]

    def scores(self, member_scores: Sequence[Floats]) -> Floats:
        """Log probabilities, as float32. The ONNX graph is recorded from this."""
        members = zip(self.weights, self.calibrations, member_scores, strict=True)
        first, *others = (w * np.exp(c.log_probabilities(scores)) for w, c, scores in members)
        mixed: Floats = np.log(sum(others, first) + TINY).astype(np.float32)
        return mixed

    def to_bytes(self, offsets: Floats, members: Sequence[bytes]) -> bytes:
        """A model's zip, with each member's files in a folder."""
        manifest = {"version": FORMAT_VERSION, "offsets": offsets.tolist(), "folds": []}
        files = {MANIFEST: json.dumps({**manifest, "blend": asdict(self)}, indent=1).encode()}
        for index, member in enumerate(members):
            files |= {f"member{index}/{name}": part for name, part in unzipped(member).items()}
        return zipped(files)


@dataclass(frozen=True, eq=False)
class Blend:
    mixture: Mixture
    members: tuple[Model, ...]
    offsets: Floats

    @property
    def folds(self) -> tuple[FoldModel, ...]:
        return tuple(fold for member in self.members for fold in member.folds)

    def scores(self, features: Features) -> Floats:
        return self.mixture.scores([each.scores(features) for each in self.members]) + self.offsets

    def of_fold(self, index: int) -> "Blend | None":
        parts = tuple(filter(None, (member.of_fold(index) for member in self.members)))
        return replace(self, members=parts) if len(parts) == len(self.members) else None


def restore(files: Mapping[str, bytes], trust_code: bool = False) -> Model | Blend:
    with reading():
        manifest = json.loads(files[MANIFEST])
        if not (blend := manifest.get("blend")):
            return Model.from_files(files, trust_code)
        calibrations = tuple(Calibration(**each) for each in blend["calibrations"])
        members = tuple(
            Model.from_files(
                {n.removeprefix(folder): part for n, part in files.items() if n.startswith(folder)},
                trust_code,
            )
            for folder in (f"member{index}/" for index in range(len(calibrations)))
        )
        offsets = np.array(manifest["offsets"], np.float32)
        return Blend(Mixture(tuple(blend["weights"]), calibrations), members, offsets)
