"""A frozen model from `transformers`, which turns a batch of texts or images into vectors."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import torch
import transformers

from skewtune.common.errors import InputError
from skewtune.data.pretrained.files import IMAGE_SETTINGS, POOLING, TEXT_SETTINGS, ModelFiles
from skewtune.data.schema import Pretrained
from skewtune.data.wording import printable, quoted
from skewtune_trainables.arrays import Floats

MOST_TOKENS = 512
CHARACTERS_PER_TOKEN = 20
"""More than any text has. It spares the tokenizer the part of a long text that is cut off."""
_SAFELY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}


class Network:
    def __init__(self, files: ModelFiles, takes_text: bool) -> None:
        self._files = files
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        with _blamed(files.name, "cannot be loaded"), _quietly():
            model, report = transformers.AutoModel.from_pretrained(
                files.folder,
                use_safetensors=True,
                dtype=torch.float32,
                attn_implementation="eager",  # A model's config could name a kernel to download.
                output_loading_info=True,
                **_SAFELY,
            )
            if absent := sorted(key for key in report["missing_keys"] if "pooler" not in key):
                raise ValueError(f"it has no weights for {absent[0]}")
            self._model = model.to(self.device).eval()
            if takes_text:
                self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
                    files.folder, **_SAFELY
                )

    def embed(self, batch: Sequence[Any], encoder: Pretrained) -> Floats:
        """`[batch, values]` float32."""
        with _blamed(encoder.name, "cannot embed these rows"), torch.inference_mode():
            is_text = encoder.image_size is None
            parts = self._texts(batch) if is_text else self._images(batch, encoder)
            vectors = torch.cat([torch.nn.functional.normalize(part) for part in parts], 1)
            if not vectors.isfinite().all():
                raise ValueError("its outputs are not finite")
        return vectors.cpu().numpy()

    def _texts(self, texts: Sequence[str]) -> list[torch.Tensor]:
        """The mean over the tokens, or the first token where a sentence model asks for that."""
        positions = getattr(self._model.config, "max_position_embeddings", MOST_TOKENS)
        most = min(self._tokenizer.model_max_length, positions, MOST_TOKENS)
        most = self._files.settings(TEXT_SETTINGS).get("max_seq_length") or most
        starts = [text[: most * CHARACTERS_PER_TOKEN] for text in texts]
        tokens = self._tokenizer(
            starts, padding=True, truncation=True, max_length=most, return_tensors="pt"
        ).to(self.device)
        states = self._model(**tokens).last_hidden_state
        if self._files.settings(POOLING).get("pooling_mode_cls_token"):
            return [states[:, 0]]
        return [(states * tokens["attention_mask"][..., None]).sum(1)]

    def _images(self, images: Sequence[Any], encoder: Pretrained) -> list[torch.Tensor]:
        """A transformer's first token beside the mean of the others, or a CNN's mean map."""
        pixels = torch.tensor(np.stack(images), device=self.device).float() / encoder.white
        pixels = pixels[:, :3] if pixels.shape[1] >= 3 else pixels[:, [0, 0, 0]]
        pixels = torch.nn.functional.interpolate(
            pixels, encoder.image_size, mode="bicubic", antialias=True
        ).clamp(0, 1)
        settings = self._files.settings(IMAGE_SETTINGS)
        if settings.get("do_normalize", True):
            mean, deviation = (
                pixels.new_tensor(settings.get(key, 0.5)).reshape(-1, 1, 1)
                for key in ("image_mean", "image_std")
            )
            pixels = (pixels - mean) / deviation
        any_size = {"interpolate_pos_encoding"} & set(
            inspect.signature(self._model.forward).parameters
        )
        states = self._model(pixel_values=pixels, **dict.fromkeys(any_size, True)).last_hidden_state
        return [states.mean((2, 3))] if states.ndim == 4 else [states[:, 0], states[:, 1:].mean(1)]


load_network = lru_cache(maxsize=2)(Network)


@contextmanager
def _blamed(name: str, failure: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each architecture fails in its own way.
        cause = (str(error).strip() or repr(error)).splitlines()[0][:200]
        raise InputError(f"{quoted(name)} {failure}: {printable(cause)}") from None


@contextmanager
def _quietly() -> Iterator[None]:
    """Loading draws a bar, and reports each weight of a head that is left unused."""
    logging: Any = transformers.utils.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
