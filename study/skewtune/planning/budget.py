"""Fits the `default` preset to what images, deep networks and large tables cost.

It goes by estimates that depend on the data alone, so every machine plans the same study. Whatever
the study states is left as it is.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from skewtune.common.errors import InputError
from skewtune.data.dataset import Dataset
from skewtune.planning.layers import Layers
from skewtune.planning.spaces import Sizes, plan_method
from skewtune.spec.study import MethodSpec, StudySpec
from skewtune.spec.yaml_file import read_yaml
from skewtune.store.manifest import DatasetPlan, MethodPlan
from skewtune.store.schedule import waves
from skewtune.store.splits import Splits
from skewtune_spaces import DEEP, Params
from skewtune_trainables.decisions.many_classes import MANY_CLASSES
from skewtune_trainables.loading import is_random
from skewtune_trainables.methods import DEFAULT_METHODS
from skewtune_trainables.nn.networks import is_pretrained
from skewtune_trainables.own_code import CodeError

SECONDS = 1400
"""Of one core, for each data set, by the estimate. A recent core needs about half of that."""
CONFIG_SHARE = 0.45
"""Of that, what the epochs of one config may take: two are compared, and then scored."""
SMALLEST_SIDE = 16
"""Smaller images keep the preset's `cnn`, and are not shifted: that would cut off too much."""
LARGEST_SMALL_SIDE = 64
AMPLE_SIDE = 128
SMALL_DEPTH, LARGE_DEPTH = 8, 18
FEWEST_EPOCHS, MOST_EPOCHS = 15, 40
METHODS_AND_TRIALS = (
    (DEFAULT_METHODS, 8),
    (("cost_sensitive", "balanced_softmax", "plain"), 2),
    (("cost_sensitive", "balanced_softmax"), 1),
)
"""A study gets the first set of methods for which it can afford so many trials, or the last."""
TABLE_SECONDS = 240
"""The same as `SECONDS`, for a table of many rows or many classes."""
MANY_ROWS = 50_000
TABLE_METHODS_AND_TRIALS = (
    (DEFAULT_METHODS, 6),
    (tuple(name for name in DEFAULT_METHODS if name != "gamo"), 6),
    (("cost_sensitive", "balanced_softmax", "plain"), 2),
)
"""GAMO mixes each class's rows on their own. The last set gets its trials whatever they take."""

Planned = list[tuple[DatasetPlan, Splits]]


def with_network(layers: Layers, dataset: Dataset, sizes: Sizes, searches: int) -> Layers:
    """With a network for images, and the recipe of a deep one."""
    if not layers.extends_default or layers.stored is not None:
        return layers
    image = dataset.schema.image_shape
    side = min(image[1:]) if image and layers.kind == "image" else 0
    network = layers.stated().domains().get("network", "resnet" if side >= SMALLEST_SIDE else None)
    deep = read_yaml(DEEP)
    if _is_pretrained(network):
        return replace(layers, fitted=Params.of(deep["params"]))
    if network != "resnet":
        return layers
    depth = LARGE_DEPTH if side > LARGEST_SMALL_SIDE else SMALL_DEPTH
    params = deep["params"] | deep["resnet"] | {"network": network, "network__depth": depth}
    is_augmented = is_random(dataset.features.images)
    params |= {"augment": "none"} if side < SMALLEST_SIDE or is_augmented else {}
    preset = replace(layers, fitted=Params.of(params)).preset()
    one_epoch = MethodSpec(method="plain", params={"epochs": 1})
    with suppress(InputError, CodeError):  # Planning the study's own methods says what is wrong.
        plan, _ = plan_method(one_epoch, sizes, preset, stated=layers.stated())
        affordable = CONFIG_SHARE * SECONDS / (searches * plan.trial_seconds)
        params["epochs"] = min(max(int(affordable), FEWEST_EPOCHS), MOST_EPOCHS)
    return replace(layers, fitted=Params.of(params))


def network_notes(layers: Layers, dataset: Dataset, methods: Sequence[MethodPlan]) -> Iterator[str]:
    """On a network that the study did not name."""
    spaces = (method.space.domains() for method in methods)
    chosen = next((space for space in spaces if space.get("network") == "resnet"), None)
    if chosen and "network" in layers.fitted.domains().keys() - layers.stated().domains().keys():
        depth, epochs = (chosen.get(key) for key in ("network__depth", "epochs"))
        recipe = f" of depth {depth} for {epochs} epochs" * (type(depth) is type(epochs) is int)
        yield (
            f"Trains a residual network{recipe} from scratch. On photos a pretrained one does far "
            "better, and is downloaded when you set 'network: facebook/dinov2-small'."
        )
        if (image := dataset.schema.image_shape) and min(image[1:]) > AMPLE_SIDE:
            yield f"Smaller images train faster, so try 'image_size: [{AMPLE_SIDE}, {AMPLE_SIDE}]'."


