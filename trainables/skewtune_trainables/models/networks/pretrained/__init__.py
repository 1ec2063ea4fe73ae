"""A pretrained model for images or text, fine-tuned under a new linear head.

Planning reads the model once, and it travels to the workers as the objects of a user's code do. A
predictor stores its whole description. So neither training nor predicting looks for any file.
"""

from dataclasses import dataclass, field
from typing import Any

from skewtune_trainables.api import Config, DataShape, Layout, Network, Setting, Size
from skewtune_trainables.arrays import NamedArrays
from skewtune_trainables.encoders import Encoder
from skewtune_trainables.encoders.pixels import PixelEncoder
from skewtune_trainables.encoders.tokens import TokenEncoder
from skewtune_trainables.own_code import GIVEN, CodeError
from skewtune_trainables.rows import Features

MOST_BLOCKS = 1000


@dataclass(frozen=True, eq=False)
class PretrainedModel:
    checksum: str
    revision: str | None
    """The commit on the hub. None for a folder."""
    description: dict[str, Any]
    """For JSON: its `config`, and for images the `mean`, `deviation`, `channels` and `size`."""
    weights: NamedArrays
    blocks: int
    tokenizer: str | None = None
    most_tokens: int = 0
    sizes: dict[tuple[Layout, int, Any], Size] = field(default_factory=dict)
    """Those measured so far."""


def _model(config: Config) -> PretrainedModel:
    if not isinstance(model := GIVEN.get(config.network), PretrainedModel):
        raise CodeError(f"There is no network '{config.network}' here.")
    return model


def _build(config: Config, layout: Layout, seed: int) -> Any:
    from skewtune_trainables.models.networks.pretrained.module import FineTuned

    if "pretrained" in config:
        return FineTuned(config, layout, config.pretrained, None)
    return FineTuned(config, layout, _model(config).description, _model(config).weights)


def _size(config: Config, layout: Layout) -> Size:
    import torch

    from skewtune_trainables.nn.measuring import measured
    from skewtune_trainables.nn.tensors import seeded

    model = _model(config)
    if layout.tokens:
        layout = Layout(min(layout.width, _most_tokens(config)), layout.classes, tokens=True)
    key = layout, config.network__trained_blocks, config.network__image_size
    if key not in model.sizes:
        with seeded(0):
            model.sizes[key] = measured(_build(config, layout, 0), torch.ones(1, layout.width))
    return model.sizes[key]


def _most_tokens(config: Config) -> int:
    return min(int(config.network__max_tokens), _model(config).most_tokens)


def _encoder(config: Config, features: Features) -> Encoder:
    """Images become pixels from 0 to 1, which the module scales and normalises."""
    if features.images is not None:
        return Encoder.only(pixels=PixelEncoder.fit(features.images, "unit"))
    tokenizer = _model(config).tokenizer or ""
    return Encoder.only(tokens=TokenEncoder.of(tokenizer, _most_tokens(config)))


def _auto_image_size(config: Config, shape: DataShape) -> tuple[int, ...] | None:
    own = _model(config).description.get("size")
    return own and (shape.image_size or tuple(own))


SETTINGS = {
    "trained_blocks": Setting(
        MOST_BLOCKS,
        "How many of the model's last blocks are trained. 0 trains the head alone, and `auto` "
        "trains everything.",
        at_least=0,
        at_most=MOST_BLOCKS,
        auto=lambda config, shape: _model(config).blocks,
    ),
    "body_lr_factor": Setting(
        0.03, "The pretrained weights' learning rate, as a share of `lr`.", above=0, at_most=1000
    ),
    "image_size": Setting(
        (),
        "The height and width to which whole images are scaled. `auto` is the data set's "
        "`image_size`, or else the model's own.",
        at_least=1,
        at_most=1024,
        auto=_auto_image_size,
    ),
    "max_tokens": Setting(
        256,
        "Texts are cut after this many tokens. `auto` is 256, or the model's limit if that is "
        "lower.",
        at_least=4,
        at_most=8192,
        auto=lambda config, shape: min(256, _model(config).most_tokens) or None,
    ),
    "revision": Setting(
        "",
        "The model's commit on Hugging Face. `auto` is the cached one, or else the latest. "
        "Resuming refuses a changed model, so state the old commit here.",
        auto=lambda config, shape: _model(config).revision,
    ),
}
FINE_TUNING = {
    "lr": {"low": 3e-4, "high": 3e-3, "log": True},
    "loss": "cross_entropy",
    "optimizer": "adamw",
    "weight_decay": 0.01,
    "batch_size": 32,
    "epochs": 5,
    "warmup": 1,
    "schedule": "cosine",
    "mixup": 0.0,
    "precision": "mixed",
    "encoding": "standard",
}
PRETRAINED = Network(
    "owner/model",
    "A pretrained model for images or text, which gets a new linear head and is fine-tuned. Name "
    "it as on Hugging Face, optionally with `@revision`, or give a folder relative to the study "
    "file. It needs the extra `pretrained`.",
    _build,
    _size,
    settings=SETTINGS,
    defaults=FINE_TUNING,
    to_shrink="a smaller model",
    has_body=True,
    body_lr=lambda config: config.network__body_lr_factor,
    autocasts=True,
    encoder=_encoder,
    stored=lambda config: {"pretrained": _model(config).description},
)
