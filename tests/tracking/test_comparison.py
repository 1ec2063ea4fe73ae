"""The verdict, the standings and the differences, as MLflow shows them."""

import html
import json

import pytest

from mlflow_runs import MlflowClient, runs_of
from skewtune.results.build import load_results
from skewtune.results.scores import Difference
from skewtune.tracking import sync
from skewtune.tracking.descriptions import DESCRIPTION, description, should_replace
from skewtune.tracking.view import view_tags
from tracking.playing import small_study

METHODS = ("cost_sensitive", "plain", "smote")


def synced_parents(study):
    uri = study.directory.tracking_uri
    sync(study.directory, uri)
    runs = runs_of(uri, study.manifest.id, "tags.role = 'method'")
    return {run.data.tags["method"]: run for run in runs}


def test_the_heading_does_not_count_unclear_as_a_tie(tmp_path):
    study = small_study(tmp_path, methods=METHODS)
    results = load_results(study.finish().path)
    [dataset] = results.datasets
    tie = Difference(mean=-0.01, interval=(-0.03, 0.01), tie=True)
    differences = None, tie, tie.model_copy(update={"inconclusive": True})
    methods = [
        method.model_copy(update={"from_leader": difference})
        for method, difference in zip(dataset.methods, differences, strict=True)
    ]
    dataset = dataset.model_copy(update={"methods": tuple(methods)})
    [view] = view_tags(
        study.manifest, results.model_copy(update={"datasets": (dataset,)}), 0
    ).values()
    [section] = json.loads(json.loads(view)["state"])["compareRunSections"]
    assert section["name"] == f"{dataset.selected.method} leads, 1 ties, 1 unclear"


def test_descriptions_hold_the_verdict_until_a_user_edits_them(tmp_path):
    study = small_study(tmp_path, methods=METHODS)
    study.write_round(study.searches[0], 0)
    synced_parents(study)
    client = MlflowClient(study.directory.tracking_uri)

    def of_study():
        return client.get_experiment_by_name(study.manifest.id).tags[DESCRIPTION]

    assert of_study().startswith("The study has not ended")
    [dataset] = load_results(study.finish().path).datasets
    run = synced_parents(study)["plain"]
    for text in (of_study(), run.data.tags[DESCRIPTION]):
        assert html.unescape(text).startswith(f"{dataset.verdict}\n\n{dataset.statistics}\n\n")
    assert run.data.tags["verdict"] == dataset.verdict

    client.set_experiment_tag(run.info.experiment_id, DESCRIPTION, edited := f"Ada: {of_study()}")
    client.set_tag(run.info.run_id, DESCRIPTION, "Mine.")
    assert (synced_parents(study)["plain"].data.tags[DESCRIPTION], of_study()) == ("Mine.", edited)


def test_users_names_stay_text_in_a_description():
    names = "<img src=x> [a](https://b) *c* _d_ e_f &amp; `g` www.h.org @i :smile:"
    text = description([names]).partition("\n\n")[0]
    assert html.unescape(text) == names
    assert not any(mark in text for mark in (*"<[*`@", " _", "://", "www.", ":smile"))
    assert len(long := description([names] * 200)) <= 5000
    assert should_replace(long, description([names]))


def test_a_difference_names_what_it_is_against_also_when_the_reference_changes(tmp_path, reports):
    study = small_study(tmp_path, methods=METHODS)
    study.finish()
    for reference in ("plain", "smote", None):
        study.directory.write_manifest(study.manifest.model_copy(update={"reference": reference}))
        parents, [dataset] = synced_parents(study), load_results(tmp_path).datasets
        for method in dataset.methods:
            tags, metrics = parents[method.name].data.tags, parents[method.name].data.metrics
            behind = method.test.gmean - dataset.methods[0].test.gmean
            assert metrics["test_vs_leader"] == pytest.approx(behind)
            assert (tags["standing"] == "leader") == (method is dataset.methods[0])
            assert tags.get("reference") == reference
            assert (tags.get("vs_reference") == "reference") == (method.name == reference)
            if reference:
                ahead = method.test.gmean - dataset.method(reference).test.gmean
                assert metrics[f"test_vs/{reference}"] == pytest.approx(ahead)
    assert len(reports) == 3
