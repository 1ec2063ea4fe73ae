import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from skewtune.common.errors import InputError
from skewtune.data import load_dataset, read_new_rows
from skewtune.spec.dataset import DatasetSpec


def test_all_wrong_names_come_at_once_with_the_nearest(patients, refusal):
    message = refusal(
        patients, target="outcom", drop=["agee"], group="cty", types={"incme": "text"}
    )
    assert [line.rpartition(" ")[2] for line in message.splitlines()] == [
        "'outcome'?",
        "'city'?",
        "'age'?",
        "'income'?",
    ]


def test_wrong_names_and_wrong_content_come_together(patients, refusal):
    message = refusal(patients.assign(outcome="well"), drop=["agee"])
    assert "'agee'" in message
    assert "one class only, 'well'" in message


def test_a_missing_file_or_target(patients, refusal, tmp_path):
    assert "age, income" in refusal(patients, target=None)
    assert "from 1 to 5" in refusal(patients, target="9")
    assert "is the target" in refusal(patients, drop=["outcome"])
    assert "Did you mean 'data.csv'?" in refusal(tmp_path / "dtaa.csv")


@pytest.mark.parametrize("labels", [range(4), [0, 1, 2, 3], list("0123")])
def test_a_number_is_a_name_before_it_is_a_position(labels, load):
    rows = np.arange(120)
    frame = pd.DataFrame(np.c_[rows / 7, rows % 5, rows % 2, rows % 8 == 0], columns=labels)
    keys = {"target": 3, "drop": [1], "types": {2: "category"}}
    for dataset in (load(frame, **keys), load_dataset(DatasetSpec(data=frame, **keys))):
        assert list(dataset.class_counts.values()) == [105, 15]
        for new in (frame, frame.iloc[:, [0, 2]], frame.iloc[:, [2, 3, 0]]):
            features = read_new_rows(new, dataset.schema).features
            np.testing.assert_array_equal(features.numbers[:, 0], rows / 7)
            np.testing.assert_array_equal(features.categories[:, 0], rows % 2)
    assert load_dataset(DatasetSpec(data=frame, target=4, group=1)).groups.max() == 4


def test_a_test_file_may_have_a_header_of_numbers(tmp_path):
    (tmp_path / "test.csv").write_text("410,400,9\n6,5,a\n8,7,b\n")
    keys = {"target": 9, "test_path": str(tmp_path / "test.csv")}
    dataset = load_dataset(
        DatasetSpec(data=pd.DataFrame({400: [1, 3], 410: [2, 4], 9: ["a", "b"]}), **keys)
    )
    assert dataset.features.numbers.tolist() == [[1, 2], [3, 4], [5, 6], [7, 8]]


def test_groups_join_equal_rows_and_named_groups(load):
    content = "x,ward,outcome\n1,A,a\n2,A,b\n2,B,a\n3,B,b\n4,C,a\n5,,a\n6,,b\n-0.0,D,a\n0,E,b\n"
    assert list(load(content, drop=["ward"]).groups) == [0, 1, 1, 2, 3, 4, 5, 6, 6]
    joined = load(content, group="ward")
    assert list(joined.groups) == [0, 0, 0, 0, 1, 2, 3, 4, 4]
    assert [column.name for column in joined.schema.columns] == ["x"]
    assert "merges the 5 groups" in " ".join(joined.notes)
    separate = load(content, group="ward", equal_rows="separate")
    assert list(separate.groups) == [0, 0, 1, 1, 2, 3, 4, 5, 6]


def test_a_table_of_few_categories_is_told_of_equal_rows(patients, load):
    assert "'equal_rows: separate'" in load(patients[["city", "outcome"]]).notes[-1]


def test_a_test_file_may_order_its_columns_otherwise(patients, load, refusal, tmp_path):
    test = tmp_path / "test.parquet"
    patients[40:].iloc[:, ::-1].to_parquet(test)
    dataset = load(patients[:40], test_path=str(test))
    assert list(dataset.given_test) == [False] * 40 + [True] * 20
    np.testing.assert_array_equal(dataset.features.numbers, load(patients).features.numbers)
    patients.drop(columns="age").to_parquet(test)
    assert "test_path: column 'age' is missing" in refusal(patients, test_path=str(test))


