"""The built-in data sets' files: under SKEWTUNE_DATA, in the cache, or at the publisher."""

import gzip
import hashlib
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

from skewtune.common.errors import InputError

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
            raise InputError(
                f"{path} is not the published file: its checksum differs. Delete it to fetch it "
                "anew."
            )
        return path

    def _is_intact(self, path: Path) -> bool:
        algorithm, _, expected = (self.unpacked_checksum or self.checksum).partition(":")
        try:
            with gzip.open(path) if self.unpacked_checksum else path.open("rb") as file:
                digest = hashlib.file_digest(
                    file, lambda: hashlib.new(algorithm, usedforsecurity=False)
                )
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


_SADOUK_URL = (
    "https://raw.githubusercontent.com/lsadouk/imbalanced_classification/"
    "8a238d268ed19a7b40afba85afada05245802903/data"
)
_SADOUK_SHA256 = {
    "SPECTF_Heart.csv": "1649494449b7f78ef71bb04432c57766c549029ea47053db667a9eb4b63fe19d",
    "car.csv": "96bb9defee977177c917cbd6285bb51c0ab14b080123f5f4de621354be8dc8e7",
    "ionosphere.csv": "ba0971f0b60bb14ba1c355407ef0129190a1f54f59c2514699dfb8b678418004",
    "mnist.mat": "9af1b7fb8875b083f952b079a22b7459a842768e778ea27aa652b534a26068bd",
    "pid.csv": "64dd9ac0f70f83bf3ac2d5d56950e6b27d045101eac69b17202e67efce229361",
    "satimage.csv": "4a036b0ece865d01a6111e41aab88ef6ff792c4a5320f13774e3778b46fa84d3",
    "thyroid.csv": "ba2b7cdd170313a243c263bab50ebdec201fac552e9b13a86e3f6225ebaf43fa",
    "yeast_8l.csv": "010e818240b34c0d80a60ceecee69203f6f04109ee1e2c3ca5cbb3a31fb157d5",
}
SADOUK = {
    name: PublishedFile(f"sadouk/{name}", f"{_SADOUK_URL}/{name}", f"sha256:{digest}")
    for name, digest in _SADOUK_SHA256.items()
}

_FASHION_MD5 = {
    "train-images-idx3-ubyte.gz": (
        "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        "f4a8712d7a061bf5bd6d2ca38dc4d50a",
    ),
    "train-labels-idx1-ubyte.gz": (
        "25c81989df183df01b3e8a0aad5dffbe",
        "9018921c3c673c538a1fc5bad174d6f9",
    ),
    "t10k-images-idx3-ubyte.gz": (
        "bef4ecab320f06d8554ea6380940ec79",
        "8181f5470baa50b63fa0f6fddb340f0a",
    ),
    "t10k-labels-idx1-ubyte.gz": (
        "bb300cfdad3c16e7a12a480ee83cd310",
        "15d484375f8d13e6eb1aabb0c3f46965",
    ),
}
FASHION = tuple(
    PublishedFile(
        f"fashion_mnist/{name}",
        f"http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/{name}",
        f"md5:{digest}",
        Path("/usr/share/datasets/fashion-mnist", name),
        f"md5:{unpacked_digest}",
    )
    for name, (digest, unpacked_digest) in _FASHION_MD5.items()
)

# The binary editions, since the usual ones are pickles.
CIFAR10 = PublishedFile(
    "cifar/cifar-10-binary.tar.gz",
    "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
    "md5:c32a1d4ab5d03f1284b67883e8d87530",
)
CIFAR100 = PublishedFile(
    "wang/cifar-100-binary.tar.gz",
    "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz",
    "md5:03b5dce01913d631647c71ecec9e9cb8",
)
CIFAR100_EXTRACT = "wang/cifar100_13.npz"
NEWSGROUPS_EXTRACT = "wang/newsgroups6.parquet"
