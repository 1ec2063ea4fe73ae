"""Embeddings equal those of the model's own library, for each kind of model."""

import json
import logging
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from skewtune.common.errors import InputError
from skewtune.data import load_dataset
from skewtune.data.new_rows import read_new_rows
from skewtune.spec.dataset import DatasetSpec

pytest.importorskip("sentence_transformers")
import torch
import transformers
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from torch.nn.functional import normalize

from data.tiny_models import SIZES, TOKENS, photos, save, sentence_model, text_model, with_tokenizer

TEXTS = ["stolen card", "thanks again please order today", "", " " * 900 + "late " * 700]
DECODER = {"kind": "llama", "num_key_value_heads": 2, "max_position_embeddings": 64}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")


def embedded(model, texts=TEXTS):
    data = pd.DataFrame({"x": texts}), np.arange(len(texts)) % 2
    dataset = load_dataset(DatasetSpec(data=data, types={"x": "text"}, encoder=str(model)))
    return dataset.features.embeddings[:, 0]


def by_the_library(model, texts=TEXTS, most=None):
    library = SentenceTransformer(str(model), device="cpu", local_files_only=True)
    library.max_seq_length = most or library.max_seq_length
    return library.encode([text.strip() for text in texts], normalize_embeddings=True)


def edit(path, **keys):
    path.write_text(json.dumps(json.loads(path.read_text()) | keys))


@pytest.mark.parametrize(
    "kind",
    [
        {"pooling": "cls"},
        {"pooling": "max", "kind": "distilbert", "hidden_dim": 16},
        {"pooling": "lasttoken", **DECODER},
        {"pooling": "weightedmean", **DECODER},
        {"pooling": "cls", "dense": True},
        {"pooling": "cls", "prompt": "blue parcel "},
        {"pooling": "mean", "prompt": "blue parcel "},
    ],
    ids=lambda kind: "-".join([kind["pooling"], *list(kind)[1:2]]),
)
def test_a_sentence_model(kind, tmp_path):
    model = sentence_model(tmp_path / "model", **kind)
    np.testing.assert_allclose(embedded(model), by_the_library(model), atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [{"kind": "roberta", "max_position_embeddings": 513}, {"kind": "t5", "d_ff": 8, "d_kv": 4}],
    ids=["positions after the padding", "no length"],
)
def test_a_plain_text_model(settings, tmp_path):
    model = text_model(tmp_path / "model", **settings)
    np.testing.assert_allclose(embedded(model), by_the_library(model, most=512), atol=1e-5)


def test_a_static_model(tmp_path):
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    tokenizer = transformers.AutoTokenizer.from_pretrained(text_model(tmp_path / "tokens"))
    static = SentenceTransformer(modules=[StaticEmbedding(tokenizer, embedding_dim=8)])
    static.save(str(model := tmp_path / "model"), create_model_card=False)
    expected = static.encode(TEXTS, normalize_embeddings=True)
    np.testing.assert_allclose(embedded(model), expected, atol=1e-5)


def test_pooling_counts_without_the_list_of_modules(tmp_path):
    model = sentence_model(tmp_path / "model", "cls")
    expected = by_the_library(model)
    (model / "modules.json").unlink()
    np.testing.assert_allclose(embedded(model), expected, atol=1e-5)


def test_each_file_that_changes_embeddings_changes_the_cache_key(tmp_path):
    model = sentence_model(tmp_path / "model", dense=True, prompt="blue ")
    seen = [embedded(model)]
    for file, keys in {
        "config_sentence_transformers.json": {"prompts": {"topic": "late "}},
        "1_Pooling/config.json": {"pooling_mode": "max"},
        "2_Dense/config.json": {"activation_function": "torch.nn.Identity"},
    }.items():
        edit(model / file, **keys)
        seen.append(embedded(model))
        assert np.abs(seen[-1] - seen[-2]).max() > 1e-3
        np.testing.assert_allclose(seen[-1], by_the_library(model), atol=1e-5)


def test_long_texts_go_in_small_batches_and_whole(tmp_path, monkeypatch):
    model = sentence_model(tmp_path / "model", "max", max_position_embeddings=2048)
    texts = [f"{'late ' * (1400 + row)}card" for row in range(6)]
    expected, batches = by_the_library(model, texts), []
    attend = torch.nn.functional.scaled_dot_product_attention

    def watched(query, *others, **options):
        batches.append((len(query), query.shape[2]))
        return attend(query, *others, **options)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
    np.testing.assert_allclose(embedded(model, texts), expected, atol=1e-5)
    assert sum(rows for rows, _ in batches) == 6
    assert all(tokens > 1400 and rows * tokens**2 <= 64 * 512**2 for rows, tokens in batches)
    assert max(rows for rows, _ in batches) <= (4 if torch.cuda.is_available() else 1)