def subsampled(**keys):
    labels = np.repeat(["a", "b", "c"], [200, 100, 50])
    return load_dataset(DatasetSpec(data=(np.arange(350.0)[:, None], labels), **keys))


def test_subsampling_is_fixed_and_nested():
    tenth, fiftieth = subsampled(rare_share=0.1), subsampled(rare_share=0.02)
    assert tenth.class_counts == {"a": 200, "b": 100, "c": 20}
    assert set(fiftieth.features.numbers[:, 0]) < set(tenth.features.numbers[:, 0])
    expected = np.sort(np.random.RandomState(2).permutation(50)[:4]) + 300
    np.testing.assert_array_equal(fiftieth.features.numbers[300:, 0], expected)
    assert subsampled(rows_per_class={"a": 7, "b": 9}).class_counts == {"a": 7, "b": 9, "c": 50}


def test_subsampling_cannot_add_rows():
    with pytest.raises(InputError, match="already rarer"):
        subsampled(rare_share=0.5)
    with pytest.raises(InputError, match=r"(?s)no class 'd'.*'c' has 50 rows"):
        subsampled(rows_per_class={"d": 1, "c": 51})


def test_data_in_memory_stays_out_of_dumps_and_schema(patients):
    spec = DatasetSpec(data=patients, target="outcome")
    assert spec.model_dump(mode="json", exclude_defaults=True) == {"target": "outcome"}
    assert "data" not in DatasetSpec.model_json_schema()["properties"]
    with pytest.raises(InputError, match="one label for each of the 60 rows"):
        load_dataset(DatasetSpec(data=(patients, [1, 2])))
    with pytest.raises(InputError, match="'x' holds lists"):
        load_dataset(DatasetSpec(data=(pd.DataFrame({"x": [[1], [2]]}), [1, 2])))


@pytest.mark.parametrize(
    "keys",
    [
        {"encoding": "zip"},
        {"encoding": "nope"},
        {"separator": ";;"},
        {"data": "a.csv"},
        {"test_path": "\0"},
    ],
)
def test_wrong_keys(keys):
    with pytest.raises(ValidationError, match=next(iter(keys))):
        DatasetSpec(path="a.csv", **keys)


def test_only_local_paths_are_resolved(tmp_path):
    spec = DatasetSpec(path="a.csv", test_path=(tmp_path / "b c.csv").as_uri())
    located = spec.located_in(tmp_path)
    assert (located.path, located.test_path) == (f"{tmp_path}/a.csv", f"{tmp_path}/b c.csv")
    assert DatasetSpec(path="s3://bucket/a.csv").located_in(tmp_path).path == "s3://bucket/a.csv"


def test_a_web_address_keeps_its_secrets(patients, load, server):
    patients.to_csv(server.folder / "p.csv.gz", index=False)
    spec = DatasetSpec(path=f"http://me:hunter2@{server.host}/p.csv.gz?sig=a/b", target="outcome")
    dataset = load_dataset(spec)
    assert (dataset.name, dataset.fingerprint) == ("p", load(patients).fingerprint)
    assert server.requests[0]["Authorization"].startswith("Basic ")
    with pytest.raises(InputError) as caught:
        load_dataset(DatasetSpec(path=f"http://me:hunter2@{server.host}/q.csv?sig=hunter2"))
    assert str(caught.value) == "q: the server answered with HTTP status 404."


def test_a_bucket(patients, load, server, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    (server.folder / "bucket").mkdir()
    patients.to_csv(server.folder / "bucket/p.csv", index=False)
    uri = (
        f"s3://me:hunter2@bucket/{{}}?scheme=http&region=us-east-1&endpoint_override={server.host}"
    )
    dataset = load_dataset(DatasetSpec(path=uri.format("p.csv"), target="outcome"))
    assert dataset.fingerprint == load(patients).fingerprint
    with pytest.raises(InputError, match=r"^q: the bucket holds no such file\.$"):
        load_dataset(DatasetSpec(path=uri.format("q.csv")))
