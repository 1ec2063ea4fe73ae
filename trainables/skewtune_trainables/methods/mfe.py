"""The mean false error of Wang et al."""

from skewtune_trainables.method import NETWORK_SETTINGS, Method

METHOD = Method(
    name="mfe",
    summary="Sums each class's mean error, so that every class counts alike.",
    settings=NETWORK_SETTINGS,
    fixed={"loss": "mfe"},
)
