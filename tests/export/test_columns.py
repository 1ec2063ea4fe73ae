"""Dates, many categories, text and embeddings, from a study to each way of using its model."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image

import skewtune
from inline import run_inline
from skewtune.cluster.payload import rows_from_bytes, rows_to_bytes
from skewtune.common.errors import InputError
from skewtune.data import load_dataset
from skewtune.data.pretrained import files
from skewtune.spec.dataset import DatasetSpec
from skewtune.store.directory import StudyDirectory

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

ROWS = 600
WORDS = ["late", "parcel", "thanks", "again", "blue", "order", "today", "please", "stolen", "card"]
LABELS = (np.arange(ROWS) % 6 == 0).astype(int)
BRIEFLY = {
    "methods": ["cost_sensitive"],
    "trials": 1,
    "params": {"epochs": 8, "hidden": [8], "lr": 0.02, "loss": "cross_entropy", "tau": 4},
    "evaluation": {"test": "holdout", "inner_folds": 2},
}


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
    random = np.random.default_rng(0)
    days = pd.Timestamp("2021-01-04") + pd.to_timedelta(random.integers(0, 700, ROWS), "D")

    def remark(telling):
        return " ".join([*random.choice(WORDS[:8], random.integers(4, 9)), *WORDS[8:] * telling])

    return pd.DataFrame(
        {
            "placed": days.strftime("%d/%m/%Y"),
            "amount": random.normal(size=ROWS),
            "merchant": [f"m{n}" for n in random.integers(0, 200, ROWS)],
            "note": [remark(0) for _ in LABELS],
            "remark": [remark(label) for label in LABELS],
            "fraud": LABELS,
        }
    )


def exported(skewtune_json, folder, dataset, **keys):
    study = {"datasets": [{"name": "rows", **dataset}], **BRIEFLY, **keys}
    results = run_inline(study, folder / "study")
    skewtune_json("export", results.directory, "--to", folder, "--method", "cost_sensitive")
    return results, skewtune.load_model(folder / "rows")


def assert_onnx_agrees(folder, model, rows):
    features = model.read(rows).features
    session = onnxruntime.InferenceSession(folder / "rows/model.onnx")
    metadata = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    inputs = {"numbers": features.numbers, "embeddings": features.embeddings}
    if metadata["categories"]:
        inputs["categories"] = rows[metadata["categories"]].fillna("").to_numpy(object)
    if metadata["term_counts"]:
        inputs["term_counts"] = features.term_counts.toarray()
    (scores,) = session.run(["scores"], {i.name: inputs[i.name] for i in session.get_inputs()})
    np.testing.assert_allclose(scores, model.scores(rows), rtol=1e-3, atol=1e-4)
    return metadata


@pytest.mark.parametrize("embedded", [False, True])
def test_a_table_of_every_type(embedded, orders, models, skewtune_json, tmp_path):
    orders.to_csv(tmp_path / "orders.csv", index=False)
    reading = {"encoder": str(models / "text")} if embedded else {}
    keys = {"path": str(tmp_path / "orders.csv"), "target": "fraud", **reading}
    results, model = exported(skewtune_json, tmp_path, keys)
    (dataset,) = results.datasets
    assert [f.type for f in dataset.features] == ["date", "number", "category", "text", "text"]
    assert dataset.methods[0].test.auc > 0.95
    ranked = skewtune_json("explain", results.directory)["datasets"][0]["importance"]
    assert ranked[0]["column"] == "remark"

    new = orders[:12].assign(placed="01/02/2023", merchant=["new", None, *orders.merchant[2:12]])
    new.loc[1, ["placed", "note"]] = None
    assert model.predict(new).tolist() == list(map(str, LABELS[:12]))
    assert "'new'" in model.read(new).notes[0]
    metadata = assert_onnx_agrees(tmp_path, model, new)
    assert metadata["numbers"][::7] == ["placed:days", "amount"]
    assert metadata.get("embeddings") == (["note", "remark"] if embedded else None)

    rows, plan = load_dataset(DatasetSpec(**keys)), StudyDirectory(tmp_path / "study").manifest
    sent = rows_from_bytes(rows_to_bytes(rows), plan.datasets[0])
    assert (sent.fingerprint, sent.features.kind) == (plan.datasets[0].fingerprint, "table")

    inputs = orders.drop(columns="fraud")
    classifier = skewtune.SkewtuneClassifier(tmp_path / "rows").fit(inputs[:400], LABELS[:400])
    assert classifier.score(inputs[400:], LABELS[400:]) > 0.9
    assert (classifier.model_.folds[0].encoder.embeddings is not None) == embedded


def test_images_of_any_size_through_smote_gamo_and_mlflow(models, skewtune_json, tmp_path):
    from skewtune.tracking.model_loader import _load_pyfunc

    random = np.random.default_rng(0)
    for row, label in enumerate(LABELS[:120]):
        pixels = random.integers(0, 120, (12 + row % 9, 20, 3)) + np.array([130 * label, 0, 0])
        (tmp_path / f"photos/{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"photos/{label}/{row}.png")
    own = shutil.copytree(models / "image", tmp_path / "own")
    keys = {"path": str(tmp_path / "photos"), "encoder": str(own)}
    methods = ["cost_sensitive", "smote", "gamo"]
    results, model = exported(skewtune_json, tmp_path, keys, methods=methods)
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


def test_a_wrong_name_and_no_network(orders, monkeypatch, tmp_path):
    import huggingface_hub

    class EmptyHub(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    texts, download = (orders[["remark"]], LABELS), huggingface_hub.snapshot_download
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), EmptyHub) as hub:
        keys = {"endpoint": f"http://127.0.0.1:{hub.server_port}", "cache_dir": tmp_path}
        keys["token"] = False
        monkeypatch.setattr(
            huggingface_hub, "snapshot_download", lambda *a, **k: download(*a, **k, **keys)
        )
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        for name in ("nobody/nothing", "not a/name/at all"):
            assert "neither a folder nor a model" in refusal(name, texts)
        hub.shutdown()
    assert "cannot be downloaded" in refusal("nobody/nothing", texts)


def cached(name):
    from huggingface_hub import try_to_load_from_cache

    if not isinstance(try_to_load_from_cache(name, "model.safetensors"), str):
        pytest.skip(f"{name} is not in Hugging Face's cache")
    return name


def test_a_real_sentence_model_knows_what_is_alike():
    name = cached("sentence-transformers/all-MiniLM-L6-v2")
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
