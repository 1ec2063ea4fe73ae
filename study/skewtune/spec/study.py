"""The keys of a study file."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    PrivateAttr,
    Tag,
    ValidationInfo,
    field_validator,
)

from skewtune.common.paths import user_path
from skewtune.spec.dataset import DatasetSpec
from skewtune.spec.duration import Duration
from skewtune.spec.method import SETS as SETS
from skewtune.spec.method import MethodSpec as MethodSpec
from skewtune.spec.method import Name, entry_name, has_sweep
from skewtune.spec.settings import Mode as Mode
from skewtune.spec.settings import (
    SearchSpace,
    StudyParams,
    Subsample,
    name_or_code,
    objective_text,
)
from skewtune_spaces import PRESETS, Section
from skewtune_trainables.decisions.objectives import OBJECTIVES
from skewtune_trainables.methods import BLEND, DEFAULT_METHODS

ObjectiveName = Annotated[
    str,
    BeforeValidator(objective_text, json_schema_input_type=str | dict[str, Any]),
    Field(examples=list(OBJECTIVES)),
]
Confidence = Annotated[float, Field(ge=0.5, lt=1)]
MOST_DATASETS = 1000
MOST_METHODS = 200

if TYPE_CHECKING:
    SamplerName = str
else:
    SamplerName = name_or_code(("tpe", "random"), "sampler")


def _listed(methods: Any) -> list[Any]:
    if isinstance(methods, str):
        return [methods]
    return list(methods) if isinstance(methods, list | tuple) else []


MethodEntry = Annotated[
    MethodSpec, BeforeValidator(lambda entry: entry, json_schema_input_type=str | MethodSpec)
]
SpaceEntry = Annotated[
    Annotated[str, Tag("<name>")] | Annotated[SearchSpace, Tag("<space>")],
    Discriminator(lambda entry: "<space>" if isinstance(entry, dict | SearchSpace) else "<name>"),
]


class Evaluation(Section):
    """How a study's test scores are made."""

    test: Mode | Literal["auto"] = "auto"
    """Which rows are tested. `nested` tests every row, in `folds` outer folds. `holdout` tests one
    of `folds` parts, `given` the data's own test set, and `none` nothing. `bootstrap` scores one
    search out of fold, and corrects for what that search picked. `auto` is `given` if there is a
    test set, and `bootstrap` for `best` under a time limit. Otherwise it is `nested` with `time`,
    with up to 20,000 rows, or where a holdout would test under 20 rows of a class, and else
    `holdout`."""
    folds: Annotated[int, Field(ge=2, le=100)] = 3
    """The number of outer folds. `holdout` tests on one of them."""
    inner_folds: Annotated[int, Field(ge=1, le=100)] = 3
    """The number of validation folds in a search. With 1, a third of the rows validate."""
    repeats: Annotated[int, Field(ge=1, le=100)] = 1
    """How often the whole test is run, each time with other splits and seeds."""
    refit: bool = False
    """Whether the winner is one model trained on all of its search's rows, in place of the mean of
    the folds' models."""


class Resources(Section):
    """What each round reserves while it trains."""

    cpu: Annotated[float, Field(gt=0, le=1024)] = 1
    """The number of cores."""
    gpu: Annotated[float, Field(ge=0, le=1)] | Literal["auto"] = "auto"
    """The share of one GPU. `auto` uses GPUs where there are any."""


