"""Fetches a file that a URI names."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from skewtune.data import limits
from skewtune.data.wording import printable
from skewtune.errors import InputError
from skewtune.spec.dataset import file_name

BLOCK_BYTES = 2**20
TIMEOUT_SECONDS = 30


@contextmanager
def downloaded(uri: str) -> Iterator[Path]:
    """Messages name neither the URI nor a library's account of it: either may hold a secret."""
    scheme = uri.partition("://")[0].lower()
    if scheme not in ("http", "https", "s3", "gs"):
        raise InputError("a URI should start with file://, http://, https://, s3:// or gs://.")
    name = printable(file_name(uri))[-100:].strip(".") or "data"
    with TemporaryDirectory(prefix="skewtune-") as folder:
        path = Path(folder, name)
        with path.open("wb") as file:
            for block in _web_blocks(uri) if scheme.startswith("http") else _bucket_blocks(uri):
                limits.check_bytes(file.tell() + len(block), "the file")
                file.write(block)
        yield path


def _web_blocks(uri: str) -> Iterator[bytes]:
    import requests

    try:
        with requests.get(uri, stream=True, timeout=TIMEOUT_SECONDS) as response:
            if not response.ok:
                raise InputError(f"the server answered with HTTP status {response.status_code}.")
            stated = response.headers.get("Content-Length", "")
            limits.check_bytes(int(stated) if stated.isdecimal() else 0, "the file")
            yield from response.iter_content(BLOCK_BYTES)
    except (requests.RequestException, ValueError) as error:
        raise InputError(
            f"the download failed ({type(error).__name__}). Check the address and the network."
        ) from None


def _bucket_blocks(uri: str) -> Iterator[bytes]:
    import pyarrow as pa
    from pyarrow import fs

    try:
        system, path = fs.FileSystem.from_uri(uri)
        with system.open_input_file(path) as file:
            limits.check_bytes(file.size(), "the file")
            while block := file.read(BLOCK_BYTES):
                yield block
    except FileNotFoundError:
        raise InputError("the bucket holds no such file.") from None
    except (OSError, ValueError, pa.ArrowException):
        raise InputError(
            "the bucket cannot be read. Check the address, the credentials and the network."
        ) from None
