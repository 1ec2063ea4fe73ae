"""Follows a tutorial as a reader would.

| block | what happens |
|---|---|
| `sh` | It runs. All of a page's run in one shell, in a stand-in for a clone. |
| `bash` | Nothing: it installs or downloads. |
| `text` | Each paragraph quotes whole lines of the last `sh` block's standard output. |
| any other | It is saved, if its first line is a comment that holds just a file's name. |
"""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import matplotlib as mpl
import psutil
import pytest

from skewtune.engine.sessions import end_session
from tutorials.quotes import mismatches, requoted

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(?P<language>\w+)\n(?P<body>.*?)^```$", re.DOTALL | re.MULTILINE)
PATIENCE_SECONDS = 1200
STOP_SECONDS = 120


def follow(page, folder, record=False):
    """With `record`, the page gets the real output in place of its quotes."""
    text = page.read_text()
    _skip_if_a_port_is_taken(text)
    for name in ("examples", "docker"):
        shutil.copytree(ROOT / name, folder / name, dirs_exist_ok=True, ignore=_made_by_a_reader)
    outputs = _outputs_by_quote(text, folder)
    if record:
        page.write_text(BLOCK.sub(lambda block: _recorded(block, outputs), text))
        return
    faults = [
        fault
        for block in BLOCK.finditer(text)
        if block["language"] == "text"
        for fault in mismatches(block["body"], outputs[block.start()], text)
    ]
    assert not faults, "\n\n".join([*faults, "RECORD_TUTORIALS=1 rewrites the page's quotes."])


def _made_by_a_reader(folder, names):
    return {"studies", "exports", ".env"}


def _recorded(block, outputs):
    if block["language"] != "text":
        return block[0]
    return f"```text\n{requoted(block['body'], outputs[block.start()])}\n```"


def _skip_if_a_port_is_taken(text):
    """The commands must reach no server but their own."""
    for port in set(re.findall(r"(?:127\.0\.0\.1:|port )(\d{4,5})", text)):
        try:
            socket.create_server(("127.0.0.1", int(port))).close()
        except OSError:
            pytest.skip(f"the page needs port {port}, which is taken")


def _outputs_by_quote(text, folder):
    """Runs the page. The keys are the places of its `text` blocks."""
    logs = folder / ".logs"
    logs.mkdir()
    script, files, latest = ["set -e"], {}, None
    for block in BLOCK.finditer(text):
        body = block["body"]
        if block["language"] == "sh":
            latest = logs / f"{block.start():05}.out"
            script += [f"exec >{shlex.quote(str(latest))}", body]
        elif block["language"] == "text":
            files[block.start()] = latest
        elif named := re.match(r"# ([\w/-]+\.\w+)\n", body):
            script.append(f"printf %s {shlex.quote(body)} >{named[1]}")
    _run("\n".join(script), folder, logs / "errors")
    return {place: file.read_text() for place, file in files.items()}


def _run(script, folder, log):
    # Ray's sockets need a shorter path than pytest's folders have.
    home = tempfile.TemporaryDirectory(prefix="home", dir="/tmp", ignore_cleanup_errors=True)
    with home, log.open("w") as errors:
        shell = subprocess.Popen(
            ["bash", "-xc", script],
            cwd=folder,
            env=_environment(home.name),
            stdin=subprocess.DEVNULL,
            stderr=errors,
            start_new_session=True,
        )
        try:
            assert shell.wait(PATIENCE_SECONDS) == 0, log.read_text()[-5000:]
            deadline = time.monotonic() + STOP_SECONDS
            while left := _still_running(shell.pid):
                assert time.monotonic() < deadline, f"The page leaves these running: {left}"
                time.sleep(0.2)
        finally:
            end_session(shell.pid)


def _still_running(session):
    names = []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == session and process.status() != psutil.STATUS_ZOMBIE:
                names.append(process.name())
    return names


def _environment(home):
    """A newcomer's, in which no library reports its use."""
    ours = ("SKEWTUNE_", "RAY_", "MLFLOW_", "XDG_", "FORCE_COLOR")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)} | {
        "HOME": home,
        "RAY_TMPDIR": home,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "COLUMNS": "80",
        "MPLCONFIGDIR": mpl.get_cachedir(),  # Or each page would list the fonts anew.
        "no_proxy": "127.0.0.1",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "ORT_DISABLE_TELEMETRY": "1",
    }
