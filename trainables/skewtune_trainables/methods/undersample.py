"""Random undersampling."""

from skewtune_trainables.api import Method
from skewtune_trainables.nn.settings import NETWORK_SETTINGS
from skewtune_trainables.resampling import undersample

METHOD = Method(
    "undersample",
    "Drops rows until all classes are as small as the smallest.",
    NETWORK_SETTINGS,
    resample=undersample,
    reads_batches=True,
    resampled_rows=lambda counts: len(counts) * min(counts),
)
