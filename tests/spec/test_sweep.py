"""How a `sweep` becomes entries, and what it refuses."""

import numpy as np
import pytest

from skewtune.common.errors import InputError
from skewtune.planning.source import read_study
from skewtune.spec.study import StudySpec
from skewtune.spec.validation import validated

WDBC = {"builtin": "wdbc"}
TAUS = {"method": "cost_sensitive", "sweep": {"tau": [0, 0.5]}}


def study(method=TAUS, dataset=WDBC):
    return validated(StudySpec, {"datasets": [dataset], "methods": [method]})


def labels(entries):
    return [entry.label for entry in entries]


def test_several_settings_give_every_combination():
    sweep = {"tau": np.arange(2), "hidden": [[8], [16, 8]]}
    spec = study(
        {"method": "cost_sensitive", "name": "ours", "params": {"lr": 0.1}, "sweep": sweep}
    )
    assert labels(spec.methods) == [
        *("ours hidden=8 tau=0", "ours hidden=16x8 tau=0"),
        *("ours hidden=8 tau=1", "ours hidden=16x8 tau=1"),
    ]
    last = spec.methods[-1]
    assert last.params.written() == {"lr": 0.1, "hidden": [16, 8], "tau": 1}
    assert (last.swept.of, last.swept.values) == ("ours", {"hidden": [16, 8], "tau": 1})


def test_a_data_set_is_swept_over_its_keys():
    spec = study(dataset=WDBC | {"sweep": {"imbalance": [None, 10], "drop": [[], ["a", "b"]]}})
    assert labels(spec.datasets)[::3] == [
        "wdbc drop=none imbalance=none",
        "wdbc drop=a+b imbalance=10",
    ]
    assert (spec.datasets[3].imbalance, spec.datasets[3].drop) == (10, ("a", "b"))
    assert spec.label == "wdbc"


def test_a_cluster_reads_the_same_entries():
    spec = study(dataset=WDBC | {"sweep": {"imbalance": [5, 10]}})
    sent = StudySpec.model_validate_json(spec.model_dump_json())
    assert sent.model_dump() == spec.model_dump()
    assert labels(read_study(spec, positive="benign").datasets) == labels(spec.datasets)


def test_the_methods_flag_takes_a_sweep_or_one_of_its_entries():
    keys = {"datasets": [WDBC], "methods": ["default", TAUS]}
    swept = ["cost_sensitive tau=0", "cost_sensitive tau=0.5"]
    assert {"cost_sensitive", *swept} < set(labels(read_study(keys).methods))
    assert labels(read_study(keys, methods=["cost_sensitive"]).methods) == swept
    assert labels(read_study(keys, methods=[swept[1], "smote"]).methods) == [swept[1], "smote"]


def test_the_name_of_a_sweep_finds_its_entries_once_they_are_written_out():
    spec = study()
    stored = {
        "datasets": [WDBC],
        "methods": [
            {"method": "cost_sensitive", "name": m.name, "swept": m.swept.model_dump()}
            for m in spec.methods
        ],
    }
    for source in (spec, stored):
        assert labels(read_study(source, methods=["cost_sensitive"]).methods) == labels(
            spec.methods
        )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sweep": {"tua": [1]}}, r"methods\[0\].sweep.tua: unknown key. Did you mean 'tau'"),
        ({"sweep": {"tau": [-1]}}, r"methods\[0\].sweep.tau: should be greater"),
        ({"sweep": {"tau": 2}}, "sweep.tau: should be a list"),
        ({"sweep": {"tau": []}}, "sweep.tau: the list is empty"),
        ({"sweep": ["tau"]}, "sweep: should be keys with values"),
        ({"sweep": {"tau": [2, 2.0]}}, "lists tau=2 more than once"),
        ({"sweep": {"tau": [None]}}, "takes single values"),
        ({"sweep": {"tau": [{"low": 0, "high": 1}]}}, "takes single values"),
        ({"sweep": {"tau": [1]}, "params": {"tau": 2}}, "in both 'params' and 'sweep'"),
        ({"sweep": {"tau": range(11), "epochs": range(1, 11)}}, "110 entries.*limit is 100"),
        ({"sweep": {"tau": [1]}, "name": "n" * 199}, "over 200 characters"),
    ],
)
def test_a_wrong_sweep_of_a_method(keys, message):
    with pytest.raises(InputError, match=message):
        study({"method": "cost_sensitive", **keys})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sweep": {"imbalanse": [1]}}, "sweep.imbalanse: unknown key. Did you mean 'imbalance'"),
        ({"sweep": {"imbalance": [0]}}, r"datasets\[0\].sweep.imbalance: should be greater"),
        ({"sweep": {"tau": [1]}}, "Sweep it in an entry of 'methods'"),
        ({"sweep": {"path": ["a.csv"]}}, "'path' cannot be swept"),
        ({"sweep": {"imbalance": [5]}, "imbalance": 2}, "both stated and swept"),
        ({"sweep": {"gap": ["7d"]}}, "'gap' needs 'time'"),
    ],
)
def test_a_wrong_sweep_of_a_data_set(keys, message):
    with pytest.raises(InputError, match=message):
        study(dataset=WDBC | keys)


def test_the_limit_on_methods_counts_swept_entries():
    methods = [{**TAUS, "name": name, "sweep": {"tau": range(70)}} for name in "abc"]
    with pytest.raises(InputError, match="more than the limit of 200"):
        validated(StudySpec, {"datasets": [WDBC], "methods": methods})
