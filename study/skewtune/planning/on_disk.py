"""Which of the default methods run on images that stay on disk."""

from skewtune.data import limits
from skewtune.data.dataset import Dataset
from skewtune.data.formats.scanning import is_small
from skewtune.spec.study import StudySpec
from skewtune_trainables.loading import LazyArray
from skewtune_trainables.memory import takes_batches
from skewtune_trainables.methods import find_method


def with_methods_for(dataset: Dataset, spec: StudySpec, notes: list[str]) -> StudySpec:
    """Methods that the study names all stay, as do those of a study of several data sets."""
    is_open = "methods" not in spec.model_fields_set and len(spec.datasets) == 1
    images = dataset.features.images
    if not (is_open and isinstance(images, LazyArray)) or is_small(images):
        return spec
    kept = tuple(each for each in spec.methods if takes_batches(find_method(each.method)))
    if left_out := [each.label for each in spec.methods if each not in kept]:
        notes.append(
            f"Left out {', '.join(left_out)}, which would hold all images in memory: the images "
            f"take more than {limits.MOST_HELD_BYTES // 2**20} MiB. To run them anyway, name them "
            "in 'methods'."
        )
    return spec.model_copy(update={"methods": kept})
