"""Writes exports: a study's winners, in a subfolder for each data set, or a refit."""

from collections.abc import Sequence
from pathlib import Path

from skewtune.common.errors import InputError
from skewtune.export.bundle import Bundle, model_files
from skewtune.export.card import CARD, model_card
from skewtune.export.folder import CONFIG, STUDY_FILE, ExportFolder, Files
from skewtune.export.loading import restore_model
from skewtune.export.onnx_model import ONNX, to_onnx
from skewtune.export.requirements import REQUIREMENTS, needs_of
from skewtune.export.winner import Winner
from skewtune.store.destinations import check_destination
from skewtune.store.files import folder_name
from skewtune_trainables.predictor import NoOnnxError

MOST_CONFLICTS_NAMED = 10


def write_exports(
    winners: Sequence[Winner], to: Path, trust_code: bool = False
) -> tuple[dict[str, str], list[str]]:
    """Each data set's folder, and notes."""
    folders = {w.dataset.name: ExportFolder(to / folder_name(w.dataset.name)) for w in winners}
    for folder in folders.values():
        check_destination(folder.path)
    notes = write_bundles([(folders[w.dataset.name], w.bundle) for w in winners], trust_code)
    return {name: str(folder.path) for name, folder in folders.items()}, notes


def write_bundles(bundles: Sequence[tuple[ExportFolder, Bundle]], trust_code: bool) -> list[str]:
    """Returns notes. If anything is in the way, nothing is written."""
    notes: list[str] = []
    exports = [(folder, _files(bundle, trust_code, notes), bundle) for folder, bundle in bundles]
    _refuse([path for folder, files, _ in exports for path in folder.conflicts(files)])
    for folder, files, bundle in exports:
        folder.write(files, bundle.contents)
    return notes


def check_free(folder: ExportFolder, sources: Sequence[Path]) -> None:
    """Before long work: refuses a folder that `write_bundles` would surely refuse."""
    check_destination(folder.path, sources)
    _refuse(folder.conflicts(dict.fromkeys((CONFIG, STUDY_FILE, CARD, REQUIREMENTS), b"?")))


def _refuse(conflicts: list[Path]) -> None:
    if conflicts:
        raise InputError(
            *(
                f"{path} is in the way: no export wrote it, or it was changed since."
                for path in list(dict.fromkeys(conflicts))[:MOST_CONFLICTS_NAMED]
            ),
            "Nothing was written. Move what is in the way, or export to another folder.",
        )


def _files(bundle: Bundle, trust_code: bool, notes: list[str]) -> Files:
    files, contents = model_files(bundle.config, bundle.saved_model), bundle.contents
    files[STUDY_FILE] = bundle.study_file.encode()
    files[CARD] = model_card(bundle).encode()
    needs = needs_of(bundle.saved_model, contents.data_schema, Path.cwd())
    files[REQUIREMENTS] = needs.text().encode()
    try:
        if (code := bundle.saved_model.code) and not trust_code:
            raise NoOnnxError(
                f"writing it would run the code '{code}'. To allow that, give --trust-code."
            )
        model = restore_model(bundle.saved_model, trust_code, Path.cwd())
        files[ONNX] = to_onnx(model, contents.data_schema, contents.reading)
    except NoOnnxError as error:
        notes.append(f"{bundle.story.dataset} has no {ONNX}: {error}")
    return files
