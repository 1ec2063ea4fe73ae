"""Brings a submitted study's directory to this machine."""

from pathlib import Path
from tempfile import TemporaryDirectory

from skewtune.cluster.copying import records, study_files
from skewtune.cluster.looking import Whereabouts, bring
from skewtune.cluster.storage import Folder
from skewtune.errors import InputError
from skewtune.store.directory import StudyDirectory


def fetch(found: Whereabouts, out: Path) -> StudyDirectory:
    """Into a new folder, or over an earlier copy. Until all has arrived, it is not touched."""
    target, study_id = StudyDirectory(out), found.place.id
    if target.holds_study and target.manifest.id != study_id:
        raise _refusal(target, f"holds another study, {target.manifest.id}")
    empty = not target.path.exists() or (target.path.is_dir() and not any(target.path.iterdir()))
    if not (target.holds_study or empty):
        raise _refusal(target, "is neither a study nor an empty folder")

    with TemporaryDirectory() as scratch:
        source, copy = Folder(bring(found, Path(scratch), models=True).path), Folder(target.path)
        names = study_files(source)
        if records(study_files(copy)) - records(names):
            raise _refusal(target, "holds rounds that the cluster's study lacks")
        if not all(_inside(target.path, name) for name in names):
            raise _refusal(target, "holds a link to somewhere else")
        target.path.mkdir(parents=True, exist_ok=True)
        with target.locked():
            for name in names:
                copy.write(name, source.read(name))
    return StudyDirectory(out)


def _inside(folder: Path, name: str) -> bool:
    return (folder / name).resolve().is_relative_to(folder)


def _refusal(target: StudyDirectory, cause: str) -> InputError:
    return InputError(f"{target.path} {cause}. Choose another --out.")
