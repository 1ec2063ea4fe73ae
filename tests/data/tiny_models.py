"""Pretrained models with random weights, small enough to build in a test."""

import json
import shutil

import numpy as np
import torch
import transformers
from PIL import Image

WORDS = ["late", "parcel", "thanks", "again", "blue", "order", "today", "please", "stolen", "card"]
TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
SIZES = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "initializer_range": 0.3,
}
COMMIT = "c0ffee00" * 5


def save(folder, config, processor=None):
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config)
    model.save_pretrained(folder)
    if processor:
        (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return folder


def with_tokenizer(folder, **options):
    vocab = {token: position for position, token in enumerate(TOKENS)}
    transformers.BertTokenizer(vocab=vocab, **options).save_pretrained(folder)
    return folder


def text_model(folder, kind="bert", **settings):
    settings = {"vocab_size": len(TOKENS), "pad_token_id": 0, **SIZES, **settings}
    return with_tokenizer(save(folder, transformers.AutoConfig.for_model(kind, **settings)))


def sentence_model(folder, pooling="cls", dense=False, prompt=None, **settings):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer

    backbone = text_model(folder.with_name(f"{folder.name}-backbone"), **settings)
    modules = [Transformer(str(backbone)), Pooling(16, pooling, include_prompt=pooling != "mean")]
    modules += [Dense(16, 8)] * dense
    prompts = {"prompts": {"topic": prompt}, "default_prompt_name": "topic"} if prompt else {}
    model = SentenceTransformer(modules=modules, device="cpu", **prompts)
    model.save(str(folder), create_model_card=False)
    shutil.rmtree(backbone)
    return folder


def into_cache(model, cache, name, without=()):
    """As Hugging Face's cache holds a model that was fetched file by file."""
    place = cache / f"models--{name.replace('/', '--')}"
    snapshot = place / "snapshots" / COMMIT
    shutil.copytree(model, snapshot, ignore=shutil.ignore_patterns(*without), dirs_exist_ok=True)
    (place / "refs").mkdir(exist_ok=True)
    (place / "refs/main").write_text(COMMIT)
    return snapshot


def photos(folder, count=6):
    """Of several sizes and proportions. Those of class 1 are redder."""
    random = np.random.default_rng(0)
    for row in range(count):
        label = int(row % 3 == 0)
        coarse = random.integers(0, 200, (5, 5, 3)) + np.array([55 * label, 0, 0])
        image = Image.fromarray(coarse.astype(np.uint8)).resize((45 + 9 * (row % 6), 61))
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        image.save(folder / f"{label}/{row:02}.png")
    return sorted(folder.rglob("*.png"))
