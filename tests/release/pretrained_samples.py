"""Makes `samples/v2/pretrained`. Run it with the second release's code and tests on the path.

The cached copy `tiny/sentences` lacks its pooling, as it does after `AutoModel` has fetched it.
"""

import json
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import transformers
from huggingface_hub import constants

import skewtune
from inline import run_inline
from release.samples import command

sys.path.append(str(Path(__file__).parents[1] / "data"))
import tiny_models

SAMPLE = Path(__file__).resolve().parents[1] / "samples/v2/pretrained"
STUDY = {
    "name": "embedded",
    "datasets": [
        {"name": "notes", "path": "notes.csv", "target": "y", "encoder": "tiny/sentences"},
        {"name": "pooled", "path": "notes.csv", "target": "y", "encoder": "tiny/pooled"},
        {"name": "photos", "path": "photos", "encoder": "tiny/images"},
    ],
    "methods": ["cost_sensitive"],
    "trials": 1,
    "params": {"epochs": 3, "hidden": [4], "loss": "cross_entropy"},
    "evaluation": {"test": "holdout", "inner_folds": 2},
}


def make(scratch):
    tiny_models.sentence_model(
        SAMPLE / "sentences", dense=True, prompt="order ", max_position_embeddings=32
    )
    pooling = {"word_embedding_dimension": 16, "pooling_mode_cls_token": True}
    (SAMPLE / "sentences/1_Pooling/config.json").write_text(json.dumps(pooling))
    config = transformers.ViTConfig(image_size=16, patch_size=4, **tiny_models.SIZES)
    processor = {"image_processor_type": "BitImageProcessor", "size": 20, "crop_size": 16}
    tiny_models.save(SAMPLE / "images", config, processor)
    constants.HF_HUB_CACHE = str(scratch)
    tiny_models.into_cache(SAMPLE / "images", scratch, "tiny/images")
    tiny_models.into_cache(SAMPLE / "sentences", scratch, "tiny/sentences", ["1_Pooling"])
    tiny_models.into_cache(SAMPLE / "sentences", scratch, "tiny/pooled")
    words = tiny_models.WORDS
    notes = [" ".join(words[(row * step) % 10] for step in range(row % 7, 12)) for row in range(60)]
    labels = [int(row % 3 == 0) for row in range(60)]
    pd.DataFrame({"note": notes, "y": labels}).to_csv(SAMPLE / "notes.csv", index=False)
    shutil.copy(SAMPLE / "notes.csv", scratch)
    tiny_models.photos(scratch / "photos", 30)
    run_inline(STUDY, SAMPLE / "study")
    command("export", SAMPLE / "study", "--to", SAMPLE / "exports")
    known = {"study": STUDY}
    for name, rows in (("notes", "notes.csv"), ("pooled", "notes.csv"), ("photos", "photos")):
        known[name] = skewtune.load_model(SAMPLE / "exports" / name).scores(rows)[:8].tolist()
    for path in [*SAMPLE.rglob("*.onnx"), *SAMPLE.rglob(".lock"), *SAMPLE.rglob("*.md")]:
        path.unlink()
    for path in [*SAMPLE.rglob("*.json"), *SAMPLE.rglob("*.yaml")]:
        if str(scratch) in (text := path.read_text()):
            path.write_text(text.replace(str(scratch), "/data"))
    (SAMPLE / "known.json").write_text(json.dumps(known))


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        make(Path(folder))
