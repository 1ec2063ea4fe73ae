"""Why a server cannot be reached, in a few words."""

import socket
import ssl
from collections.abc import Iterator


def network_cause(error: BaseException, certificate_variable: str) -> str | None:
    """None if the network is not at fault."""
    causes = {
        ConnectionRefusedError: "nothing listens there",
        TimeoutError: "it does not answer",
        socket.gaierror: "the host name is unknown",
        ssl.SSLCertVerificationError: "its certificate is not trusted "
        f"(set {certificate_variable})",
        ssl.SSLError: "it does not speak TLS (try http://)",
        ConnectionError: "the connection broke",
    }
    chain = list(error_chain(error))
    for kind, cause in causes.items():
        if any(isinstance(link, kind) for link in chain):
            return cause
    return None


def error_chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        wrapped = next((part for part in error.args if isinstance(part, BaseException)), None)
        error = error.__cause__ or error.__context__ or wrapped
