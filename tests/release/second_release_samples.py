"""Makes data/, studies/, exports/ and answers/ of tests/samples/v2 with the second release.

All the data is made up. Never make a sample again to let a test pass: users hold files like
these. To add one, check commit 0b644a2 out into a folder R, run this from the repository's root,
and commit only the new files:

    PYTHONPATH=$R/study:$R/trainables:$R/search_spaces:$R/tests \
        python tests/release/second_release_samples.py
"""

import hashlib
import json
import shutil
import sys
import tempfile
import time
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import pandas as pd

import skewtune
from inline import InlineEngine, run_inline
from release.samples import command

RELEASE_DIGEST = "d1df39cf40fd260bc736f8c4dead4d1df4b3b0245b01227a3dcbdd513d5d9e52"
SAMPLES = Path(__file__).resolve().parents[1] / "samples"
V2 = SAMPLES / "v2"
STUDY_FILES = V2 / "study_files"
PREDICTED_ROWS = 16

STORED = ("default", "best", "text", "own", "time", "groups", "limit", "extended")
UNFINISHED = ("default", "limit")
NEW_ROWS = {
    "default": "v2/data/grades.csv",
    "images": "v1/stripes.npz",
    **dict.fromkeys(["limit", "kinds"], "v1/patients.csv"),
    **dict.fromkeys(["text", "extended", "words"], "v1/tickets.csv"),
    **dict.fromkeys(["best", "own", "time", "groups", "columns"], "v2/data/new_claims.csv"),
}
KINDS = (
    *("bins", "cuts", "kernel", "first_fold", "gamo", "own_network"),
    *("balanced_forest", "boosted_trees", "rusboost", "easy_ensemble"),
)
EXPORTS = {
    **{method: ("kinds", method) for method in KINDS},
    "cost_matrix": ("kinds", "bins"),
    "cnn": ("images", "cost_sensitive"),
    "blend": ("best", "blend"),
    "own_estimator": ("own", "logistic"),
    "own_method": ("own", "power_weighted"),
    "refit": ("time", "cost_sensitive"),
    "floor": ("groups", "focal"),
    "every_column": ("columns", "linear"),
    "native_categories": ("columns", "lightgbm"),
    "text_scores": ("text", "cost_sensitive"),
    "text_terms": ("words", "cost_sensitive"),
    "text_lightgbm": ("words", "lightgbm"),
    "extended": ("extended", "mfe"),
}
"""Each export's study and method."""


class SlowEngine(InlineEngine):
    """So that a time limit ends even a tiny study."""

    def do(self, job):
        time.sleep(0.3)
        return super().do(job)


def source_digest():
    root = Path(skewtune.__file__).parents[2]
    digest = hashlib.sha256()
    for package in ("study", "trainables", "search_spaces"):
        for path in sorted((root / package).rglob("*")):
            if path.suffix in (".py", ".yaml"):
                digest.update(path.read_bytes())
    return digest.hexdigest()


def write_grades(rng):
    """The last class is so small that the default space tunes the decision."""
    grade = rng.permutation(np.repeat(range(6), [400, 200, 130, 70, 40, 4]))
    grades = {
        "length": (rng.normal(size=len(grade)) + grade).round(2),
        "weight": (rng.normal(size=len(grade)) + 2 * (grade % 2)).round(2),
        "mill": rng.choice(["north", "south", "east"], len(grade)),
        "grade": np.array(list("ABCDEF"))[grade],
    }
    pd.DataFrame(grades).to_csv(V2 / "data" / "grades.csv", index=False)


def write_claims(rng, rows=420):
    fraud = rng.random(rows) < 0.3
    regions = np.array(["coast", "delta", "forest", "hills", "lakes", "plains"])
    risky = rng.random(rows) < np.where(fraud, 0.85, 0.15)
    filed = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(700, size=rows), "D")
    filed += pd.to_timedelta(rng.integers(600, size=rows) + 500 * fraud, "min")
    born = pd.Timestamp("1985-01-01") + pd.to_timedelta(rng.integers(7000, size=rows), "D")
    born += pd.to_timedelta(2000 * fraud, "D")
    offsets = rng.choice(["+05:30", "-08:00", "+02:00"], rows)
    words = ["late", "new", "card", "café", "gift"]
    claims = {
        "day": np.datetime64("2024-01-01") + np.arange(rows) // 3,
        "amount": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(fraud).round(2)),
        "doors": rng.integers(2, 6, rows),
        "region": regions[2 * rng.integers(3, size=rows) + risky],
        "shop": [f"s{number}" for number in rng.integers(100, size=rows) + 40 * fraud],
        "note": [" ".join(rng.choice(words[: 4 + each], 5)) for each in fraud],
        "filed": filed.strftime("%Y-%m-%dT%H:%M:%S") + offsets,
        "born": born.strftime("%d/%m/%y"),
        "fraud": np.where(fraud, "yes", "no"),
    }
    table = pd.DataFrame(claims)
    table[PREDICTED_ROWS:].to_csv(V2 / "data" / "claims.csv", index=False)

    new = table[:PREDICTED_ROWS].copy()
    new.loc[0, ["region", "shop", "note"]] = ["moon", "s999", "words that nobody wrote"]
    new.loc[1, ["amount", "region", "shop", "note", "filed", "born"]] = None
    # Either side of the century's cut, and times that are another day and year in UTC.
    new.loc[2:3, "born"] = ["03/04/68", "03/04/69"]
    new.loc[4:5, "filed"] = ["2023-01-01T01:15:00+05:30", "2022-12-31T22:45:00-08:00"]
    new.to_csv(V2 / "data" / "new_claims.csv", index=False)