def test_a_card_that_torch_cannot_use_is_passed_over(tmp_path, monkeypatch, caplog):
    model = sentence_model(tmp_path / "model")
    expected = by_the_library(model)
    monkeypatch.setattr("skewtune.data.pretrained.network.gpu_problem", lambda: "it is too old")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(logging.getLogger("skewtune"), "propagate", True)
    np.testing.assert_allclose(embedded(model), expected, atol=1e-5)
    assert "does not use the GPU: it is too old" in caplog.text


def test_a_sentence_model_runs_no_code_and_reads_no_pickle(tmp_path, monkeypatch):
    whole = sentence_model(tmp_path / "whole", dense=True)
    monkeypatch.setattr(torch, "load", lambda *_, **__: pytest.fail("a pickle was read"))

    def copy():
        shutil.rmtree(tmp_path / "model", ignore_errors=True)
        return shutil.copytree(whole, tmp_path / "model")

    def refused(cause):
        with pytest.raises(InputError, match=cause):
            embedded(model)

    model = copy()
    (model / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.syspath_prepend(model)
    modules = json.loads((model / "modules.json").read_text())
    (model / "modules.json").write_text(json.dumps([*modules[:2], modules[2] | {"type": "own.D"}]))
    refused("own.D is code of its own")
    assert not (tmp_path / "ran").exists()
    (model / "modules.json").write_text("{}")
    refused("modules.json of .* is damaged")

    model = copy()
    (model / "2_Dense/model.safetensors").rename(model / "2_Dense/pytorch_model.bin")
    refused("2_Dense has no model.safetensors")

    model = copy()
    edit(model / "sentence_bert_config.json", model_args={"use_kernels": True})
    refused("sets use_kernels")
    edit(model / "sentence_bert_config.json", model_args={}, tokenizer_name_or_path=str(whole))
    refused("sets tokenizer_name_or_path")

    model = copy()
    (model / "model.safetensors").rename(model / "vocab.bin")
    index = {"metadata": {}, "weight_map": {"pooler.dense.bias": "vocab.bin"}}
    (model / "model.safetensors.index.json").write_text(json.dumps(index))
    refused("vocab.bin is not among its safetensors")

    model = copy()
    weights = load_file(whole / "model.safetensors")
    del weights["embeddings.word_embeddings.weight"]
    save_file(weights, model / "model.safetensors")
    refused("no weights for embeddings.word_embeddings")

    model = copy()
    edit(model / "config.json", attn_implementation="nobody/kernel")
    edit(model / "sentence_bert_config.json", model_args={"torch_dtype": "bfloat16"})
    np.testing.assert_allclose(embedded(model), by_the_library(whole), atol=1e-5)


VIT = {"image_size": 32, "patch_size": 8, **SIZES}
BOTH = {
    "text_config": {"vocab_size": len(TOKENS), "bos_token_id": 2, "eos_token_id": 3, **SIZES},
    "vision_config": VIT,
}
CROPPED = {"size": {"shortest_edge": 37}, "crop_size": {"height": 32, "width": 32}}
SQUARE = {"size": {"height": 32, "width": 32}}
THIN = {"width_coefficient": 0.1, "depth_coefficient": 0.1, "hidden_dim": 128}


def tokens(first_patch):
    def pooled(model, inputs):
        states = model(**inputs).last_hidden_state
        return [states[:, 0], states[:, first_patch:].mean(1)]

    return pooled


def pooler(model, inputs):
    return [model(**inputs).pooler_output.flatten(1)]


def projected(model, inputs):
    return [model.get_image_features(**inputs).pooler_output]


IMAGE_MODELS = {
    "vit": (VIT, SQUARE, tokens(1)),
    "vit_mae": (VIT, SQUARE, tokens(1)),
    "dinov2_with_registers": (
        VIT,
        {"image_processor_type": "BitImageProcessor", **CROPPED},
        tokens(5),
    ),
    "mobilevit": (
        {"hidden_sizes": [8] * 3, "neck_hidden_sizes": [8] * 7, "initializer_range": 0.3},
        CROPPED,
        pooler,
    ),
    "efficientnet": (THIN, SQUARE | {"rescale_offset": True}, pooler),
    "resnet": (
        {"embedding_size": 8, "hidden_sizes": [16], "depths": [1]},
        {"size": {"shortest_edge": 32}},
        pooler,
    ),
    "swin": (
        {"image_size": 32, "embed_dim": 8, "depths": [1], "num_heads": [2], "window_size": 4},
        SQUARE,
        pooler,
    ),
    "clip": (BOTH | {"projection_dim": 8}, CROPPED, projected),
    "siglip": (BOTH, SQUARE, projected),
}


def image_model(kind, folder):
    settings, processor, _ = IMAGE_MODELS[kind]
    save(folder, transformers.AutoConfig.for_model(kind, **settings), processor)
    if kind == "efficientnet":  # With the weights that it starts with, all images look the same.
        model = transformers.AutoModel.from_pretrained(folder)
        for layer in model.modules():
            if isinstance(layer, torch.nn.Conv2d | torch.nn.BatchNorm2d):
                layer.reset_parameters()
                layer.momentum = 1.0
        model.train()(torch.randn(8, 3, 32, 32))
        model.save_pretrained(folder)
    return folder


def expected_of(kind, folder, images, **options):
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    model = transformers.AutoModel.from_pretrained(
        folder, **{"mask_ratio": 0.0} if kind == "vit_mae" else {}
    )
    inputs = dict(processor(images, return_tensors="pt", **options))
    inputs |= {"interpolate_pos_encoding": True} if options else {}
    with torch.no_grad():
        return torch.cat([normalize(part) for part in IMAGE_MODELS[kind][2](model, inputs)], 1)


@pytest.mark.parametrize("kind", IMAGE_MODELS)
def test_an_image_model(kind, tmp_path):
    model, folder = image_model(kind, tmp_path / "model"), tmp_path / "photos"
    images = [Image.open(path).copy() for path in photos(folder)]
    expected = expected_of(kind, model, images)
    assert (expected[1:] - expected[0]).abs().amax(1).min() > 2e-3
    dataset = load_dataset(DatasetSpec(path=str(folder), encoder=str(model)))
    np.testing.assert_allclose(dataset.features.embeddings[:, 0], expected, atol=1e-5)
    again = read_new_rows(folder, dataset.schema).features.embeddings
    np.testing.assert_array_equal(again, dataset.features.embeddings)

    for side in (32, 50):
        small = [image.resize((side, 32)) for image in images[:2]]
        for pixels in (np.stack(small), np.stack(small) / 255):
            ours = load_dataset(DatasetSpec(data=(pixels, [0, 1]), encoder=str(model))).features
            np.testing.assert_allclose(
                ours.embeddings[:, 0], expected_of(kind, model, small), atol=1e-5
            )


@pytest.mark.parametrize("kind", ["vit_mae", "clip"])
@pytest.mark.parametrize("size", [(16, 24), (37, 37)])
def test_image_size_scales_with_no_cropping(kind, size, tmp_path):
    model, folder = image_model(kind, tmp_path / "model"), tmp_path / "photos"
    images = [Image.open(path).copy() for path in photos(folder)]
    sides = {"height": size[0], "width": size[1]}
    expected = expected_of(kind, model, images, size=sides, do_center_crop=False)
    dataset = load_dataset(DatasetSpec(path=str(folder), encoder=str(model), image_size=size))
    for features in (dataset.features, read_new_rows(folder, dataset.schema).features):
        np.testing.assert_allclose(features.embeddings[:, 0], expected, atol=1e-5)


def test_a_very_thin_image_is_cropped_before_it_is_scaled(tmp_path):
    model, folder = image_model("clip", tmp_path / "model"), tmp_path / "photos"
    for label, width in enumerate((20_000_000, 1)):
        (folder / str(label)).mkdir(parents=True)
        Image.new("L", (width, 1), 90).save(folder / f"{label}/line.png")
    thin, dot = load_dataset(DatasetSpec(path=str(folder), encoder=str(model))).features.embeddings
    np.testing.assert_array_equal(thin, dot)


def test_clip_takes_the_path_of_an_image_as_text(tmp_path):
    model = with_tokenizer(image_model("clip", tmp_path / "model"), model_max_length=77)
    texts = ["stolen card", str(photos(tmp_path / "photos")[0])]
    inputs = transformers.AutoTokenizer.from_pretrained(model)(
        texts, padding=True, return_tensors="pt"
    )
    with torch.no_grad():
        clip = transformers.AutoModel.from_pretrained(model)
        expected = clip.get_text_features(inputs.input_ids, inputs.attention_mask).pooler_output
    np.testing.assert_allclose(embedded(model, texts), normalize(expected), atol=1e-5)