def within_budget(
    asked: StudySpec, plan: Callable[[StudySpec], Planned]
) -> tuple[StudySpec, Planned]:
    """The study with as many folds, methods and trials as `SECONDS` allow, and its plans."""
    *fuller, (fewest, _) = METHODS_AND_TRIALS
    planned = plan(spec := with_methods(asked, fewest))
    if "inner_folds" not in asked.evaluation.model_fields_set and _is_too_slow(planned):
        evaluation = asked.evaluation.model_copy(update={"inner_folds": 1})
        with suppress(InputError):  # One period may lack a class.
            planned = plan(leaner := spec.model_copy(update={"evaluation": evaluation}))
            spec = leaner
    elif "methods" not in asked.model_fields_set:
        for methods, trials in fuller:
            with suppress(InputError):  # A resampler may not fit in memory.
                more = plan(candidate := with_methods(asked, methods))
                if _affordable_trials(more, asked.wave) >= trials:
                    spec, planned = candidate, more
                    break
    if "trials" not in asked.model_fields_set:
        spec = spec.model_copy(update={"trials": max(_affordable_trials(planned, spec.wave), 1)})
    return spec, _noted(
        planned, asked, spec, "Networks train slowly on this data", "a GPU or more time"
    )


def within_table_budget(
    asked: StudySpec, plan: Callable[[StudySpec], Planned]
) -> tuple[StudySpec, Planned]:
    """The same by `TABLE_SECONDS`, for large tables in a study that says nothing of its cost."""
    planned, spec, trials = plan(asked), asked, 0
    is_open = not (asked.model_fields_set & {"methods", "trials"} or asked.time_limit)
    if not (is_open and asked.subsample == "auto" and all(_is_large(d) for d, _ in planned)):
        return asked, planned
    for methods, fewest in TABLE_METHODS_AND_TRIALS:
        if (spec := with_methods(asked, methods)) is not asked:
            planned = plan(spec)
        trials = _affordable_trials(planned, asked.wave, TABLE_SECONDS * asked.evaluation.repeats)
        if trials >= fewest:
            break
    spec = spec.model_copy(update={"trials": max(trials, fewest)})
    return spec, _noted(
        planned, asked, spec, "Training on so many rows or classes is slow", "more time"
    )


def _is_large(dataset: DatasetPlan) -> bool:
    return dataset.rows > MANY_ROWS or len(dataset.class_counts) > MANY_CLASSES


def is_costly(layers: Layers) -> bool:
    network = layers.stated().domains().get("network")
    return layers.extends_default and (layers.kind == "image" or _is_pretrained(network))


def with_methods(spec: StudySpec, names: Sequence[str]) -> StudySpec:
    """A copy with these methods, unless it names its own."""
    if "methods" in spec.model_fields_set or tuple(names) in ((), DEFAULT_METHODS):
        return spec
    return spec.model_copy(update={"methods": tuple(MethodSpec(method=name) for name in names)})


def _is_pretrained(network: object) -> bool:
    return isinstance(network, str) and is_pretrained(network)


def _is_too_slow(planned: Planned) -> bool:
    """Whether even one config of the cheapest network would take over half the time."""

    def seconds(dataset: DatasetPlan) -> float:
        networks = (method.trial_seconds for method in dataset.methods if method.has_network)
        return len(dataset.folds) * min(networks, default=0)

    return any(seconds(dataset) > SECONDS / 2 for dataset, _ in planned)


def _affordable_trials(planned: Planned, wave_width: int, most: float = SECONDS) -> int:
    """0 if even one trial takes too long."""

    def seconds(dataset: DatasetPlan, trials: int) -> float:
        return len(dataset.folds) * sum(
            method.estimated_seconds(numbers)
            for method in dataset.methods
            for wave in waves(method.trials(trials), method.round_size, wave_width)
            for numbers in wave
        )

    counts = range(StudySpec.model_fields["trials"].default, 0, -1)
    return next((n for n in counts if all(seconds(d, n) <= most for d, _ in planned)), 0)


def _noted(planned: Planned, asked: StudySpec, spec: StudySpec, cause: str, cure: str) -> Planned:
    """With a note on what was cut."""
    cuts = {
        f"'methods: [{', '.join(m.label for m in spec.methods)}]'": spec.methods != asked.methods,
        f"'trials: {spec.trials}'": spec.trials != asked.trials,
        "'evaluation: {inner_folds: 1}'": spec.evaluation != asked.evaluation,
    }
    if not (keys := ", ".join(key for key, is_cut in cuts.items() if is_cut)):
        return planned
    note = f"{cause}, so the study defaults to {keys}. If you have {cure}, set these keys yourself."
    return [(d.model_copy(update={"notes": (*d.notes, note)}), splits) for d, splits in planned]
