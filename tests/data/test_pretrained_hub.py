"""Hugging Face's cache, whole or in part, beside a stand-in for the hub."""

import hashlib
import json
import shutil
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest

import skewtune
from inline import run_inline
from release.samples import command
from skewtune.common.errors import InputError
from skewtune.data.pretrained.files import find_model

pytest.importorskip("sentence_transformers")
import huggingface_hub

from data.tiny_models import COMMIT, WORDS, into_cache, sentence_model, text_model

NAME = "tiny/model"
MODULE_FILES = ["modules.json", "*sentence*", "1_Pooling", "2_Dense"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return sentence_model(tmp_path_factory.mktemp("models") / "model", dense=True)


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        folder, path = self.server.model, self.path.partition("?")[0]
        if NAME not in path:
            return self.send_error(404)
        if "/resolve/" in path:
            content = (folder / path.partition(f"{COMMIT}/")[2]).read_bytes()
        elif "/tree/" in path:
            files = [file for file in folder.rglob("*") if file.is_file()]
            entries = [
                {"type": "file", "path": file.relative_to(folder).as_posix()}
                | {"size": file.stat().st_size, "oid": hashlib.sha1(file.read_bytes()).hexdigest()}
                for file in files
            ]
            content = json.dumps(entries).encode()
        else:
            content = json.dumps({"id": NAME, "sha": COMMIT}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", hashlib.sha1(content).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        return self.wfile.write(content * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(model, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.model, server.requests = model, []
        keys = {"endpoint": f"http://127.0.0.1:{server.server_port}", "token": False}
        monkeypatch.setattr(huggingface_hub, "HfApi", partial(huggingface_hub.HfApi, **keys))
        download = partial(huggingface_hub.snapshot_download, **keys)
        monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def switch_off(hub):
    hub.shutdown()
    hub.server_close()


def test_a_wrong_name_and_no_network(hub):
    for name in ("nobody/nothing", "not a/name/at all"):
        with pytest.raises(InputError, match="neither a folder nor a model"):
            find_model(name)
    switch_off(hub)
    with pytest.raises(InputError, match="cannot be downloaded"):
        find_model("nobody/nothing")


@pytest.mark.parametrize("without", [["*"], MODULE_FILES, ["2_Dense"], ["tokenizer*"]])
def test_what_the_cache_lacks_is_fetched_once(without, hub, model, tmp_path):
    into_cache(model, tmp_path / "hub", NAME, without)
    assert find_model(NAME).checksum == find_model(str(model)).checksum
    hub.requests.clear()
    assert find_model(NAME).revision == COMMIT
    assert not hub.requests


def test_a_whole_copy_needs_no_request(hub, model, tmp_path):
    into_cache(model, tmp_path / "hub", NAME)
    assert find_model(NAME).checksum == find_model(str(model)).checksum
    assert not hub.requests


def test_only_what_is_used_is_fetched(hub, tmp_path):
    hub.model = text_model(tmp_path / "plain")
    (hub.model / "onnx").mkdir()
    for other in ("pytorch_model.bin", "own.py", "onnx/model.safetensors"):
        (hub.model / other).write_text(other)
    folder = find_model(NAME).folder
    names = {path.name for path in folder.iterdir()}
    assert names == {"config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"}
    hub.requests.clear()
    assert find_model(NAME).folder == folder
    assert not hub.requests


def test_a_copy_that_is_known_to_lack_a_file_is_refused_offline(hub):
    (find_model(NAME).folder / "1_Pooling/config.json").unlink()
    switch_off(hub)
    with pytest.raises(InputError, match=r"'1_Pooling/config\.json' of .* cannot be downloaded"):
        find_model(NAME)


def test_a_study_and_its_export_outlast_changes_to_the_cache(hub, model, tmp_path):
    switch_off(hub)
    snapshot = into_cache(model, tmp_path / "hub", NAME, MODULE_FILES)
    notes = [" ".join(WORDS[row * step % 10] for step in range(row % 7, 12)) for row in range(60)]
    table = pd.DataFrame({"note": notes, "y": [int(row % 3 == 0) for row in range(60)]})
    table.to_csv(tmp_path / "notes.csv", index=False)
    study = {
        "datasets": [{"path": str(tmp_path / "notes.csv"), "target": "y", "encoder": NAME}],
        "methods": ["cost_sensitive"],
        "params": {"epochs": 2, "hidden": [4]},
        "evaluation": {"test": "holdout", "inner_folds": 2},
    }
    run_inline(study, tmp_path / "study", trials=1)
    command("export", tmp_path / "study", "--to", tmp_path / "exports")
    export = skewtune.load_model(tmp_path / "exports/notes")
    scores = export.scores(table)

    into_cache(model, tmp_path / "hub", NAME)
    assert (export.scores(table, encoder=str(model)) == scores).all()
    assert run_inline(study, tmp_path / "study", trials=2).datasets[0].methods[0].trials == 2

    newer = shutil.copytree(snapshot, snapshot.with_name("1" * 40))
    (newer / "config.json").write_text((newer / "config.json").read_text() + "\n")
    (snapshot.parents[1] / "refs/main").write_text(newer.name)
    assert run_inline(study, tmp_path / "study", trials=3).datasets[0].methods[0].trials == 3
