"""All that goes into an export, whether a study or a refit made it."""

from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

from skewtune.export.config import ExportedConfig
from skewtune.export.folder import CONFIG, MODEL_FOLDER, Contents, Files
from skewtune.results.verdict import Verdict
from skewtune.spec.validation import validated
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.predictors.files import Saved, to_files


@dataclass(frozen=True)
class Story:
    """What the model card tells, beside the figures."""

    method: str
    dataset: str
    origin: str
    """Completes `It is`."""
    testing: tuple[str, ...]
    """Paragraphs on how the scores were made, in Markdown."""
    warnings: tuple[str, ...]
    has_probabilities: bool = True
    placed_on: str | None = None
    """The scores on which the operating point was placed, if there is one."""
    verdict: Verdict | None = None
    """The study's, if it is about this very model."""
    caveat: str = ""
    """Or else a sentence on why it is not."""
    untried: str = ""
    """A sentence on the methods that the study did not compare."""
    version: str = field(default_factory=lambda: version("skewtune"))


@dataclass(frozen=True)
class Bundle:
    contents: Contents
    config: ExportedConfig
    saved_model: Saved
    study_file: str
    story: Story


def moved_config(
    config: ExportedConfig, objective: Any, positive: Any, confidence: float | None
) -> ExportedConfig:
    """What is not given stays as it is. So does the confidence, if there is a floor."""
    given = {"objective": objective, "positive": positive, "confidence": confidence}
    given = {key: value for key, value in given.items() if value is not None}
    moved = validated(ExportedConfig, config.model_dump() | given)
    is_kept = confidence or Objective(moved.objective).floor
    return moved if is_kept else moved.model_copy(update={"confidence": None})


def model_files(config: ExportedConfig, saved_model: Saved) -> Files:
    """All that it takes to predict, beside `export.json`."""
    files = {f"{MODEL_FOLDER}/{name}": part for name, part in to_files(saved_model).items()}
    unset = {key for key in ("positive", "confidence", "members") if not getattr(config, key)}
    return {CONFIG: f"{config.model_dump_json(indent=2, exclude=unset)}\n".encode(), **files}
