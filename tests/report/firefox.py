"""The system's Firefox, driven by WebDriver BiDi. Playwright needs a build of its own."""

import asyncio
import json
import os
import re
import subprocess
import time
from contextlib import contextmanager

import aiohttp

PATIENCE_SECONDS = 120
OFFLINE = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.region.update.enabled": False,
    "browser.newtabpage.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


class Tab:
    def __init__(self, run, socket):
        self._run, self._socket = run, socket
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self._run(self._socket.send_json({"id": 1, "method": method, "params": params}))
        answer = self._run(self._socket.receive_json(timeout=PATIENCE_SECONDS))
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, path, width):
        size = {"width": width, "height": 800}
        self.send("browsingContext.setViewport", context=self.context, viewport=size)
        url = path.as_uri()
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def evaluate(self, expression):
        answer = self.send(
            "script.evaluate",
            expression=f"JSON.stringify([{expression}])",
            target={"context": self.context},
            awaitPromise=False,
        )
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])[0]


@contextmanager
def firefox_tab(program, profile):
    """`profile` is an empty folder."""
    preferences = (f'user_pref("{key}", {json.dumps(value)});' for key, value in OFFLINE.items())
    (profile / "user.js").write_text("\n".join(preferences))
    words = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    # Without the last, a release of Firefox ignores the settings server above.
    env = {**os.environ, "HOME": str(profile), "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    with (log := profile / "log").open("w") as file, asyncio.Runner() as runner:
        process = subprocess.Popen(words, env=env, stdout=file, stderr=file)
        session = runner.run(_session())
        try:
            yield Tab(runner.run, runner.run(_connect(session, _address(process, log))))
        finally:
            process.terminate()
            runner.run(session.close())
            process.wait()


def _address(process, log):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := re.search(r"BiDi listening on (ws://\S+)\n", log.read_text())):
        assert process.poll() is None, log.read_text()
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.1)
    return f"{found[1]}/session"


async def _session():
    return aiohttp.ClientSession()


async def _connect(session, address):
    return await session.ws_connect(address, max_msg_size=0)
