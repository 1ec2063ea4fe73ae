"""Writes scikit-learn's handwritten digits as PNG files, with a long tail of rare classes."""

from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

TRAINING_IMAGES = [120, 110, 105, 60, 40, 25, 15, 10, 8, 6]
TEST_IMAGES = 50

digits = load_digits()
pixels = (digits.images * 255 / 16).astype(np.uint8)
random = np.random.default_rng(0)

for digit, count in enumerate(TRAINING_IMAGES):
    rows = random.permutation(np.flatnonzero(digits.target == digit))
    for split, chosen in (("train", rows[:count]), ("test", rows[-TEST_IMAGES:])):
        folder = Path("digits", split, str(digit))
        folder.mkdir(parents=True, exist_ok=True)
        for row in chosen:
            Image.fromarray(pixels[row]).save(folder / f"{row}.png")

print(f"Wrote {sum(TRAINING_IMAGES)} training and {10 * TEST_IMAGES} test images to digits/.")
