"""Pretrained encoders keep their tensors on the card, here a pretended one."""

from dataclasses import replace

import numpy as np
import pytest

from skewtune.data.pretrained.files import find_model
from skewtune.data.schema import Pretrained

pytest.importorskip("sentence_transformers")
from data.test_pretrained_preparation import TEXTS, image_model
from data.tiny_models import sentence_model
from skewtune.data import pretrained
from skewtune.data.pretrained import network
from trainables.pretend_card import pretend_card

IMAGES = list(np.random.default_rng(0).integers(256, size=(2, 3, 32, 32), dtype=np.uint8))


@pytest.mark.parametrize(
    ("kind", "preparation"),
    [
        *((kind, "library") for kind in ("text", "vit_mae", "clip", "mobilevit")),
        *((kind, "generic") for kind in ("text", "mobilevit")),
    ],
)
def test_embeddings_equal_the_cpus(kind, preparation, tmp_path, monkeypatch):
    folder, is_text = tmp_path / "model", kind == "text"
    model = sentence_model(folder, "mean", dense=True) if is_text else image_model(kind, folder)
    files = replace(find_model(str(model)), preparation=preparation)
    encoder = Pretrained(name=kind, revision=None, checksum="", image_size=(32, 32))

    def embedded(gpu_problem):
        monkeypatch.setattr(network, "gpu_problem", lambda: gpu_problem)
        uncached = pretrained._network.__wrapped__(files, is_text)
        return uncached.embed(TEXTS if is_text else IMAGES, encoder)

    expected = embedded("it is not wanted")
    with pretend_card() as card:
        found = embedded(None)
    assert card.calls > 20
    np.testing.assert_allclose(found, expected, atol=1e-5)
