"""Mistakes and changes in a user's code."""

import sys
from fractions import Fraction
from functools import partial
from types import ModuleType

import pytest
import torch
from typer.testing import CliRunner

from inline import InlineEngine, run_inline
from skewtune import NETWORK_SETTINGS, Method
from skewtune.cli.app import app
from skewtune.common.errors import InputError
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune_trainables.own_code import load
from skewtune_trainables.own_code.naming import digest, name_of
from toy import files_in, outcome

LOSS = {"name": "mine", "method": "plain", "params": {"loss": "my_code:mine"}}
ESTIMATOR = {"name": "mine", "estimator": "my_code:mine"}
METHOD = {"name": "mine", "method": "my_code:MINE"}
GOOD_LOSS = """
SCALE = 2


def helper(losses):
    return SCALE * losses


def mine(outputs, targets, power=1.0):
    return helper(-outputs.log_softmax(1)[range(len(targets)), targets]) ** power
"""
NAN_ESTIMATOR = """
from sklearn.dummy import DummyClassifier
class mine(DummyClassifier):
    def predict_proba(self, X):
        return super().predict_proba(X) * float("nan")
"""
RAISING_ESTIMATOR = """
from sklearn.dummy import DummyClassifier
class mine(DummyClassifier):
    def fit(self, X, y):
        raise KeyError("boom")
"""
BAD_WEIGHTS = """
from skewtune import NETWORK_SETTINGS, Method
MINE = Method("mine", "", NETWORK_SETTINGS, class_weights=lambda config, counts: {})
"""


def refusal(study):
    with pytest.raises(InputError) as raised:
        CliRunner().invoke(app, ["check", str(study)], catch_exceptions=False)
    return str(raised.value)


@pytest.mark.parametrize(
    ("code", "entry", "words"),
    [
        ("def mine(o, t):\n    return o.sum()", LOSS, ["line 1", "shape [rows]", "but gave []"]),
        ("def mine(o, t):\n    x = 1\n    return x / 0", LOSS, ["line 3", "ZeroDivisionError"]),
        ("def mine(o, t):\n    return (-o.abs()).log()[:, 0]", LOSS, ["line 1", "NaN"]),
        ("def mine(o, t):\n    return o.detach()[:, 0]", LOSS, ["line 1", "no gradient"]),
        ("def mine(o):\n    return o[:, 0]", LOSS, ["line 1", "TypeError"]),
        (RAISING_ESTIMATOR, ESTIMATOR, ["line 4", "KeyError: 'boom'"]),
        (NAN_ESTIMATOR, ESTIMATOR, ["line 2", "NaN"]),
        (BAD_WEIGHTS.format("counts[5]"), METHOD, ["line 2", "IndexError"]),
    ],
)
def test_a_mistake_is_named_by_check_and_spoils_no_other_method(own, tmp_path, code, entry, words):
    study = own(code, methods=[entry, "st1"])
    dataset = run_inline(study, tmp_path / "out").datasets[0]
    assert [(m.name, m.state) for m in dataset.methods] == [("st1", "finished"), ("mine", "failed")]
    for message in (refusal(study), dataset.method("mine").error):
        assert all(word in message for word in ("my_code.py", *words)), message


@pytest.mark.parametrize(
    ("code", "keys", "words"),
    [
        ("def mien(o, t): ...", {"methods": [LOSS]}, ["my_code.py has no 'mine'", "'mien'"]),
        ("def mine(o, t)\n", {"methods": [LOSS]}, ["SyntaxError", "my_code.py, line 1"]),
        ("\nimport os\nimport no_such", {"methods": [LOSS]}, ["no_such", "my_code.py, line 2"]),
        ("mine = 3", {"methods": [LOSS]}, ["should be a function"]),
        ("def mine(): return 3", {"methods": [ESTIMATOR]}, ["line 1", "scikit-learn classifier"]),
        ("MINE = 3", {"methods": [METHOD]}, ["skewtune.Method"]),
        (BAD_WEIGHTS.format("[1, 2, 3]"), {"methods": [METHOD]}, ["each of the 2 classes"]),
        (BAD_WEIGHTS.format(1), {"methods": [METHOD | {"params": {"lrr": 1}}]}, ["'lr'"]),
        (BAD_WEIGHTS.format(1), {"methods": [METHOD | {"params": {"lr": -1}}]}, ["lr", "-1"]),
        (
            GOOD_LOSS,
            {"methods": [LOSS | {"params": {"loss": "my_code:mine", "loss__powre": 2}}]},
            ["loss__powre", "line 8", "'loss__power'"],
        ),
        (
            "from sklearn.svm import SVC as mine",
            {"methods": [ESTIMATOR | {"params": {"kernal": "rbf"}}]},
            ["params.kernal", "Did you mean 'kernel'"],
        ),
        ("", {"methods": [ESTIMATOR | {"method": "plain"}]}, ["either"]),
        ("def f(y, s): return s[0]", {"objective": "my_code:f"}, ["line 1", "one number"]),
        ("def f(y, s): return float('nan')", {"objective": "my_code:f"}, ["line 1", "NaN"]),
        ("", {"objective": "my_code:f"}, ["objective:", "has no 'f'"]),
        ("def f(seed): return 3", {"sampler": "my_code:f"}, ["line 1", "Optuna sampler"]),
        ("", {"sampler": "rnadom"}, ["sampler", "'random'"]),
        ("", {"engine": "inlin"}, ["engine", "'inline'"]),
    ],
)
def test_check_names_a_mistake(own, code, keys, words):
    message = refusal(own(code, **keys))
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("before", "after"), [("SCALE = 2", "SCALE = 2.5"), ("SCALE * ", "1 + "), ("=1.0", "=1.25")]
)
def test_a_change_in_the_code_is_refused_and_touches_nothing(own, tmp_path, before, after):
    out = tmp_path / "out"
    run_inline(own(GOOD_LOSS, methods=[LOSS]), out)
    files = files_in(out)
    with pytest.raises(InputError, match="mine: the code of 'my_code:mine' has changed"):
        run_inline(own(GOOD_LOSS.replace(before, after), methods=[LOSS]), out, trials=4)
    assert files_in(out) == files


