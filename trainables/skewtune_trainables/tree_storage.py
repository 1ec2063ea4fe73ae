"""Fitted trees as bytes, in skops's format, which unlike a pickle runs no code when it loads."""

import io
import re
import zipfile

from skewtune_trainables.predictor import ModelError

TRUSTED_TYPES = [
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
]
"""Beside the estimators and arrays that skops trusts by itself."""

_SCHEMA = "schema.json"
_RANDOM_NAME = re.compile(r'(?<="__id__": )\d+|(?<="file": ")[^"]+')


def dump_trees(ensemble: object) -> bytes:
    """Equal trees give equal bytes: skops's memory addresses and timestamps are replaced."""
    import skops.io  # It imports every estimator, and most rounds store no model.

    names: dict[str, str] = {}
    stable = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(skops.io.dumps(ensemble))) as source,
        zipfile.ZipFile(stable, "w") as target,
    ):
        schema = _RANDOM_NAME.sub(
            lambda found: names.setdefault(found[0], str(len(names) + 1)),
            source.read(_SCHEMA).decode(),
        )
        target.writestr(zipfile.ZipInfo(_SCHEMA), schema, zipfile.ZIP_DEFLATED)
        for name in source.namelist():
            if name != _SCHEMA:
                entry = zipfile.ZipInfo(names[name])
                target.writestr(entry, source.read(name), zipfile.ZIP_DEFLATED)
    return stable.getvalue()


def load_trees(blob: bytes) -> object:
    import skops.io

    try:
        return skops.io.loads(blob, trusted=TRUSTED_TYPES)
    except (TypeError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise ModelError(f"The stored trees cannot be loaded: {error}") from error
