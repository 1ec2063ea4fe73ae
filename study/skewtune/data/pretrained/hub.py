"""Hugging Face's cache, and the requests that fill it."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from skewtune.common.errors import InputError
from skewtune.data.wording import quoted

TIMEOUT_SECONDS = 10
ADVICE = "Check the network, or name a folder that holds the model."
_TOO_DEEP = "*/*/*"


def cached(name: str, revision: str | None) -> Path | None:
    """The folder of a model's cached files, however few."""
    from huggingface_hub import errors, snapshot_download

    try:
        return Path(
            snapshot_download(name, revision=revision, local_files_only=True, ignore_patterns="*")
        )
    except (errors.LocalEntryNotFoundError, errors.HFValidationError):
        return None


def lacking(name: str, folder: Path, patterns: Sequence[str]) -> list[str] | None:
    """The files that the hub has and the cached folder has not. None if the cache cannot tell."""
    from huggingface_hub import errors, get_cached_repo_tree

    try:
        listed = get_cached_repo_tree(name, revision=folder.name, cache_dir=folder.parents[2])
    except errors.CachedRepoTreeNotFoundError:
        return None
    paths = [file.path for file in listed if not fnmatchcase(file.path, _TOO_DEEP)]
    needed = [path for path in paths if any(fnmatchcase(path, each) for each in patterns)]
    return [path for path in needed if not (folder / path).is_file()]


def answers(name: str, revision: str) -> bool:
    """With no network this fails at once, where a download would try again for half a minute."""
    from huggingface_hub import HfApi

    try:
        return bool(HfApi().model_info(name, revision=revision, timeout=TIMEOUT_SECONDS))
    except Exception:
        return False


def download(name: str, revision: str | None, patterns: Sequence[str]) -> Path:
    from huggingface_hub import errors, snapshot_download

    try:
        folder = snapshot_download(
            name, revision=revision, allow_patterns=list(patterns), ignore_patterns=_TOO_DEEP
        )
    except errors.RevisionNotFoundError:
        raise InputError(f"{quoted(name)} has no revision {quoted(revision)}.") from None
    except Exception as error:  # The hub's client passes on its HTTP library's errors.
        replies = (getattr(each, "response", None) for each in (error, error.__cause__))
        refused = any(getattr(reply, "status_code", 0) in (401, 403, 404) for reply in replies)
        if refused or isinstance(error, errors.HFValidationError):
            raise InputError(
                f"{quoted(name)} is neither a folder nor a model on Hugging Face. Check the "
                "spelling, or for a private model set HF_TOKEN."
            ) from None
        raise InputError(
            f"{quoted(name)} is not on this machine, and cannot be downloaded "
            f"({type(error).__name__}). {ADVICE}"
        ) from None
    return Path(folder)
