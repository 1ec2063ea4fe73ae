"""Pretrained encoders, from a study to each way of using its model."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from export.columns import (
    LABELS,
    ROWS,
    WORDS,
    assert_every_type_is_used,
    assert_onnx_agrees,
    exported,
    make_orders,
)
from skewtune.common.errors import InputError
from skewtune.data import load_dataset
from skewtune.data.pretrained import files
from skewtune.spec.dataset import DatasetSpec

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytest.importorskip("sentence_transformers")


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("platformdirs.user_cache_path", lambda name: folder)
        yield folder


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Tiny ones with random weights, in the folders `text` and `image`."""
    folder, sizes = tmp_path_factory.mktemp("models"), {"hidden_size": 16, "intermediate_size": 16}
    sizes |= {"num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    config = transformers.BertConfig(vocab_size=len(tokens), **sizes)
    transformers.BertModel(config).save_pretrained(folder / "text")
    (folder / "text/vocab.txt").write_text("\n".join(tokens))
    config = transformers.ViTConfig(image_size=16, patch_size=4, **sizes)
    transformers.ViTModel(config).save_pretrained(folder / "image")
    settings = {"size": 16, "image_mean": [0.4, 0.5, 0.6], "image_std": [0.3, 0.2, 0.1]}
    (folder / "image/preprocessor_config.json").write_text(json.dumps(settings))
    return folder


@pytest.fixture(scope="module")
def orders():
    return make_orders()


def test_a_table_of_every_type(models, tmp_path):
    assert_every_type_is_used(tmp_path, encoder=str(models / "text"))


def test_images_of_any_size_through_smote_gamo_and_mlflow(models, tmp_path):
    from skewtune.tracking.model_loader import _load_pyfunc

    random = np.random.default_rng(0)
    for row, label in enumerate(LABELS[:120]):
        pixels = random.integers(0, 120, (12 + row % 9, 20, 3)) + np.array([130 * label, 0, 0])
        (tmp_path / f"photos/{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"photos/{label}/{row}.png")
    own = shutil.copytree(models / "image", tmp_path / "own")
    keys = {"path": str(tmp_path / "photos"), "encoder": str(own)}
    methods = ["cost_sensitive", "smote", "gamo"]
    results, model = exported(tmp_path, keys, methods=methods)
    assert [method.test.auc for method in results.datasets[0].methods] == [1, 1, 1]
    assert model.predict(tmp_path / "photos/1").tolist() == ["1"] * 20
    encoder = assert_onnx_agrees(tmp_path, model, tmp_path / "photos/1")["encoder"]
    assert encoder["checksum"] in (tmp_path / "rows/model_card.md").read_text()

    red = np.full((1, 3, 16, 16), 60, np.float32) + np.float32([130, 0, 0])[:, None, None]
    assert _load_pyfunc(str(tmp_path / "rows")).predict(red).prediction.tolist() == ["1"]
    moved = own.rename(tmp_path / "moved")
    assert model.predict(red, encoder=str(moved)).tolist() == ["1"]
    with pytest.raises(InputError, match="not those that the model was trained with"):
        model.predict(red, encoder=str(models / "text"))


def test_embeddings_are_the_models_own_and_are_made_once(models, cache, monkeypatch):
    texts = ["stolen card", "thanks again please order today", "stolen card", None]
    keys = {"target": "y", "types": {"x": "text"}, "encoder": str(models / "text")}
    spec = DatasetSpec(data=pd.DataFrame({"x": texts, "y": [0, 1, 0, 1]}), **keys)
    dataset = load_dataset(spec)
    tokenizer = transformers.AutoTokenizer.from_pretrained(models / "text")
    network = transformers.AutoModel.from_pretrained(models / "text")
    for text, embedding in zip(texts, dataset.features.embeddings[:, 0], strict=True):
        mean = network(**tokenizer(text or "", return_tensors="pt"))[0][0].mean(0).detach()
        np.testing.assert_allclose(embedding, mean / mean.norm(), atol=1e-5)
    assert (dataset.features.kind, dataset.groups.tolist()) == ("embedding", [0, 1, 0, 2])

    with monkeypatch.context() as patch:
        patch.delattr("skewtune.data.pretrained.network.Network.embed")
        assert (load_dataset(spec).features.embeddings == dataset.features.embeddings).all()
    for path in cache.rglob("*.safetensors"):
        path.write_bytes(path.read_bytes()[:100])
    assert load_dataset(spec).fingerprint == dataset.fingerprint
    other = spec.model_copy(update={"data": spec.data.replace("stolen card", "card stolen")})
    assert load_dataset(other).fingerprint != dataset.fingerprint


def refusal(encoder, data):
    with pytest.raises(InputError) as caught:
        load_dataset(DatasetSpec(data=data, encoder=str(encoder)))
    return str(caught.value)


def test_a_model_that_does_not_fit_or_could_run_code(models, orders, tmp_path):
    texts, images = (orders[["remark"]], LABELS), (np.zeros((ROWS, 4, 4)), LABELS)
    assert "is no model for text" in refusal(models / "image", texts)
    assert "is no model for images" in refusal(models / "text", images)
    assert "no column is text" in refusal(models / "text", (orders[["amount"]], LABELS))
    assert "pixels from 0" in refusal(models / "image", (images[0] - 1, LABELS))
    assert "there is no folder" in refusal(tmp_path / "absent", texts)

    own = shutil.copytree(models / "text", tmp_path / "own")
    (own / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}
    (own / "config.json").write_text(json.dumps(config))
    assert "cannot be loaded" in refusal(own, texts)
    assert not (tmp_path / "ran").exists()
    (own / "model.safetensors").rename(own / "pytorch_model.bin")
    assert "Weights in other formats are not loaded" in refusal(own, texts)


def cached(name, needed="model.safetensors"):
    from huggingface_hub import try_to_load_from_cache

    if not isinstance(try_to_load_from_cache(name, needed), str):
        pytest.skip(f"{name} is not in Hugging Face's cache")
    return name


def test_a_real_sentence_model_knows_what_is_alike():
    name = cached("sentence-transformers/all-MiniLM-L6-v2", "modules.json")
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    data = pd.DataFrame({"x": texts}), [0, 0, 1]
    dataset = load_dataset(DatasetSpec(data=data, types={"x": "text"}, encoder=name))
    first, *others = dataset.features.embeddings[:, 0]
    np.testing.assert_allclose(others @ first, [0.6660, 0.1046], atol=1e-3)
    encoder = dataset.schema.encoder
    assert files.find_model(f"{name}@{encoder.revision}").checksum == encoder.checksum


def test_a_real_image_model_sees_what_its_own_preprocessing_gives():
    from sklearn.datasets import load_sample_images

    name = cached("facebook/dinov2-small")
    images = np.stack(load_sample_images().images)
    dataset = load_dataset(DatasetSpec(data=(images, [0, 1]), encoder=name, image_size=(112, 112)))
    scaled = np.stack([Image.fromarray(image).resize((112, 112)) for image in images]) / 255
    pixels = torch.tensor((scaled - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float()
    network = transformers.AutoModel.from_pretrained(name, local_files_only=True)
    pooled = network(pixels.permute(0, 3, 1, 2)).pooler_output.detach()
    ours = torch.tensor(dataset.features.embeddings[:, 0, :384])
    assert torch.cosine_similarity(ours, pooled).min() > 0.99


def test_a_real_image_model_crops_a_photo_as_its_processor_does(tmp_path):
    from sklearn.datasets import load_sample_images

    name = cached("facebook/dinov2-small")
    images = [Image.fromarray(pixels) for pixels in load_sample_images().images]
    for label, image in enumerate(images):
        (tmp_path / str(label)).mkdir()
        image.save(tmp_path / f"{label}/photo.png")
    ours = load_dataset(DatasetSpec(path=str(tmp_path), encoder=name)).features.embeddings
    folder = files.find_model(name).folder
    inputs = transformers.AutoImageProcessor.from_pretrained(folder)(images, return_tensors="pt")
    pooled = transformers.AutoModel.from_pretrained(folder)(**inputs).pooler_output.detach()
    np.testing.assert_allclose(ours[:, 0, :384], torch.nn.functional.normalize(pooled), atol=1e-3)
