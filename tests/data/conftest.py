import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from skewtune.common.errors import InputError
from skewtune.data import load_dataset
from skewtune.data.schema import CONVENTIONS
from skewtune.spec.dataset import DatasetSpec


@pytest.fixture
def patients():
    rng, rows = np.random.default_rng(0), 60
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "income": rng.uniform(500, 90_000, rows).round(2),
            "change": rng.normal(0, 3, rows).round(3),
            "city": rng.choice(["Zürich", "New York", "Oslo"], rows),
            "outcome": rng.choice(["sick", "well"], rows, p=[0.3, 0.7]),
        }
    )
    frame.loc[[3, 9], "change"] = np.nan
    return frame


@pytest.fixture
def load(tmp_path):
    """Loads text, bytes or a DataFrame as a file of the given name, or else a path as it is."""

    def load(content, file="data.csv", conventions=CONVENTIONS, **keys):
        path = tmp_path / file
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            path = content
        return load_dataset(
            DatasetSpec(**{"path": str(path), "target": "outcome", **keys}), conventions
        )

    return load


@pytest.fixture
def refusal(load):
    def refusal(*arguments, **keys):
        with pytest.raises(InputError) as caught:
            load(*arguments, **keys)
        return str(caught.value)

    return refusal


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `folder` on loopback, and records the requests."""
    folder, requests = tmp_path / "served", []
    folder.mkdir()

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.headers)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(Handler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(
            folder=folder, host=f"127.0.0.1:{http.server_port}", requests=requests
        )
        http.shutdown()
