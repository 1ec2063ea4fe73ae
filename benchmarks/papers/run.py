"""Runs or resumes the papers' studies, and writes each one's rows to the CSV files as it ends."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import figures
from measuring import measure
from skewtune.store.directory import StudyDirectory
from studies import FOLDER, STUDIES

NAME_HELP = "a study (wang_documents), a data set (doc1), or both (wang_documents-doc1)"


def skewtune(*words: str | Path) -> dict[str, Any]:
    command = [sys.executable, "-m", "skewtune", *words, "--json"]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    # 1 may be a method that diverged, which is a result. Measuring refuses any other failure.
    if done.returncode not in (0, 1) or not done.stdout:
        sys.exit(f"Stopped at: skewtune {' '.join(map(str, words))}")
    return json.loads(done.stdout)


def study_file(name: str, keys: dict[str, Any], out: Path) -> Path:
    path = out / f"{name}.json"
    path.write_text(json.dumps(keys))
    return path


def finish(file: Path, cluster: list[str]) -> StudyDirectory:
    directory = file.with_suffix("")
    if cluster:
        study_id = skewtune("submit", file, *cluster, "--wait")["id"]
        skewtune("fetch", study_id, "--out", directory, *cluster)
    else:
        skewtune("run", file, "--out", directory)
    return StudyDirectory(directory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", metavar="NAME", help=NAME_HELP)
    parser.add_argument("--out", type=Path, default=Path("studies/papers"), help="for the studies")
    parser.add_argument("--to", type=Path, default=FOLDER, help="for the CSV files")
    parser.add_argument("--full", action="store_true", help="lift the budget on images and text")
    parser.add_argument("--address", help="of a Ray cluster, which then does the work")
    parser.add_argument("--storage", help="the cluster's shared folder or S3 URI")
    options = parser.parse_args()
    if options.storage and not options.address:
        parser.error("--storage goes with --address")
    given = {"--address": options.address, "--storage": options.storage}
    cluster = [f"{flag}={value}" for flag, value in given.items() if value]

    parts = [(study, part) for study in STUDIES for part in study.parts(options.full)]
    for name in options.only:
        if not any(part.answers_to(name) for _, part in parts):
            words = sorted({word for _, part in parts for word in part.words})
            parser.error(f"no {name}. Choose from: {', '.join(words)}")
    chosen = [
        (study, part)
        for study, part in parts
        if not options.only or any(part.answers_to(name) for name in options.only)
    ]

    for folder in (options.out, options.to):
        folder.mkdir(parents=True, exist_ok=True)
    files = {
        name: study_file(name, keys, options.out)
        for _, part in chosen
        for name, keys in part.runs.items()
    }
    for file in files.values() if cluster else ():
        skewtune("submit", file, *cluster)
    for study, part in chosen:
        directories = [finish(files[name], cluster) for name in part.runs]
        figures.record(measure(study, directories), options.to)
        print(f"{part.name}: recorded", flush=True)


if __name__ == "__main__":
    main()
