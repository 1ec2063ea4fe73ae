"""A model of `transformers` as `head(features(rows))`, built from its config alone."""

import inspect
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Self

import torch
import transformers
from torch import Tensor, nn
from transformers.initialization import no_init_weights

from skewtune_trainables.api import Config, Layout
from skewtune_trainables.arrays import NamedArrays
from skewtune_trainables.encoders.tokens import PADDING
from skewtune_trainables.own_code import CodeError, blamed

HEAD_DEVIATION = 0.01
_FETCHES = ("auto_map", "backbone", "implementation", "kernel_config", "quantization", "timm")
"""Parts of the keys by which a config can name code, kernels or other models to download."""


class FineTuned(nn.Module):
    """Without `weights`, it waits for `load_state_dict`."""

    def __init__(
        self,
        config: Config,
        layout: Layout,
        description: Mapping[str, Any],
        weights: NamedArrays | None,
    ) -> None:
        super().__init__()
        with blamed(config.network, "cannot be built"):
            model = _empty_model(description["config"])
            if weights is not None:
                model.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})
        self.features: _Body
        if layout.image:
            size = config.network__image_size or description["size"]
            self.features = _ImageBody(model, layout.image, (size[0], size[-1]), description)
        else:
            self.features = _TextBody(model)
        self.features.freeze_all_but(config.network__trained_blocks)
        with blamed(config.network, "cannot take these rows"), torch.no_grad():
            self.feature_width = self.features.eval()(torch.ones(1, layout.width)).shape[1]
        self.head = nn.Linear(self.feature_width, layout.classes)
        nn.init.normal_(self.head.weight, std=HEAD_DEVIATION)
        nn.init.zeros_(self.head.bias)
        self.train()

    def forward(self, rows: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.features(rows))
        return outputs


class _Body(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self._frozen: list[nn.Module] = []

    def freeze_all_but(self, count: int) -> None:
        """Freezes what comes before the last blocks. With all blocks, the embeddings train too."""
        blocks, parts = blocks_of(self.model), list(self.model.modules())
        if count and count >= len(blocks):
            return
        first = parts.index(blocks[-count]) if count else len(parts)
        self.model.requires_grad_(False)
        for part in parts[first:]:
            part.requires_grad_(True)
        self._frozen = parts[:first]

    def train(self, mode: bool = True) -> Self:
        """Frozen parts keep their batch statistics, and drop nothing out."""
        super().train(mode)
        for part in self._frozen:
            part.training = False
        return self


class _ImageBody(_Body):
    """Takes flattened images with pixels from 0 to 1."""

    down: Tensor
    across: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        model: Any,
        image: tuple[int, int, int],
        size: tuple[int, int],
        description: Mapping[str, Any],
    ) -> None:
        super().__init__(model)
        self._image, self._scales = image, image[1:] != size
        self._channels = [at if image[0] >= 3 else 0 for at in description["channels"]]
        for name, values in {
            "down": _scaling(image[1], size[0]).T,
            "across": _scaling(image[2], size[1]),
            "mean": torch.tensor(description["mean"]).reshape(-1, 1, 1),
            "deviation": torch.tensor(description["deviation"]).reshape(-1, 1, 1),
        }.items():
            self.register_buffer(name, values, persistent=False)
        self._options = any_size(model.forward)
        self._has_class_token = has_class_token(model)

    def forward(self, rows: Tensor) -> Tensor:
        """A transformer's class token beside the mean of its patches, or else what it pools."""
        images = rows.unflatten(1, self._image)
        images = torch.stack([images[:, at] for at in self._channels], 1)
        if self._scales:
            images = (self.down @ images @ self.across).clamp(0, 1)
        outputs = self.model(pixel_values=(images - self.mean) / self.deviation, **self._options)
        states: Tensor = outputs.last_hidden_state
        if states.ndim == 3 and self._has_class_token:
            first_patch = 1 + getattr(self.model.config, "num_register_tokens", 0)
            return torch.cat([states[:, 0], states[:, first_patch:].mean(1)], 1)
        pooled: Tensor | None = getattr(outputs, "pooler_output", None)
        if pooled is not None:
            return pooled.flatten(1)
        return states.mean((2, 3) if states.ndim == 4 else 1)


class _TextBody(_Body):
    """Takes token ids, and gives the mean of the tokens' states."""

    def forward(self, rows: Tensor) -> Tensor:
        is_token = rows != PADDING
        is_token[:, 0] = True  # Some tokenizers give an empty text no token.
        is_token = is_token[:, : int(is_token.sum(1).max())]
        padding = getattr(self.model.config, "pad_token_id", None) or 0
        ids = rows[:, : is_token.shape[1]].long()
        outputs = self.model(
            ids.masked_fill(ids == PADDING, padding), attention_mask=is_token.long()
        )
        states: Tensor = outputs.last_hidden_state
        return (states * is_token[..., None]).sum(1) / is_token.sum(1, keepdim=True)


def blocks_of(model: Any) -> list[nn.Module]:
    """The repeated layers of which its config tells the number, or else its first list of any."""
    config, by_class = model.config, defaultdict(list)
    count = sum(getattr(config, "depths", None) or [getattr(config, "num_hidden_layers", 0)])
    lists = [part for part in model.modules() if isinstance(part, nn.ModuleList | nn.Sequential)]
    for layer in (layer for each in lists for layer in each):
        by_class[type(layer)].append(layer)
    first = next((list(each) for each in lists if isinstance(each, nn.ModuleList)), [])
    return next((alike for alike in by_class.values() if len(alike) == count), first)


def without_pooler(model: Any) -> Any:
    """A pooler with weights is the head of another task, and a checkpoint may lack them."""
    if isinstance(pooler := getattr(model, "pooler", None), nn.Module) and pooler.state_dict():
        model.pooler = None
    return model


def plain_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """Without what could fetch anything, name a path, or belongs to another task."""
    left_out = ("_name_or_path", "id2label", "label2id", "dtype", "torch_dtype")
    return {
        key: plain_config(value) if isinstance(value, Mapping) else value
        for key, value in config.items()
        if key not in left_out and not any(part in key for part in _FETCHES)
    }


def has_class_token(model: nn.Module) -> bool:
    names = (name for name, _ in model.named_parameters())
    return any(name.endswith(("cls_token", "class_embedding")) for name in names)


def any_size(forward: Any) -> dict[str, Any]:
    """The argument that lets a transformer take images of another size than its own."""
    return dict.fromkeys(
        {"interpolate_pos_encoding"} & {*inspect.signature(forward).parameters}, True
    )


def _empty_model(settings: Mapping[str, Any]) -> Any:
    config = transformers.AutoConfig.for_model(**plain_config(settings))
    if config.sub_configs or "timm" in config.model_type:
        raise CodeError(
            f"A '{config.model_type}' model wraps other models, so it cannot be fine-tuned. "
            "Choose another."
        )
    with no_init_weights():
        model = transformers.AutoModel.from_config(config, trust_remote_code=False)
    return without_pooler(model)


def _scaling(before: int, after: int) -> Tensor:
    """`[before, after]`: Pillow's bicubic scaling as a product, which ONNX repeats exactly."""
    lines = torch.eye(before)[None, None]
    return nn.functional.interpolate(lines, (before, after), mode="bicubic", antialias=True)[0, 0]
