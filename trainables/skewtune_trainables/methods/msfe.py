"""The mean squared false error of Wang et al."""

from skewtune_trainables.api import Method
from skewtune_trainables.nn.settings import FIXED_LOSS_SETTINGS

METHOD = Method(
    "msfe",
    "Sums the squares of each class's mean error in the batch, so that the worst class counts "
    "most (Wang et al.).",
    FIXED_LOSS_SETTINGS,
    fixed={"loss": "msfe"},
)