def run(study, out, **options):
    with suppress(KeyboardInterrupt):
        assert run_inline(STUDY_FILES / f"{study}.yaml", out, **options).state == "finished", study
    (out / ".lock").unlink()
    return out


def start(study, out):
    if study == "extended":
        shutil.copytree(SAMPLES / "v1" / "studies" / "text", out)
    if study == "default":
        return run(study, out, engine=InlineEngine(window=16, backwards=True, rounds=7))
    if study == "limit":
        return run(study, out, engine=SlowEngine(window=1), time_limit="1s")
    return run(study, out)


def without_local_paths(directory, to):
    """A study stores its data's whole path, so ours are put under /data."""
    shutil.copytree(directory, to)
    for path in (to / "study.json", to / "study.yaml"):
        path.write_text(path.read_text().replace(str(SAMPLES), "/data"))
    return to


def predicted(folder, study, scratch):
    answer = scratch / "answer.csv"
    command("predict", folder, SAMPLES / NEW_ROWS[study], "--to", answer, "--trust-code")
    table = pd.read_csv(answer, dtype={"prediction": str})[:PREDICTED_ROWS]
    return table.filter(regex="^(prediction$|score_|probability_)").to_dict("list")


def export(directory, method, scratch, *options):
    to = tempfile.mkdtemp(dir=scratch)
    command("export", directory, "--method", method, "--to", to, *options)
    (folder,) = Path(to).iterdir()
    for graph in folder.glob("*.onnx"):
        graph.unlink()
    return folder


def trials(directory):
    table = skewtune.load_results(directory).trials_frame()
    return json.loads(table.to_json(orient="split", index=False, double_precision=12))


def answers(study, directory, scratch):
    results = command("results", directory) | {"directory": None, "tracking_uri": None}
    finished = [m["name"] for m in results["datasets"][0]["methods"] if m["state"] == "finished"]
    known = {"rows": NEW_ROWS[study], "results": results, "trials": trials(directory)}
    known["explain"] = command("explain", directory, "--trust-code")
    known["predictions"] = {
        method: predicted(export(directory, method, scratch), study, scratch) for method in finished
    }
    if study != "extended":  # The first release's rounds kept no out-of-fold scores.
        moved = export(directory, finished[0], scratch, "--objective", "mcc")
        known["predictions_at_best_mcc"] = {finished[0]: predicted(moved, study, scratch)}
    if study in UNFINISHED:
        known["trials_at_the_end"] = trials(run(study, directory))
    return known


def keep(name, content):
    """With a line for each key."""
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
    (V2 / "answers" / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main(scratch):
    for folder in ("data", "studies", "exports", "answers"):
        shutil.rmtree(V2 / folder, ignore_errors=True)
        (V2 / folder).mkdir()
    write_grades(np.random.default_rng(0))
    write_claims(np.random.default_rng(1))

    directories = {}
    for study in NEW_ROWS:
        directory = start(study, scratch / study)
        home = V2 / "studies" if study in STORED else scratch / "unkept"
        directories[study] = without_local_paths(directory, home / study)
        if study in STORED:
            keep(study, answers(study, directory, scratch))

    classes = sorted(set(pd.read_csv(SAMPLES / NEW_ROWS["kinds"])["outcome"]))
    costs = {
        truth: {
            other: 1 + 4 * row + column for column, other in enumerate(classes) if other != truth
        }
        for row, truth in enumerate(classes)
    }
    exports = {}
    for name, (study, method) in EXPORTS.items():
        options = ["--objective", f"cost={json.dumps(costs)}"] if name == "cost_matrix" else []
        folder = export(directories[study], method, scratch, *options)
        if name == "cnn":  # Even the smallest CNN has over 200 kB of weights.
            shutil.make_archive(V2 / "exports" / name, "zip", folder)
        else:
            shutil.copytree(folder, V2 / "exports" / name)
        exports[name] = {"rows": NEW_ROWS[study], "predictions": predicted(folder, study, scratch)}
    keep("exports", exports)


if __name__ == "__main__":
    if source_digest() != RELEASE_DIGEST:
        sys.exit(f"{skewtune.__file__} is not of commit 0b644a2.\n\n{__doc__}")
    with tempfile.TemporaryDirectory() as scratch, chdir(STUDY_FILES):
        main(Path(scratch))
