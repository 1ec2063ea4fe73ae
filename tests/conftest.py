import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets."""
    folder = Path(os.environ.get("SKEWTUNE_DATA", ""))
    if not (folder / "sadouk").is_dir():
        pytest.skip("SKEWTUNE_DATA does not name the folder of real data")
    return folder
