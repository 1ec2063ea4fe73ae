"""Run as a script: mirrors a study, or serves its UI, where any use of the network is an error.

MLflow keeps its telemetry off under pytest and in CI, hence a process with a bare environment.
"""

import os
import subprocess
import sys
from pathlib import Path


def start(*arguments, cwd):
    environment = {key: os.environ[key] for key in ("PATH", "XDG_CACHE_HOME")}
    environment |= {"HOME": str(cwd), "PYTHONPATH": str(Path(__file__).parents[1])}
    return subprocess.Popen(
        [sys.executable, "-m", __name__, *map(str, arguments)],
        env=environment,
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def forbid_requests(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print("forbidden:", event, arguments, file=sys.stderr)
        raise PermissionError(event)


def mirror(directory):
    from skewtune.tracking import Mirror

    print("mlflow" in sys.modules)
    before = dict(os.environ)
    watcher = Mirror(directory, directory.tracking_uri)
    watcher.started()
    print(watcher.ended(directory.status()))

    import mlflow

    os.environ.pop("_RJEM_MALLOC_CONF", None)  # MLflow imports Polars, which sets it.
    changed = set(os.environ.items()) ^ set(before.items())
    print(changed, mlflow.is_tracking_uri_set(), mlflow.active_run())


def serve(directory):
    from skewtune.tracking import serve_ui

    serve_ui(directory, port=0, on_ready=lambda link: print(link, flush=True))


if __name__ == "__main__":
    sys.addaudithook(forbid_requests)
    from skewtune.store.directory import StudyDirectory

    {"mirror": mirror, "serve": serve}[sys.argv[1]](StudyDirectory(sys.argv[2]))
