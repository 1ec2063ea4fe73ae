"""Ray's Jobs API. Ray's client waits for ever, and lets variables override an address."""

import os
from http.client import HTTPException, RemoteDisconnected
from typing import Any
from urllib.parse import urlsplit

import requests

from skewtune.common.connections import error_chain, network_cause
from skewtune.common.credentials import without_credentials
from skewtune.common.errors import InputError, SkewtuneError
from skewtune.common.paths import user_path

CONNECT_SECONDS = 4
ANSWER_SECONDS = 120
GCS_PORT = 6379
JOBS_ADDRESS = "the address of Ray's dashboard, such as http://head:8265"


class UnreachableError(SkewtuneError):
    """No cluster answers."""


def jobs_address(given: str | None) -> str:
    """From `--address`, else RAY_ADDRESS. Contacts nothing."""
    address = (given or os.environ.get("RAY_ADDRESS") or "").strip().rstrip("/")
    if not address:
        raise InputError(f"No cluster is named. Set --address or RAY_ADDRESS to {JOBS_ADDRESS}.")
    if "@" in address:
        raise InputError("The cluster's address takes no credentials. Set RAY_AUTH_TOKEN instead.")
    if address.startswith("ray://"):
        raise InputError(f"{address} is a Ray Client address. Give {JOBS_ADDRESS}.")
    url = address if "://" in address else f"http://{address}"
    try:
        parts = urlsplit(url)
        port, usable = parts.port, parts.scheme in ("http", "https") and parts.hostname
    except ValueError:
        port, usable = None, False
    if port == GCS_PORT:
        raise InputError(f"{address} is the address of Ray's GCS. Give {JOBS_ADDRESS}.")
    if not usable or (url != address and not port) or parts.query or parts.fragment:
        raise InputError(
            without_credentials(f"'{address}' is not a web address. Give {JOBS_ADDRESS}.")
        )
    return url


class Connection:
    """Making one checks that the cluster answers, and takes the token."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._token = _token()
        answer = self.send("GET", "/api/version", patience=CONNECT_SECONDS)
        if answer.status_code == 401 and self._token:
            self._token = None  # A cluster with no authentication refuses any token.
            answer = self.send("GET", "/api/version", patience=CONNECT_SECONDS)
        if answer.status_code in (502, 503, 504):
            raise self._unreachable(f"a proxy answers with status {answer.status_code}")
        self._check_token(answer)
        if not answer.ok or b"ray_version" not in answer.content:
            raise InputError(f"The server at {address} is not Ray. Give {JOBS_ADDRESS}.")

    def ask(self, method: str, path: str, **content: Any) -> requests.Response:
        return self.checked(self.send(method, path, **content))

    def checked(self, answer: requests.Response) -> requests.Response:
        self._check_token(answer)
        if not answer.ok:
            cause = (answer.text.strip() or answer.reason).splitlines()[-1][:300]
            raise SkewtuneError(f"Ray at {self.address} refused ({answer.status_code}): {cause}")
        return answer

    def send(
        self, method: str, path: str, patience: float = ANSWER_SECONDS, **content: Any
    ) -> requests.Response:
        # The first limit also bounds the sending of a body.
        timeout = (patience if content else CONNECT_SECONDS, patience)
        try:
            return requests.request(
                method, self.address + path, auth=self._sign, timeout=timeout, **content
            )
        except requests.RequestException as error:
            last = list(error_chain(error))[-1]
            if isinstance(last, HTTPException) and not isinstance(last, RemoteDisconnected):
                raise InputError(
                    f"The server at {self.address} does not speak HTTP: it may be Ray's GCS. "
                    f"Give {JOBS_ADDRESS}."
                ) from None
            cause = network_cause(error, "REQUESTS_CA_BUNDLE") or "the connection failed"
            raise self._unreachable(cause) from None

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _check_token(self, answer: requests.Response) -> None:
        if answer.status_code in (401, 403):
            cause = "refuses the token" if answer.status_code == 403 else "asks for a token"
            raise InputError(
                f"Ray at {self.address} {cause}. Set RAY_AUTH_TOKEN to what "
                "`ray get-auth-token` prints on its head."
            )

    def _unreachable(self, cause: str) -> UnreachableError:
        return UnreachableError(f"Cannot reach Ray at {self.address}: {cause}.")


def _token() -> str | None:
    """From where Ray looks for it."""
    if os.environ.get("RAY_AUTH_MODE") == "disabled":
        return None
    token, named = os.environ.get("RAY_AUTH_TOKEN", ""), os.environ.get("RAY_AUTH_TOKEN_PATH")
    path = user_path(named or "~/.ray/auth_token")
    if not token and (named or path.exists()):
        try:
            token = path.read_text(encoding="latin-1")
        except OSError as error:
            raise InputError(f"Cannot read Ray's token from {path}: {error.strerror}.") from None
    token = token.strip()
    if not (token.isascii() and token.isprintable()):
        raise InputError("Ray's token must be one line of ASCII characters.")
    return token or None