class StudySpec(Section):
    """A study: which data, which methods, and how they are tuned and tested.

    Args:
        **keys: Those of the study file. `StudySpec.model_fields` describes each.

    Example:
        >>> skewtune.run(skewtune.StudySpec(datasets=[{"builtin": "wdbc"}], trials=8))
    """

    version: Literal[1] = 1
    """The version of the file's format."""
    name: Name | None = None
    """The name of the study and of its directory. By default, the study file's name, or else the
    first data set's."""
    datasets: Annotated[tuple[DatasetSpec, ...], Field(min_length=1, max_length=MOST_DATASETS)]
    """The data sets. Each gets a leaderboard of its own."""
    methods: Annotated[tuple[MethodEntry, ...], Field(min_length=1, max_length=MOST_METHODS)] = (
        tuple(MethodSpec(method=method) for method in DEFAULT_METHODS)
    )
    """The methods to compare. Each is a method's name, one of the sets `default`, `all` and `best`,
    or an entry with keys of its own. Images and big tables may get fewer by default."""
    reference: Name | None = None
    """The entry of `methods` that differences and tests are against, in place of the leader. It
    has no effect on which model is chosen, and changing it trains nothing."""
    search_space: SpaceEntry = "default"
    """A preset's name, the path of a search space file, or the keys of such a file."""
    params: StudyParams = StudyParams()
    """Settings that override the search space."""
    decision: Literal["argmax", "tuned", "auto"] | None = None
    """Short for the same key under `params`."""
    objective: ObjectiveName = "gmean"
    """What the searches optimise: an objective's name, such as `gmean` or `{recall_at_precision:
    0.8}`, or your own `module:function`."""
    confidence: Confidence | None = None
    """The probability with which the objective's floor must hold on new rows."""
    sampler: SamplerName = "tpe"
    """What proposes configs: `tpe`, `random`, or a `module:function` that takes a seed and returns
    an Optuna sampler."""
    trials: Annotated[int, Field(ge=1, le=100_000)] = 32
    """How many configs each search tries. Images, big tables and a space with little to search may
    get fewer, and `best` under a time limit gets more."""
    pruning: bool = True
    """Whether to stop the weaker configs of a round early."""
    subsample: Subsample = "auto"
    """The most rows of one class that a model trains on, or `false` for all. `auto` cuts the
    largest classes where a table's training fold has over 32,000 rows."""
    wave: Annotated[int, Field(ge=1, le=1024)] = 2
    """How many rounds of one search run at once. Raise it for a large cluster."""
    evaluation: Evaluation = Evaluation()
    """How the test scores are made."""
    resources: Resources = Resources()
    """The cores and the share of a GPU that each round reserves."""
    engine: Literal["ray", "inline"] = "ray"
    """Where rounds train. `inline` gives the same results in the calling process, one round at a
    time and with no Ray. Without this key, a local run with no GPU and a time limit of up to 10
    minutes trains in worker processes, also with no Ray."""
    time_limit: Duration | None = None
    """The time for the whole command, in seconds or such as `90s`, `10m` or `1h30m`. The same
    command resumes the study later."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """The seed of the splits, the search and the training."""
    tracking_uri: str | None = None
    """MLflow's address. By default, `MLFLOW_TRACKING_URI`, or else SQLite in the study
    directory."""
    storage: str | None = None
    """The shared folder or S3 URI in which a cluster keeps the study directory."""

    _folder: Path | None = PrivateAttr(None)

    @field_validator("methods", mode="before", json_schema_input_type=str | list[MethodEntry])
    @classmethod
    def _with_sets(cls, given: Any) -> Any:
        """An entry of the study's own takes the place of a set's that has its name."""
        if not (entries := _listed(given)):
            return given
        taken, expanded = {entry_name(entry) for entry in entries if not has_sweep(entry)}, []
        for entry in entries:
            if not (isinstance(entry, str) and entry in SETS):
                expanded.append(entry)
                continue
            members = [member for member in SETS[entry]() if entry_name(member) not in taken]
            taken |= set(map(entry_name, members))
            expanded += members
        return expanded

    @field_validator("methods")
    @classmethod
    def _has_one_to_blend(cls, entries: tuple[MethodSpec, ...]) -> Any:
        if all(entry.method == BLEND.name for entry in entries):
            raise ValueError(
                "'blend' combines the study's other methods, but there are none. Add some, or use "
                "'methods: best'"
            )
        return entries

    @field_validator("datasets", "methods")
    @classmethod
    def _with_sweeps(cls, given: tuple[DatasetSpec | MethodSpec, ...], info: ValidationInfo) -> Any:
        """All that follows sees plain entries."""
        most = MOST_DATASETS if info.field_name == "datasets" else MOST_METHODS
        entries: list[DatasetSpec | MethodSpec] = []
        for entry in given:
            entries += entry.entries()
            if len(entries) > most:
                raise ValueError(f"with their sweeps, there are more than the limit of {most:,}")
        return tuple(entries)

    @field_validator("datasets", "methods")
    @classmethod
    def _names_differ(cls, entries: tuple[DatasetSpec | MethodSpec, ...]) -> Any:
        names = Counter(entry.label for entry in entries)
        if twice := [f"'{name}'" for name, count in names.items() if count > 1]:
            raise ValueError(f"several are called {', '.join(twice)}: give each its own 'name'")
        return entries

    @property
    def label(self) -> str:
        first = self.datasets[0]
        return self.name or (first.swept.of if first.swept else first.label)

    @property
    def folder(self) -> Path | None:
        """Where the study file lies, and so the user's own modules are looked for."""
        return self._folder

    def located_in(self, folder: Path) -> Self:
        """A copy whose relative paths are resolved against `folder`."""
        space = self.search_space
        if isinstance(space, str) and space not in PRESETS:
            space = str(folder / user_path(space))
        datasets = tuple(dataset.located_in(folder) for dataset in self.datasets)
        located = self.model_copy(update={"datasets": datasets, "search_space": space})
        located._folder = folder
        return located
