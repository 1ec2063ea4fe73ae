"""Finds a built-in data set's files: under SKEWTUNE_DATA, in the cache, or at the publisher."""

import gzip
import hashlib
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

from skewtune.errors import InputError

TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class PublishedFile:
    name: str
    """Its path under SKEWTUNE_DATA, and in the cache."""
    url: str
    checksum: str
    """The algorithm, a colon and the digest."""
    installed: Path | None = None
    """Where a system package puts it."""
    unpacked_checksum: str | None = None
    """For a gzipped file that such a package packs anew."""

    def find(self) -> Path | None:
        found = local_file(self.name)
        return found or (self.installed if self.installed and self.installed.is_file() else None)

    def fetch(self) -> Path:
        path = self.find() or self._download()
        if not self._is_intact(path):
            raise InputError(f"{path} is not the published file: its checksum differs. Delete it.")
        return path

    def _is_intact(self, path: Path) -> bool:
        algorithm, _, expected = (self.unpacked_checksum or self.checksum).partition(":")
        digest = hashlib.new(algorithm, usedforsecurity=False)
        try:
            with gzip.open(path) if self.unpacked_checksum else path.open("rb") as file:
                while block := file.read(2**20):
                    digest.update(block)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            return False
        return digest.hexdigest() == expected

    def _download(self) -> Path:
        import pooch

        path = cache_folder() / self.name
        downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
        try:
            pooch.retrieve(self.url, self.checksum, path.name, path.parent, downloader=downloader)
        except (OSError, ValueError) as error:
            cause = "its checksum differs" if type(error) is ValueError else type(error).__name__
            raise InputError(
                f"{self.url} could not be downloaded ({cause}). Save that file as {path}, "
                f"or as {self.name} in the folder that SKEWTUNE_DATA names."
            ) from None
        return path


def local_file(name: str) -> Path | None:
    own = os.environ.get("SKEWTUNE_DATA")
    folders = [Path(own).expanduser(), cache_folder()] if own else [cache_folder()]
    return next((folder / name for folder in folders if (folder / name).is_file()), None)


def cache_folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("skewtune")
