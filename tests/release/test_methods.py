"""Each method of the first release proposes, trains and scores as it did then."""

from unittest.mock import patch

import pytest

from inline import run_inline
from release.comparing import Rerun
from release.samples import STUDY_FILES, known
from skewtune.planning.spaces import SHORTCUTS

RELEASED = known("methods")


@pytest.fixture(scope="module")
def rerun(tmp_path_factory):
    """In float32 and with the release's pruner, as a study that it began goes on."""
    with patch.dict(SHORTCUTS, clear=True):
        results = run_inline(STUDY_FILES / "methods.yaml", tmp_path_factory.mktemp("methods"))
    return Rerun(results.directory, RELEASED)


@pytest.mark.parametrize("method", [search.split("/")[1] for search in RELEASED["searches"]])
def test_its_params_curves_and_test_scores(rerun, method):
    rerun.assert_method_as_released(method)


def test_at_most_one_search_takes_another_path(rerun):
    assert len(rerun.other_paths()) <= 1, rerun.other_paths()
