"""Makes tests/samples/v1 with the first release, commit 511c538. All its data is made up.

Never make a sample again to let a test pass: users hold files like these. To add one, check that
commit out into a folder R, and run from this repository's root:

    PYTHONPATH=$R/study:$R/trainables:$R/search_spaces:$R/tests:tests \
        python -m release.make_samples $R

`test_first_sample.py` tells how patients.csv's oldest study and exports were made.
"""

import json
import re
import shutil
import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import pandas as pd

import skewtune
from inline import InlineEngine, run_inline
from release import samples
from release.samples import SAMPLES, STUDY_FILES, command

ROUNDS_BEFORE_INTERRUPTION = 6
PREDICTED_ROWS = 30
CURVES = ("train_loss", "val_loss", "val_objective")
LOCAL = ("directory", "tracking_uri")


def write_data():
    rng = np.random.default_rng(0)
    fraud = rng.permutation(np.repeat([0, 1], [80, 20]))
    claims = {
        "claim": [f"C{row:03}" for row in range(100)],
        "garage": rng.integers(0, 40, 100),
        "amount": np.where(rng.random(100) < 0.1, -999, rng.lognormal(6 + fraud, 0.6).round(2)),
        "doors": rng.integers(2, 6, 100),
        "night": np.where(rng.random(100) < 0.2 + 0.4 * fraud, "yes", "no"),
        "fraud": fraud,
    }
    pd.DataFrame(claims).to_csv(SAMPLES / "claims.csv", index=False)

    vocabularies = {
        "tickets": "Invoice refund café 42 login password e-mail don't crash error Größe x",
        "hindi": "भुगतान रकम वापसी नकद खाता पासवर्ड पहचान बदलना खराब समस्या अटकना मदद",
    }
    for name, vocabulary in vocabularies.items():
        words, queue = vocabulary.split(), rng.permutation(np.repeat([0, 1, 2], [54, 21, 15]))
        odds = 1 + 4 * np.repeat(np.eye(3), 4, axis=1)
        tickets = {
            "message": [" ".join(rng.choice(words, 6, p=odds[q] / odds[q].sum())) for q in queue],
            "queue": np.array(["billing", "account", "bug"])[queue],
        }
        pd.DataFrame(tickets).to_csv(SAMPLES / f"{name}.csv", index=False)

    upright = rng.permutation(np.repeat([0, 1], [45, 15]))
    images = rng.integers(0, 120, (60, 4, 4), dtype=np.uint8)
    images[upright == 0, 1, :] += 120
    images[upright == 1, :, 2] += 120
    np.savez(SAMPLES / "stripes.npz", x=images, y=upright)


def run(study, out, **options):
    """A study stores its data's whole path, so ours are put under /data afterwards."""
    with suppress(KeyboardInterrupt):
        run_inline(STUDY_FILES / f"{study}.yaml", out, **options)
    for path in (out / "study.json", out / "study.yaml"):
        path.write_text(path.read_text().replace(str(SAMPLES.resolve()), "/data"))
    (out / ".lock").unlink()
    return out


def keep(name, content):
    """With each innermost list or object on one line."""
    text = json.dumps(content, indent=1, ensure_ascii=False)
    for innermost in (r"\[\n[^\[\]{}]*\]", r"\{\n[^{}]*\}", r"\[\n(\s*\[[^\[\]]*\],?)+\s*\]"):
        text = re.sub(innermost, lambda match: re.sub(r"\n *", "", match[0]), text)
    (SAMPLES / "known" / f"{name}.json").write_text(text + "\n")


def results(directory):
    return command("results", directory) | dict.fromkeys(LOCAL)


def outcome(directory):
    """Of each trial: the settings that were searched, and its curves to five digits."""
    searches = {}
    for search, trials in samples.recorded_trials(directory).items():
        first = trials[0]["params"]
        fixed = {key for key in first if all(t["params"].get(key) == first[key] for t in trials)}
        searches[search] = [
            {key: value for key, value in trial["params"].items() if key not in fixed}
            | {key: trial[key] for key in ("state", "best_epoch")}
            | {key: [float(f"{x:.5g}") for x in trial["curves"][key]] for key in CURVES}
            for trial in trials
        ]
    return {"results": results(directory), "searches": searches}


def export(name, directory, method, data, scratch):
    command("export", directory, "--method", method, "--to", scratch / name, "--trust-code")
    folder = shutil.copytree(scratch / name / Path(data).stem, SAMPLES / "exports" / name)
    if name == "cnn":
        (folder / "model.onnx").unlink()  # As large as all the other exports together.
    answer = scratch / f"{name}.csv"
    command("predict", folder, SAMPLES / data, "--to", answer, "--trust-code")
    table = pd.read_csv(answer, dtype=str).filter(regex="^(prediction$|score_)")
    table[:PREDICTED_ROWS].to_csv(SAMPLES / "known" / f"{name}.csv", index=False)


def main(scratch):
    for folder in ("studies", "exports", "known"):
        shutil.rmtree(SAMPLES / folder, ignore_errors=True)
        (SAMPLES / folder).mkdir()
    write_data()
    keep("flags", samples.flags())
    for study in samples.CHECKED:
        keep(f"{study}.check", command("check", STUDY_FILES / f"{study}.yaml", "--cores", 1))

    directories = {}
    for study in samples.STORED:
        engine = InlineEngine(rounds=ROUNDS_BEFORE_INTERRUPTION if study == "interrupted" else None)
        directories[study] = run(study, SAMPLES / "studies" / study, engine=engine)
        copy = samples.copy_of(study, scratch)
        keep(f"{study}.results", results(copy))
        if study == "interrupted":
            keep(f"{study}.resumed", outcome(run(study, copy)))
        keep(f"{study}.extended", outcome(run(study, copy, **samples.EXTENSIONS[study])))
    keep("methods", outcome(run("methods", scratch / "methods")))
    keep("first.results", results(shutil.copytree(SAMPLES / "study", scratch / "first")))

    for name, (study, method, data) in samples.EXPORTS.items():
        if study not in directories:
            directories[study] = run(study, scratch / study)
        export(name, directories[study], method, data, scratch / "exports")


if __name__ == "__main__":
    assert Path(skewtune.__file__).is_relative_to(sys.argv[1]), skewtune.__file__
    with tempfile.TemporaryDirectory() as scratch, chdir(STUDY_FILES):
        main(Path(scratch))
