"""Which files make up a stored study, and how they are brought back."""

import re
from collections.abc import Iterable
from multiprocessing.pool import ThreadPool
from pathlib import Path

from skewtune.cluster.storage import Folder, Storage
from skewtune.store.directory import MANIFEST, MODEL, SCORES, STATUS
from skewtune.store.files import PARTIAL_SUFFIX

LANES = 4
STUDY_FILE = "study.yaml"
_BELOW_DATASETS = re.compile(r"datasets(/[A-Za-z0-9][\w.-]{0,199}){1,8}", re.ASCII)


def belongs(name: str) -> bool:
    """No name that passes can lead out of a folder, on any system."""
    if name in (MANIFEST, STATUS, STUDY_FILE):
        return True
    return bool(_BELOW_DATASETS.fullmatch(name)) and not name.endswith(PARTIAL_SUFFIX)


def is_record(name: str) -> bool:
    return name.startswith("datasets/") and name.endswith(".json")


def records(names: Iterable[str]) -> set[str]:
    return {name for name in names if is_record(name)}


def study_files(storage: Storage) -> list[str]:
    """In an order in which a copy is a sound study at every moment."""
    return sorted(
        filter(belongs, storage.names()),
        key=lambda name: (name == STATUS, is_record(name), name != MANIFEST, name),
    )


def download(storage: Storage, scratch: Path, models: bool = True) -> bool:
    """Into an empty folder. False if storage holds no study. The study may be running."""
    copy = Folder(scratch)

    def bring(name: str) -> bool:
        try:
            content = storage.read(name)
        except FileNotFoundError:
            if name.endswith((SCORES, MODEL, STATUS, MANIFEST)):
                return False  # A beaten round's files are deleted when the study ends.
            raise
        copy.write(name, content)
        return True

    # The status first and the manifest last, so that neither promises what the files lack.
    bring(STATUS)
    names = [name for name in study_files(storage) if name not in (STATUS, MANIFEST)]
    with ThreadPool(LANES) as pool:
        pool.map(bring, [name for name in names if models or not name.endswith(MODEL)])
    return bring(MANIFEST)
