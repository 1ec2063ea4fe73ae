import numpy as np
import pandas as pd
import pytest

from inline import run_inline
from skewtune import load_model
from skewtune.common.errors import InputError


def read_as_text(path, **options):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **options)


@pytest.fixture(scope="module")
def table(patients):
    return read_as_text(patients)


@pytest.fixture(scope="module")
def scores(exported, patients):
    return load_model(exported).scores(patients)


def score_columns(table):
    return table.filter(regex="^score_").astype(np.float32).to_numpy()


def test_rows_come_back_as_they_were_spelled(exported, patients, table, skewtune_json, tmp_path):
    report = skewtune_json("predict", exported, patients, "--to", tmp_path / "out.csv")
    written, model = read_as_text(tmp_path / "out.csv"), load_model(exported)
    pd.testing.assert_frame_equal(written[table.columns], table)
    added = [f"{kind}_{name}" for kind in ("score", "probability") for name in model.classes]
    assert list(written.columns[6:]) == ["prediction", *added]
    assert np.array_equal(score_columns(written), model.scores(patients))
    assert set(model.predict(patients)) == {"None", "=1+1", "007"}
    assert set(written["prediction"]) == {"None", "'=1+1", "007"}
    assert report["class_counts"]["007"] == (written["prediction"] == "007").sum()


def test_columns_may_come_in_any_order_and_format(exported, patients, table, scores, tmp_path):
    model = load_model(exported)
    shuffled = table[["smokes", "level", "site", "age"]].assign(extra="x")
    shuffled.to_excel(tmp_path / "new.xlsx", index=False)
    shuffled.to_parquet(tmp_path / "new.parquet")
    typed = pd.read_csv(patients, na_values=[-999])
    array = typed[list(model.columns)].to_numpy()
    for rows in (tmp_path / "new.xlsx", tmp_path / "new.parquet", shuffled, typed, array):
        assert np.array_equal(model.scores(rows), scores)


def test_the_reading_keys_are_flags(exported, table, scores, skewtune_json, tmp_path):
    level = table["level"].str.replace("-999.0", "unknown").str.replace(".", ",")
    inputs = table[["age", "level", "site", "smokes"]].assign(level=level)
    inputs.to_csv(tmp_path / "new.csv", sep=";", encoding="cp1252", header=False, index=False)
    arguments = ("predict", exported, tmp_path / "new.csv", "--to", tmp_path / "out.csv")
    with pytest.raises(InputError, match="encoding"):
        skewtune_json(*arguments)
    flags = "--encoding cp1252 --separator ; --decimal , --header false --missing unknown"
    assert skewtune_json(*arguments, *flags.split())["notes"] == []
    written = pd.read_csv(tmp_path / "out.csv", sep=";", decimal=",")
    assert written.filter(regex="^score_").dtypes.eq(float).all()
    assert np.array_equal(score_columns(written), scores)


def test_the_studys_spellings_of_a_missing_value_still_hold(exported):
    rows = pd.DataFrame({"age": 40, "level": ["-999", "", "-998"], "site": "Oslo", "smokes": "no"})
    coded, empty, number = load_model(exported).scores(rows)
    assert coded == pytest.approx(empty)
    assert coded != pytest.approx(number)


def test_one_row_of_unseen_and_missing_cells(exported, skewtune_json, tmp_path):
    (tmp_path / "new.csv").write_text("age,level,site,smokes\n?,,Atlantis,\n")
    report = skewtune_json("predict", exported, tmp_path / "new.csv", "--to", tmp_path / "out.csv")
    assert report["rows"] == 1
    assert any("Atlantis" in note for note in report["notes"])
    assert np.isfinite(score_columns(read_as_text(tmp_path / "out.csv"))).all()


def test_a_category_of_the_test_file_alone_is_reported(study_keys, table, skewtune_json, tmp_path):
    table[:160].to_csv(tmp_path / "patients.csv", index=False)
    table[160:].replace("Oslo", "Bergen").to_csv(test := tmp_path / "test.csv", index=False)
    entry = {**study_keys["datasets"][0], "path": tmp_path / "patients.csv", "test_path": test}
    keys = {**study_keys, "datasets": [entry], "methods": ["plain"], "trials": 1}
    run_inline(keys, tmp_path / "study", evaluation={"test": "given", "inner_folds": 2})
    skewtune_json("export", tmp_path / "study", "--to", tmp_path)
    (note,) = load_model(tmp_path / "patients").read(test).notes
    assert note.startswith("Column 'site'")
    assert note.endswith(": 'Bergen'.")


def test_nothing_of_the_users_is_overwritten(exported, table, skewtune_json, tmp_path):
    table.assign(prediction="mine").to_csv(new := tmp_path / "new.csv", index=False)
    skewtune_json("predict", exported, new, "--to", tmp_path / "out.csv")
    written = read_as_text(tmp_path / "out.csv")
    assert set(written["prediction"]) == {"mine"}
    assert "None" in set(written["prediction_2"])
    with pytest.raises(InputError, match="is the file to read"):
        skewtune_json("predict", exported, new, "--to", new)


def test_mistakes_are_named(exported, table):
    model = load_model(exported)
    with pytest.raises(InputError, match="'smokes' is missing"):
        model.predict(table.drop(columns="smokes"))
    with pytest.raises(InputError, match="Did you mean 'separator'"):
        model.predict(table, seperator=";")


def model_of(dataset, skewtune_json, folder, **params):
    params = {"epochs": 4, "lr": 0.02, "network": "mlp", "hidden": [8], "batch_size": 8, **params}
    keys = {"datasets": [dataset], "methods": ["plain"], "trials": 1, "params": params}
    run_inline(keys, folder / "study", evaluation={"test": "none", "inner_folds": 1})
    assert skewtune_json("export", folder / "study", "--to", folder)["notes"] == []
    return folder / "data"


def test_images(skewtune_json, tmp_path):
    labels = np.arange(90) % 3 == 0
    noise = np.random.default_rng(0).integers(0, 100, (90, 6, 6))
    images = (noise + 150 * labels[:, None, None]).astype(np.uint8)
    names = np.where(labels, "bright", "dark")
    folder = model_of({"data": (images, names)}, skewtune_json, tmp_path)
    np.savez(tmp_path / "new.npz", x=images[:6])
    skewtune_json("predict", folder, tmp_path / "new.npz", "--to", tmp_path / "out.csv")
    assert read_as_text(tmp_path / "out.csv")["prediction"].tolist() == names[:6].tolist()


def test_text(skewtune_json, tmp_path):
    rng = np.random.default_rng(0)
    topics = np.array(["refund", "thanks", "thanks"] * 30)
    words = ["the", "order", "came", "today", "and", "my", "parcel", "was", "here"]
    messages = [" ".join([*rng.choice(words, 6), topic, topic]) for topic in topics]
    table = pd.DataFrame({"message": messages, "topic": topics})
    dataset = {"data": table, "target": "topic", "types": {"message": "text"}}
    model = load_model(model_of(dataset, skewtune_json, tmp_path))
    new = pd.DataFrame({"message": ["A refund, please!", "Many thanks."]})
    assert model.predict(new).tolist() == ["refund", "thanks"]
