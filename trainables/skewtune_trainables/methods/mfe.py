"""The mean false error of Wang et al."""

from skewtune_trainables.api import Method
from skewtune_trainables.nn.settings import FIXED_LOSS_SETTINGS

METHOD = Method(
    "mfe",
    "Sums each class's mean error in the batch, so that all count alike (Wang et al.).",
    FIXED_LOSS_SETTINGS,
    fixed={"loss": "mfe"},
)
