"""Writes a study's winners to a folder, one subfolder for each data set."""

from collections.abc import Sequence
from pathlib import Path

from skewtune.common.errors import InputError
from skewtune.export.card import CARD, model_card
from skewtune.export.folder import ExportFolder, Files
from skewtune.export.loading import restore_model
from skewtune.export.onnx_model import ONNX, to_onnx
from skewtune.export.winner import Winner
from skewtune.store.destinations import check_destination
from skewtune.store.files import folder_name
from skewtune_trainables.predictor import NoOnnxError

STUDY_FILE = "study.yaml"
MOST_CONFLICTS_NAMED = 10


def write_exports(
    winners: Sequence[Winner], to: Path, trust_code: bool = False
) -> tuple[dict[str, str], list[str]]:
    """Each data set's folder, and notes. If anything is in the way, nothing is written."""
    folders = [ExportFolder(to / folder_name(winner.dataset.name)) for winner in winners]
    for folder in folders:
        check_destination(folder.path)
    notes: list[str] = []
    contents = [_files(winner, trust_code, notes) for winner in winners]
    exports = list(zip(winners, folders, contents, strict=True))
    conflicts = dict.fromkeys(p for _, folder, files in exports for p in folder.conflicts(files))
    if conflicts:
        raise InputError(
            *(
                f"{path} is in the way: no export wrote it, or it was changed since."
                for path in list(conflicts)[:MOST_CONFLICTS_NAMED]
            ),
            "Nothing was written. Move what is in the way, or export to another folder.",
        )
    for winner, folder, files in exports:
        folder.write(files, winner.contents)
    return {winner.dataset.name: str(folder.path) for winner, folder, _ in exports}, notes


def _files(winner: Winner, trust_code: bool, notes: list[str]) -> Files:
    files = winner.model_files()
    files[STUDY_FILE] = winner.study_file().encode()
    files[CARD] = model_card(winner).encode()
    try:
        if (code := winner.saved_model.code) and not trust_code:
            raise NoOnnxError(f"making it runs the code '{code}', which takes --trust-code.")
        model = restore_model(winner.saved_model, trust_code, Path.cwd())
        files[ONNX] = to_onnx(model, winner.plan.data_schema, winner.contents.reading)
    except NoOnnxError as error:
        notes.append(f"{winner.dataset.name} has no {ONNX}: {error}")
    return files
