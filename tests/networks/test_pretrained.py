"""Fine-tuning, on tiny models with random weights."""

import json
import shutil
from contextlib import nullcontext

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
import transformers
from PIL import Image

import skewtune
from data.tiny_models import COMMIT, SIZES, WORDS, into_cache, photos, save, text_model
from inline import run_inline
from skewtune.cluster.payload import rows_from_bytes, rows_to_bytes
from skewtune.common.errors import InputError
from skewtune.data.pretrained import hub
from skewtune.planning.plan import plan_study
from skewtune.planning.pretrained import read_network
from skewtune.planning.source import read_study
from skewtune_trainables.api import Config, Layout
from skewtune_trainables.models.networks.pretrained import PRETRAINED
from skewtune_trainables.nn.networks import build_network, completed, parameter_groups
from skewtune_trainables.own_code import GIVEN
from skewtune_trainables.rows import Features
from trainables.made_up_rounds import DEVICES
from trainables.pretend_card import pretend_card

PROCESSOR = {
    "image_processor_type": "ViTImageProcessor",
    "size": {"height": 32, "width": 32},
    "image_mean": [0.4, 0.5, 0.6],
    "image_std": [0.2, 0.3, 0.25],
    "resample": 3,
}
VIT = {**SIZES, "num_hidden_layers": 3, "image_size": 32, "patch_size": 8}
STAGES = {"depths": [1, 2], "hidden_sizes": [8, 16]}
IMAGE_MODELS = {
    "vit": VIT | {"hidden_dropout_prob": 0.1},
    "dinov2": VIT,
    "convnext": STAGES | {"num_stages": 2},
    "resnet": STAGES | {"embedding_size": 8, "layer_type": "basic"},
    "swin": {"depths": [1, 2], "num_heads": [1, 1], "embed_dim": 8, "window_size": 2},
    "clip": {"vision_config": VIT, "text_config": SIZES | {"vocab_size": 50}},
}


@pytest.fixture(autouse=True)
def no_hub(monkeypatch):
    for name in ("answers", "download"):
        monkeypatch.setattr(hub, name, lambda *_: pytest.fail("It turned to the hub."))


def image_model(folder, kind="vit"):
    return save(folder, transformers.AutoConfig.for_model(kind, **IMAGE_MODELS[kind]), PROCESSOR)


def built(folder, features, **own):
    """The network, and its inputs."""
    GIVEN[str(folder)] = read_network(str(folder), None)
    config = completed(Config(network=str(folder), **{f"network__{k}": v for k, v in own.items()}))
    encoder = PRETRAINED.encoder(config, features)
    rows = torch.from_numpy(encoder.encode(features))
    return build_network(config, encoder.layout(3), 0), rows, config


def features_of(**cells):
    nothing = np.zeros((len(next(iter(cells.values()))), 0))
    return Features(nothing, nothing.astype(np.int32), **cells)


def images(channels=3, height=20, width=24):
    return np.random.default_rng(0).integers(40, 180, (4, channels, height, width), np.uint8)


def write_study(folder, data, methods=("plain",), trials=1, **params):
    content = {"datasets": [data], "methods": list(methods), "trials": trials, "params": params}
    content["evaluation"] = {"test": "holdout", "inner_folds": 2}
    (folder / "study.yaml").write_text(json.dumps(content))
    return folder / "study.yaml"


def grey_images(folder):
    labels = (np.arange(120) % 3 == 0).astype(int)
    pixels = np.random.default_rng(0).integers(80, size=(120, 12, 12)) + 150 * labels[:, None, None]
    np.savez(folder / "images.npz", x=pixels.astype(np.uint8), y=labels)
    return {"path": "images.npz"}


def ordered_texts(folder):
    """The order of two words alone tells the classes apart."""
    random = np.random.default_rng(0)
    labels = np.arange(240) % 3 == 0
    starts = np.where(labels, "stolen card ", "card stolen ")
    texts = [start + " ".join(random.choice(WORDS[:8], random.integers(3, 7))) for start in starts]
    pd.DataFrame({"text": texts, "label": labels.astype(int)}).to_csv(folder / "a.csv", index=False)
    return {"path": "a.csv", "target": "label", "types": {"text": "text"}}


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("scale", [1, 255])
def test_images_reach_the_model_as_its_own_processor_gives_them(tmp_path, channels, scale):
    pixels, folder = images(channels), image_model(tmp_path)
    given = pixels if scale == 1 else (pixels / scale).astype(np.float32)
    network, rows, _ = built(folder, features_of(images=given))
    pictures = [
        Image.fromarray(each.transpose(1, 2, 0).squeeze()).convert("RGB") for each in pixels
    ]
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    expected = processor(pictures, return_tensors="pt")["pixel_values"]
    seen = {}
    network.features.model.register_forward_pre_hook(lambda *c: seen.update(c[2]), with_kwargs=True)
    features = network.eval().features(rows)
    torch.testing.assert_close(seen["pixel_values"], expected, atol=0.025, rtol=0)  # Pillow rounds.
    states = transformers.AutoModel.from_pretrained(folder)(seen["pixel_values"]).last_hidden_state
    torch.testing.assert_close(features[:, :16], states[:, 0], atol=1e-4, rtol=0)


