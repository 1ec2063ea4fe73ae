"""A study that an earlier release left in a cluster's storage is found, though ids have changed."""

import io
import shutil
import zipfile

import pytest

from inline import InlineEngine
from release.comparing import assert_trained_as_released
from release.samples import SAMPLES, STUDY_FILES, copy_of, known
from skewtune.cluster import driver
from skewtune.cluster.finding import under_stored_id
from skewtune.cluster.payload import SETTINGS, JobSettings, pack, unpack_plan
from skewtune.cluster.storage import Folder
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune.running.study import run_study
from skewtune.store.directory import StudyDirectory


@pytest.mark.parametrize("study", ["nested", "text"])
def test_the_same_study_takes_the_stored_id_and_another_does_not(study, tmp_path):
    stored = known(f"{study}.results")["id"]
    shutil.copytree(SAMPLES / "studies" / study, tmp_path / stored)
    (tmp_path / f"{study}-0000000000").mkdir()

    def ids(**keys):
        plan = plan_study(read_study(STUDY_FILES / f"{study}.yaml", **keys))
        return plan.manifest.id, under_stored_id(plan, str(tmp_path)).manifest.id

    own, found = ids(trials=9)
    assert own != found == stored
    own, found = ids(seed=1)
    assert own == found != stored


def test_the_driver_goes_on_with_a_study_of_version_1(tmp_path):
    plan = plan_study(read_study(STUDY_FILES / "text.yaml", trials=3))
    sent = JobSettings(
        spec=plan.spec, manifest=plan.manifest, storage=None, tracking_uri=None, credentials={}
    )
    archive = zipfile.ZipFile(io.BytesIO(pack(sent, plan, Folder(tmp_path))))
    files = {name: archive.read(name) for name in archive.namelist()}
    plan = unpack_plan(JobSettings.model_validate_json(files[SETTINGS]), files, Folder(tmp_path))
    directory = StudyDirectory(copy_of("text", tmp_path))
    results = run_study(driver._resumed(plan, directory, "storage"), directory, InlineEngine)
    assert (results.id, results.state) == (known("text.results")["id"], "finished")
    assert_trained_as_released(directory.path, known("text.extended"), "cost_sensitive")
