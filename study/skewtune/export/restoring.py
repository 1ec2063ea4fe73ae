"""From a stored model to one that predicts. A user's own network takes their word of trust."""

import sys
from pathlib import Path

from skewtune.errors import InputError
from skewtune_trainables.model import Model
from skewtune_trainables.predictor import ModelError


class UntrustedCodeError(InputError):
    pass


def restore_model(
    stored: bytes, own_network: str | None, trust_code: bool, *module_folders: Path
) -> Model:
    """The network's module is looked for among the installed ones, then in these folders."""
    if own_network and not trust_code:
        raise UntrustedCodeError(
            f"Loading the model runs the code '{own_network}'. If you trust that code, "
            "give --trust-code (in Python, trust_code=True)."
        )
    folders = dict.fromkeys(map(str, module_folders if own_network else ()))
    added = [folder for folder in folders if folder not in sys.path]
    sys.path.extend(added)
    try:
        return Model.from_bytes(stored, trust_code)
    except ModelError as error:
        unfound = folders and isinstance(error.__cause__, ImportError)
        hint = f". Install it, or put it in {' or '.join(folders)}." if unfound else ""
        raise InputError(f"{error}{hint}") from None
    finally:
        for folder in added:
            sys.path.remove(folder)