@pytest.mark.parametrize("brightest", [1.05, 16, 4000])
def test_floats_of_another_scale_span_black_to_white(brightest):
    pixels = np.linspace(0, brightest, 32, dtype=np.float32).reshape(2, 1, 4, 4)
    encoder = PRETRAINED.encoder(Config(), features_of(images=pixels))
    assert encoder.encode(features_of(images=pixels)).max() == pytest.approx(1)


def test_a_text_has_the_models_own_states_whatever_shares_its_batch(tmp_path):
    texts, folder = ["late parcel", "", "blue order today " * 9], text_model(tmp_path)
    network, rows, _ = built(folder, features_of(texts=np.array(texts, object)), max_tokens=12)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder)
    for text, features in zip(texts, network.eval().features(rows), strict=True):
        tokens = tokenizer(text, truncation=True, max_length=12, return_tensors="pt")
        expected = model(**tokens).last_hidden_state[0].mean(0)
        torch.testing.assert_close(features, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", [*IMAGE_MODELS, "bert", "distilbert", "roberta"])
def test_only_the_last_blocks_train_and_the_others_rest(tmp_path, kind):
    if kind in IMAGE_MODELS:
        folder, features = image_model(tmp_path, kind), features_of(images=images())
    else:
        folder = text_model(tmp_path, kind, num_hidden_layers=3)
        features = features_of(texts=np.array(["late parcel", "thanks"], object))
    assert read_network(str(folder), None).blocks == 3
    trained = []
    for blocks in range(4):
        network, rows, config = built(folder, features, trained_blocks=blocks, image_size=(48, 48))
        before = {name: each.clone() for name, each in network.features.state_dict().items()}
        groups = parameter_groups(network, config)
        assert [each["lr_factor"] for each in groups] == [0.03] * bool(blocks) + [1]
        network.train()(rows).square().sum().backward()
        torch.optim.SGD(groups, lr=1).step()
        after = network.features.state_dict()
        trained.append({name for name in before if not before[name].equal(after[name])})
        if not blocks:
            assert network.features(rows).equal(network.features(rows))
    assert set() == trained[0] < trained[1] < trained[2] < trained[3]
    assert [any("embed" in name for name in each) for each in trained] == [False] * 3 + [True]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", ["image", "text"])
def test_it_gives_the_same_on_a_card_or_else_a_pretended_one(tmp_path, kind, device):
    if kind == "image":
        network, rows, _ = built(image_model(tmp_path), features_of(images=images(1)))
    else:
        texts = np.array(["late parcel", "thanks"], object)
        network, rows, _ = built(text_model(tmp_path), features_of(texts=texts))
    expected = network.eval()(rows)
    with pretend_card() if device == "cpu" else nullcontext():
        outputs = network.to("cuda")(rows.to("cuda")).cpu()
    torch.testing.assert_close(outputs, expected, atol=1e-2, rtol=0)


def test_it_defaults_to_fine_tuning_and_keeps_what_the_study_states(tmp_path):
    image_model(tmp_path / "tiny")
    study = write_study(tmp_path, grey_images(tmp_path), network="tiny", batch_size=8)
    space = plan_study(read_study(study)).manifest.datasets[0].methods[0].space.written()
    expected = {"optimizer": "adamw", "epochs": 5, "batch_size": 8, "network__trained_blocks": 3}
    assert space.items() >= (expected | {"network__image_size": [32, 32]}).items()
    assert not space.keys() & {"network__max_tokens", "network__revision", "network__depth"}


def test_photos_of_any_size_are_read_at_the_models(tmp_path):
    photos(tmp_path / "photos", 45)
    study = write_study(tmp_path, {"path": "photos"}, network=str(image_model(tmp_path / "tiny")))
    assert plan_study(read_study(study)).datasets["photos"].schema.image_shape == (3, 32, 32)


def test_a_model_of_the_hub_is_pinned_to_its_commit(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    into_cache(image_model(tmp_path / "tiny"), tmp_path / "cache", "someone/tiny")
    study = write_study(tmp_path, grey_images(tmp_path), network="someone/tiny")
    (method,) = plan_study(read_study(study)).manifest.datasets[0].methods
    assert method.space.written()["network__revision"] == COMMIT


@pytest.mark.parametrize(
    ("data", "methods", "params", "said"),
    [
        (grey_images, ["plain"], {"network": "resnt"}, "Did you mean 'resnet'"),
        (grey_images, ["plain"], {"network": "vgg"}, "owner/model or ./folder"),
        (grey_images, ["plain"], {"network": "./gone"}, "there is no folder"),
        (grey_images, ["plain"], {"network": "bert"}, "a model for text, and the data is images"),
        (ordered_texts, ["smote"], {"network": "bert"}, "text tokens"),
        (ordered_texts, ["plain"], {"network": "bert", "mixup": 0.2}, "'mixup' does not work"),
        (ordered_texts, ["plain"], {"network": "bert", "network__blocks": 1}, "trained_blocks"),
    ],
)
def test_a_mistake_is_named_and_no_server_is_asked(tmp_path, data, methods, params, said):
    text_model(tmp_path / "bert")
    with pytest.raises(InputError, match=said):
        plan_study(read_study(write_study(tmp_path, data(tmp_path), methods, **params)))


def test_a_config_cannot_name_code_or_kernels_to_fetch(tmp_path):
    network, _, config = built(image_model(tmp_path), features_of(images=images()))
    description = PRETRAINED.stored(config)["pretrained"]
    asks = {"auto_map": {"AutoModel": "code.Model"}, "attn_implementation": "someone/kernel"}
    config |= {"pretrained": description | {"config": description["config"] | asks}}
    again = build_network(config, Layout(3 * 20 * 24, 3, (3, 20, 24)), 0).features.model
    assert type(again) is type(network.features.model)
    assert again.config._attn_implementation == "sdpa"


def test_an_image_export_needs_no_folder_and_its_onnx_agrees(tmp_path):
    image_model(tmp_path / "tiny", "dinov2")
    data = grey_images(tmp_path) | {"image_size": [16, 16]}
    study = write_study(tmp_path, data, network="./tiny", lr=0.02, ensemble=False, augment="none")
    run_inline(study, tmp_path / "out")
    shutil.rmtree(tmp_path / "tiny")
    del GIVEN["./tiny"]
    folder = skewtune.load_results(tmp_path / "out").export(tmp_path / "export")
    rows = np.load(tmp_path / "images.npz")
    model = skewtune.load_model(folder)
    assert (model.predict(rows["x"]) == rows["y"]).mean() > 0.95
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    (chances,) = session.run(["probabilities"], {"pixels": rows["x"][:, None].astype(np.float32)})
    np.testing.assert_allclose(chances, model.predict_proba(rows["x"]), atol=1e-3)


def test_a_text_model_learns_the_order_of_words_and_a_changed_folder_is_noticed(tmp_path):
    text_model(tmp_path / "tiny", hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
    params = {"network": "tiny", "lr": 0.02, "network__body_lr_factor": 1, "batch_size": 8}
    study = write_study(tmp_path, ordered_texts(tmp_path), epochs=8, **params)
    run_inline(study, tmp_path / "out")
    text_model(tmp_path / "tiny", intermediate_size=8)
    with pytest.raises(InputError, match="the files of 'tiny' have changed"):
        run_inline(study, tmp_path / "out")
    del GIVEN["tiny"]
    model = skewtune.load_model(skewtune.load_results(tmp_path / "out").export(tmp_path / "export"))
    rows = pd.read_csv(tmp_path / "a.csv")
    assert (model.predict(rows[["text"]]) == rows["label"]).mean() > 0.95
    assert model.reasons(rows[["text"]][:1], top=1)["reason_1"].tolist() == ["text"]


def test_the_model_and_the_texts_travel_with_a_job(tmp_path):
    text_model(tmp_path / "tiny")
    plan = plan_study(read_study(write_study(tmp_path, ordered_texts(tmp_path), network="tiny")))
    checksum = GIVEN.pop("tiny").checksum
    with plan.code.loadable():
        assert GIVEN["tiny"].checksum == checksum
    rows = rows_from_bytes(rows_to_bytes(plan.datasets["a"]), plan.manifest.datasets[0])
    assert rows.features.texts.tolist() == pd.read_csv(tmp_path / "a.csv")["text"].tolist()


@pytest.mark.parametrize("method", ["gamo", "crt", "ldam_drw", "oversample"])
def test_methods_of_every_kind_fine_tune_it(tmp_path, method):
    text_model(tmp_path / "tiny")
    study = write_study(tmp_path, ordered_texts(tmp_path), [method], network="tiny", epochs=2)
    run_inline(study, tmp_path / "out")
    model = skewtune.load_model(skewtune.load_results(tmp_path / "out").export(tmp_path / "export"))
    assert np.isfinite(model.predict_proba(pd.DataFrame({"text": ["stolen card", None]}))).all()


def test_refit_and_resume_find_the_folder_and_notice_a_texts_case(tmp_path):
    text_model(tmp_path / "tiny")
    study = write_study(tmp_path, ordered_texts(tmp_path), network="./tiny", epochs=1)
    run_inline(study, tmp_path / "out")
    folder = skewtune.load_results(tmp_path / "out").export(tmp_path / "export")
    model = skewtune.load_model(skewtune.refit(folder, tmp_path / "a.csv", to=tmp_path / "again"))
    assert len(model.predict(pd.read_csv(tmp_path / "a.csv")[["text"]])) == 240
    assert run_inline(tmp_path / "out/study.yaml", tmp_path / "out").state == "finished"

    (tmp_path / "a.csv").write_text((tmp_path / "a.csv").read_text().replace("stolen", "Stolen"))
    with pytest.raises(InputError, match="the data has changed"):
        run_inline(study, tmp_path / "out")
