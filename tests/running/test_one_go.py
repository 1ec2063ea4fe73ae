from inline import run_inline
from skewtune.running import scheduler, time_left
from toy import toy_study


def test_a_method_without_epochs_may_report_its_progress(tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "STATUS_SECONDS", 0)
    monkeypatch.setattr(time_left, "SETTLING_SECONDS", 0)
    study = toy_study(tmp_path, methods=["balanced_forest"], evaluation={"test": "holdout"})
    assert run_inline(study | {"params": {"trees": 5}}, tmp_path / "out").state == "finished"
