"""A study's copy in storage, while storage misbehaves."""

import random
import shutil

import pytest

from inline import InlineEngine, run_inline
from skewtune import load_results
from skewtune.cluster import backup
from skewtune.cluster.backup import records, study_files
from skewtune.cluster.storage import Bucket, Folder
from skewtune.store.records import Status
from toy import outcome, toy_study


class Moody(Folder):
    """Refuses the writes that `refuses` picks, and notes the order of the rest."""

    def __init__(self, root, refuses=lambda name: False):
        super().__init__(root)
        self.root, self.refuses, self.written = root, refuses, []

    def write(self, name, content):
        if self.refuses(name):
            raise OSError(28, "No space left on device")
        super().write(name, content)
        self.written.append(name)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(backup, "COPY_SECONDS", 0.01)


@pytest.fixture
def run_job(tmp_path):
    study = toy_study(
        tmp_path, methods=["plain"], trials=12, evaluation={"test": "holdout", "inner_folds": 1}
    )

    def run(storage, head="head", **options):
        kept = backup.Backup(tmp_path / head, storage, "the disk")
        kept.restore()
        return run_inline(study, tmp_path / head, watchers=[kept], **options), kept

    return run


def contents(folder):
    return {name: folder.read(name) for name in study_files(folder.names())}


def is_round(name):
    return "/methods/" in name


def test_storage_that_refuses_now_and_then_gets_every_file_with_records_last(tmp_path, run_job):
    luck = random.Random(0)
    storage = Moody(tmp_path / "stored", lambda name: is_round(name) and luck.random() < 0.5)
    results, kept = run_job(storage)

    assert kept.complete
    assert contents(storage) == contents(Folder(tmp_path / "head"))
    assert outcome(load_results(storage.root)) == outcome(results)
    for position, name in enumerate(storage.written):
        if is_round(name):
            assert f"{name.partition('.')[0]}.json" not in storage.written[:position]


def test_storage_that_takes_nothing_is_refused_before_any_training(tmp_path, run_job):
    results, _ = run_job(
        Moody(tmp_path / "stored", lambda name: True), engine=InlineEngine(rounds=0)
    )
    assert results.error == "Cannot write to the disk: No space left on device."


def test_rounds_that_storage_refused_to_the_end_wait_on_the_head(tmp_path, run_job, monkeypatch):
    monkeypatch.setattr(backup, "PATIENCE_SECONDS", 0.05)
    results, kept = run_job(Moody(tmp_path / "stored", is_round))
    assert "No space left on device. Nothing is lost" in kept.shortfall()
    assert load_results(tmp_path / "stored").state == "stopped"

    _, kept = run_job(Moody(tmp_path / "stored"), engine=InlineEngine(rounds=0))
    assert kept.shortfall() is None
    assert outcome(load_results(tmp_path / "stored")) == outcome(results)


def test_a_head_that_is_behind_storage_starts_from_storage(tmp_path, run_job):
    storage = Moody(tmp_path / "stored")
    with pytest.raises(KeyboardInterrupt):
        run_job(storage, engine=InlineEngine(rounds=2))
    shutil.copytree(tmp_path / "head", tmp_path / "earlier")
    results, _ = run_job(storage, head="another")

    again, _ = run_job(storage, head="earlier", engine=InlineEngine(rounds=0))
    assert outcome(again) == outcome(results)
    written = [name for name in storage.written if name in records(storage.written)]
    assert len(written) == len(set(written)) == 3


def test_files_that_a_later_run_rewrites_or_deletes_follow(tmp_path, run_job):
    storage = Moody(tmp_path / "stored")
    run_job(storage)
    head, record = Folder(tmp_path / "later"), min(records(storage.names()))
    rewritten = f"{record.rsplit('/', 2)[0]}/of_any_kind.npz"
    storage.write(rewritten, b"old")
    storage.written.clear()

    kept = backup.Backup(tmp_path / "later", storage, "the disk")
    kept.restore()
    head.delete(record)
    kept.started()
    head.write(rewritten, b"new")
    kept.ended(Status(state="finished"))

    assert contents(storage) == contents(head)
    assert set(storage.written) == {rewritten, "status.json"}


@pytest.mark.parametrize(
    ("uri", "region"),
    [
        ("s3://in-paris/studies", "eu-west-3"),
        ("s3://in-paris?region=us-east-2", "us-east-2"),
        ("s3://in-paris?endpoint_override=own.invalid", None),
        ("s3://unknown", None),
    ],
)
def test_a_bucket_at_amazon_is_opened_in_its_own_region(uri, region, monkeypatch):
    from pyarrow import fs

    def resolve(bucket):
        if bucket != "in-paris":
            raise OSError("Bucket not found")
        return "eu-west-3"

    opened = {}
    monkeypatch.delenv("AWS_ENDPOINT_URL", raising=False)
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3", raising=False)
    monkeypatch.setattr(fs, "resolve_s3_region", resolve)
    monkeypatch.setattr(fs, "S3FileSystem", opened.update)
    Bucket(uri, "study")
    assert opened.get("region") == region
