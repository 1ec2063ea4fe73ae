"""Models that the first release exported, or kept in a study directory."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from release.samples import EXPORTS, SAMPLES, STORED, STUDY_FILES, command, copy_of
from skewtune import SkewtuneError, load_model


def assert_predicts_as_released(name, folder, tmp_path, *options):
    data, answer = SAMPLES / EXPORTS[name][2], tmp_path / "answer.csv"
    command("predict", folder, data, "--to", answer, *options)
    known = pd.read_csv(SAMPLES / "known" / f"{name}.csv")
    found = pd.read_csv(answer)[known.columns][: len(known)]
    assert found.pop("prediction").tolist() == known.pop("prediction").tolist()
    np.testing.assert_allclose(found, known, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", [name for name in EXPORTS if name != "own_network"])
def test_an_export_predicts_the_same(name, tmp_path):
    assert_predicts_as_released(name, SAMPLES / "exports" / name, tmp_path)


def test_an_own_network_predicts_the_same_once_it_is_trusted(tmp_path, monkeypatch):
    monkeypatch.chdir(STUDY_FILES)
    folder = SAMPLES / "exports" / "own_network"
    with pytest.raises(SkewtuneError, match="trust"):
        load_model(folder)
    assert_predicts_as_released("own_network", folder, tmp_path, "--trust-code")


@pytest.mark.parametrize("name", [name for name in EXPORTS if EXPORTS[name][0] in STORED])
def test_a_stored_study_exports_the_same_model(name, tmp_path):
    study, method, data = EXPORTS[name]
    command("export", copy_of(study, tmp_path), "--method", method, "--to", tmp_path / "exports")
    assert_predicts_as_released(name, tmp_path / "exports" / Path(data).stem, tmp_path)
