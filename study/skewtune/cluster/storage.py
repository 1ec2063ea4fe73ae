"""Where a study directory outlives its job: a shared folder, S3, or MLflow's artifacts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol
from urllib.parse import parse_qsl, urlsplit

from skewtune.common.credentials import without_credentials
from skewtune.common.errors import InputError, SkewtuneError
from skewtune.common.paths import user_path
from skewtune.store.files import write_whole

S3_OPTIONS = ("endpoint_override", "scheme", "region")
S3_CONNECT_SECONDS = 4
S3_SILENCE_SECONDS = 20


class Storage(Protocol):
    """One study's files, by their relative names. Every failure is an OSError."""

    def names(self) -> list[str]:
        """Of all files, at any depth."""

    def read(self, name: str) -> bytes: ...

    def write(self, name: str, content: bytes) -> None:
        """Readers see all of it, or none."""

    def delete(self, name: str) -> None: ...


def checked_storage(storage: str, folder: Path) -> str:
    """An S3 URI, or an absolute path. Contacts nothing."""
    if "://" not in storage or storage.startswith("file://"):
        return os.path.normpath(folder / user_path(storage.removeprefix("file://")))
    if without_credentials(storage) != storage or "@" in storage:
        raise InputError(
            "storage: the URI takes no credentials. Set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, here and on the cluster's head."
        )
    if not storage.startswith("s3://") or "[" in storage.partition("?")[0]:
        raise InputError(
            f"storage: '{storage}' is neither a folder nor an S3 URI such as s3://bucket/path."
        )
    parts = urlsplit(storage)
    if not parts.netloc or not dict(parse_qsl(parts.query)).keys() <= set(S3_OPTIONS):
        raise InputError(
            f"storage: write it as s3://bucket/path. Its only options are {', '.join(S3_OPTIONS)}."
        )
    return storage


@contextmanager
def open_storage(location: str, study_id: str) -> Iterator[Storage]:
    """`location` is what `checked_storage` returns, or an MLflow server's address."""
    if location.startswith("s3://"):
        yield Bucket(location, study_id)
    elif "://" in location:
        from skewtune.tracking.artifacts import study_artifacts

        with study_artifacts(location, study_id) as artifacts:
            yield artifacts
    else:
        yield Folder(Path(location, study_id))


def study_ids(location: str, prefix: str) -> list[str]:
    """Those that start with it, and under which a study may lie. Every failure is an OSError."""
    if location.startswith("s3://"):
        names = Bucket(location, "").folders()
    elif "://" in location:
        from skewtune.tracking.artifacts import experiment_names

        names = experiment_names(location, prefix)
    else:
        names = [path.name for path in Path(location).iterdir()]
    return [name for name in names if name.startswith(prefix)]


def name_of(location: str) -> str:
    """As messages give it."""
    in_mlflow = "://" in location and not location.startswith("s3://")
    return f"MLflow at {without_credentials(location)}" if in_mlflow else location


@contextmanager
def failing_as(message: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SkewtuneError(f"{message}: {cause_of(error)}.") from None


def cause_of(error: OSError) -> str:
    words = without_credentials(error.strerror or str(error)).split()
    return " ".join(words)[:300].rstrip(".")


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def names(self) -> list[str]:
        return list(self.versions())

    def versions(self, below: str = "") -> dict[str, object]:
        """By file, what changes when it is written. Links may lead elsewhere, and are left out."""
        found: dict[str, object] = {}
        with suppress(FileNotFoundError), os.scandir(self._root / below) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    if entry.is_dir(follow_symlinks=False):
                        found |= self.versions(f"{below}{entry.name}/")
                    elif entry.is_file(follow_symlinks=False):
                        found[below + entry.name] = entry.inode(), entry.stat().st_mtime_ns
        return found

    def read(self, name: str) -> bytes:
        return (self._root / name).read_bytes()

    def write(self, name: str, content: bytes) -> None:
        write_whole(self._root / name, content)

    def delete(self, name: str) -> None:
        (path := self._root / name).unlink(missing_ok=True)
        with suppress(OSError):  # Unless it was the folder's last file.
            path.parent.rmdir()


class Bucket:
    def __init__(self, uri: str, study_id: str) -> None:
        from pyarrow import fs

        parts = urlsplit(uri)
        self._root = f"{parts.netloc}{parts.path.rstrip('/')}/{study_id}"
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        options = {"endpoint_override": endpoint, **dict(parse_qsl(parts.query))}
        if not (options["endpoint_override"] or options.get("region")):
            # Amazon refuses a request to another region than the bucket's.
            with suppress(OSError):  # The SDK's own settings may still be right.
                options["region"] = fs.resolve_s3_region(parts.netloc)
        self._everything = fs.FileSelector(self._root, recursive=True, allow_not_found=True)
        self._s3 = fs.S3FileSystem(
            connect_timeout=S3_CONNECT_SECONDS,
            request_timeout=S3_SILENCE_SECONDS,
            retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=2),
            allow_delayed_open=True,  # A small file then takes one request.
            **options,
        )

    def names(self) -> list[str]:
        found = self._s3.get_file_info(self._everything)
        return [entry.path.removeprefix(f"{self._root}/") for entry in found if entry.is_file]

    def folders(self) -> list[str]:
        from pyarrow import fs

        selector = fs.FileSelector(self._root.rstrip("/"), allow_not_found=True)
        return [entry.base_name for entry in self._s3.get_file_info(selector)]

    def read(self, name: str) -> bytes:
        with self._s3.open_input_file(f"{self._root}/{name}") as file:
            return bytes(file.read())

    def write(self, name: str, content: bytes) -> None:
        with self._s3.open_output_stream(f"{self._root}/{name}", compression=None) as file:
            file.write(content)

    def delete(self, name: str) -> None:
        self._s3.delete_file(f"{self._root}/{name}")