def test_comments_and_other_functions_are_no_change(own, tmp_path):
    first = run_inline(own(GOOD_LOSS, methods=[LOSS]), tmp_path / "out")
    edited = "# Notes.\ndef other(): ...\n" + GOOD_LOSS.replace("1.0):", "1.0):  # Why.")
    study = own(edited, methods=[LOSS])
    assert run_inline(study, tmp_path / "out", engine=InlineEngine(rounds=0)) == first
    assert "my_code" not in sys.modules


def test_a_changed_objective_is_refused(own, tmp_path):
    code = "def f(y, s): return (s.argmax(1) == y).mean()"
    run_inline(own(code, objective="my_code:f", methods=["plain"]), tmp_path / "out")
    with pytest.raises(InputError, match="the code of 'my_code:f' has changed"):
        run_inline(own(f"{code} - 1", objective="my_code:f"), tmp_path / "out")


def test_a_failed_method_starts_anew_once_it_is_mended(own, tmp_path):
    broken = GOOD_LOSS.replace("SCALE = 2", "SCALE = float('nan')")
    assert run_inline(own(broken, methods=[LOSS, "st1"]), tmp_path / "out").state == "failed"
    study = own(GOOD_LOSS, methods=[LOSS, "st1"])
    mended = run_inline(study, tmp_path / "out", engine=InlineEngine(rounds=1))
    assert outcome(mended) == outcome(run_inline(study, tmp_path / "fresh"))


def test_objects_with_no_name_of_their_own_are_told_apart_by_what_they_do():
    def scaled(factor):
        return lambda labels, scores: factor

    def method(power):
        return Method("m", "", NETWORK_SETTINGS, class_weights=lambda c, counts: counts**power)

    for make in (scaled, method, lambda number: partial(max, number)):
        one, same, other = (name_of(make(number)) for number in (1, 1, 2))
        assert one == same != other
        assert digest(one) != digest(other)


class Slotted:
    __slots__ = ("power",)

    def __init__(self, power):
        self.power = power

    def __call__(self, outputs, targets):
        return outputs**self.power


def test_two_objects_never_share_a_name(monkeypatch):
    def around(inner):
        return lambda outputs, targets: inner(outputs)

    def weighted(weight):
        return torch.nn.CrossEntropyLoss(torch.tensor([1.0, weight]), reduction="none")

    module = ModuleType("looping")
    monkeypatch.setitem(sys.modules, "looping", module)
    exec("made = []\nfor n in (1, 2):\n def f(o, t, n=n): return n\n made += [f]", vars(module))
    on_one_line = lambda o, t: o.sum(1), lambda o, t: -o.sum(1)
    for one, other in (
        on_one_line,
        module.made,
        (weighted(1), weighted(20)),
        (Slotted(1), Slotted(2)),
        (around(torch.tanh), around(torch.sigmoid)),
        (around(weighted(1)), around(weighted(20))),
        (around(Fraction(1, 3)), around(Fraction(1, 2))),
    ):
        names = name_of(one), name_of(other)
        assert (load(names[0]), load(names[1])) == (one, other)
        assert digest(names[0]) != digest(names[1])
    assert name_of(weighted(3)) == name_of(weighted(3))


def test_an_installed_package_offers_a_method_by_name(own, tmp_path, monkeypatch):
    site = tmp_path / "site"
    (site / "extra-1.dist-info").mkdir(parents=True)
    (site / "extra-1.dist-info/METADATA").write_text("Name: extra\nVersion: 1\n")
    (site / "extra-1.dist-info/entry_points.txt").write_text(
        "[skewtune.methods]\nroot = extra:MINE"
    )
    (site / "extra.py").write_text(BAD_WEIGHTS.format("counts**-0.5"))
    monkeypatch.syspath_prepend(site)
    (method,) = run_inline(own("", methods=["root"]), tmp_path / "out").datasets[0].methods
    assert (method.name, method.state) == ("root", "finished")
    assert "Did you mean 'root'" in refusal(own("", methods=["roott"]))


def test_new_keys_change_the_id_only_where_they_are_used(own):
    def study_id(**keys):
        return plan_study(read_study(own("", **keys))).manifest.id

    assert study_id(sampler="tpe", engine="inline") == study_id() != study_id(sampler="random")
