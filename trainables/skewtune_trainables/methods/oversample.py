"""Random oversampling."""

from skewtune_trainables.api import Method
from skewtune_trainables.nn.settings import NETWORK_SETTINGS
from skewtune_trainables.resampling import oversample

METHOD = Method(
    "oversample",
    "Copies rows until all classes are as large as the largest.",
    NETWORK_SETTINGS,
    resample=oversample,
    reads_batches=True,
)
