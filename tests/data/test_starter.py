import re

import pytest

from skewtune.data import load_dataset, starter_study
from skewtune.planning.source import read_study
from skewtune.spec.dataset import DatasetSpec


def written(frame, target, folder):
    frame.to_csv(folder / "null.csv", index=False, sep=";")
    (folder / "studies").mkdir()
    spec = DatasetSpec(path=str(folder / "null.csv"), target=target, separator=";")
    dataset, path = load_dataset(spec), folder / "studies/study.yaml"
    path.write_text(starter_study(spec, dataset, path.parent), encoding="utf-8")
    return dataset, path


@pytest.mark.parametrize("name", ["no", "1e3", "a: b # c", '*x "\\', "é\x1b\x7f😀", "x\nseed: 5"])
def test_any_name_stays_text(name, patients, tmp_path):
    frame = patients.replace({"sick": f"{name}\u2028trials: 1"}).rename(columns={"outcome": name})
    dataset, path = written(frame.assign(**{f"{name}!": 1}), "5", tmp_path)
    study = read_study(path)
    assert path.read_text().startswith("# yaml-language-server: $schema=study.schema.json\n")
    assert 'path: "../null.csv"' in path.read_text()
    assert load_dataset(study.datasets[0]).fingerprint == dataset.fingerprint
    assert study.model_fields_set <= {"version", "name", "datasets", "search_space"}


def test_the_commented_keys_work_and_show_the_defaults(patients, tmp_path):
    _, path = written(patients.assign(patient_id=range(60)), "outcome", tmp_path)
    before = read_study(path)
    path.write_text(re.sub(r"(?m)^( {4})# |^# (?=[a-z_]+: )", r"\1", path.read_text()))
    after = read_study(path)
    assert after.datasets[0].drop == ("patient_id",)
    assert after.model_dump(exclude={"datasets"}) == before.model_dump(exclude={"datasets"})
