import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from skewtune.data import read_new_rows
from skewtune.data.schema import Conventions, Schema

GREY = np.random.default_rng(0).integers(0, 60, (8, 6, 9), dtype=np.uint8)
GREY[4:, 2:4, 2:4] = 255
GREY[:, 0, 0] = 0
DEEP = {
    "10 bits": lambda x: (x * (1023 / 255)).round().astype(np.uint16),
    "12 bits": lambda x: (x * (4095 / 255)).round().astype(np.uint16),
    "16 bits": lambda x: x.astype(np.uint16) * 257,
    "big-endian": lambda x: (x.astype(np.uint16) * 257).astype(">u2"),
    "8 bits in 16": lambda x: x.astype(np.uint16),
    "16 bits in 32": lambda x: x.astype(np.int32) * 257,
    "31 bits": lambda x: (x * ((2**31 - 1) / 255)).astype(np.int32),
    "Hounsfield units": lambda x: x.astype(np.int32) * 16 - 1024,
    "a narrow band": lambda x: x.astype(np.uint16) + 29_000,
    "0 to 1": lambda x: x / np.float32(255),
    "0 to 255": lambda x: x.astype(np.float32),
    "-1 to 1": lambda x: x / np.float32(127.5) - 1,
    "z-scores": lambda x: (x - np.float32(40)) / 30,
    "tiny": lambda x: x * np.float32(1e-9),
    "NaN": lambda x: np.where(x == 0, np.nan, x / 255).astype(np.float32),
}


def save(folder, images, suffix="tif", **keys):
    for row, image in enumerate(images):
        path = folder / ("a" if row < len(images) / 2 else "b") / f"{row}.{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path, **keys)
    return folder


@pytest.fixture
def pixels(load):
    return lambda folder, **keys: load(folder, target=None, **keys).features.images


@pytest.mark.parametrize("kind", DEEP)
@pytest.mark.parametrize("is_mixed", [False, True])
def test_deep_images_equal_their_8_bit_copies(kind, is_mixed, pixels, tmp_path):
    images = [x if is_mixed and row % 2 else DEEP[kind](x) for row, x in enumerate(GREY)]
    np.testing.assert_array_equal(pixels(save(tmp_path, images))[:, 0], GREY)


def test_a_hot_pixel_does_not_darken_the_rest(pixels, tmp_path):
    images = DEEP["12 bits"](GREY)
    images[0, 0, 0] = 65535
    np.testing.assert_array_equal(pixels(save(tmp_path, images, "png"))[1:, 0], GREY[1:])


def test_test_images_get_the_range_of_the_training_images(pixels, tmp_path):
    images = DEEP["12 bits"](GREY)
    train, test = save(tmp_path / "train", images), save(tmp_path / "test", images[:4])
    np.testing.assert_array_equal(pixels(train, test_path=test)[8:, 0], GREY[:4])
    save(test, np.full((4, 6, 9), 9000, np.uint16))
    np.testing.assert_array_equal(pixels(tmp_path)[4:, 0], GREY)


def test_12_bit_colour(pixels, tmp_path):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    colour = np.stack([GREY, GREY[:, ::-1], GREY // 2], -1)
    for path, image in zip(sorted(save(tmp_path, colour, "png").glob("*/*")), colour, strict=True):
        rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in DEEP["12 bits"](image))
        header = chunk(b"IHDR", struct.pack(">IIBBBBB", 9, 6, 16, 2, 0, 0, 0))
        content = chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
        path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + content)
    np.testing.assert_array_equal(pixels(tmp_path), colour.transpose(0, 3, 1, 2))


STORED_AS = {
    1: lambda x: x,
    2: np.fliplr,
    3: lambda x: np.rot90(x, 2),
    4: np.flipud,
    5: np.transpose,
    6: np.rot90,
    7: lambda x: np.rot90(x, 2).T,
    8: lambda x: np.rot90(x, -1),
}


@pytest.mark.parametrize(
    ("suffix", "keys"),
    [
        ("jpg", {"quality": 100}),
        ("jpg", {"quality": 100, "format": "MPO", "save_all": True}),
        ("png", {}),
        ("webp", {"lossless": True}),
        ("tif", {}),
        ("tif", {"compression": "tiff_lzw"}),
    ],
)
def test_every_orientation_is_turned_upright(suffix, keys, pixels, tmp_path):
    for orientation, store in STORED_AS.items():
        exif, upright = Image.Exif(), GREY[orientation - 1]
        exif[274] = orientation
        is_deep = suffix in ("png", "tif") and orientation % 2 == 0
        image = Image.fromarray(store(DEEP["16 bits"](upright) if is_deep else upright).copy())
        more = {"append_images": [image]} if "save_all" in keys else {}
        path = tmp_path / "ab"[orientation > 4] / f"{orientation}.{suffix}"
        path.parent.mkdir(exist_ok=True)
        image.save(path, exif=exif, **keys, **more)
    np.testing.assert_allclose(pixels(tmp_path)[:, 0], GREY, atol=2 * (suffix == "jpg"))


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_in_the_alpha_channel_shows(mode, ink, pixels, tmp_path):
    def drawing(alpha):
        if mode != "P":
            return Image.fromarray(np.dstack([np.full_like(alpha, ink), alpha])).convert(mode)
        image = Image.fromarray(alpha).convert("P")
        image.putpalette([ink] * 768)
        image.info["transparency"] = bytes(range(256))
        return image

    folder = save(tmp_path, list(map(drawing, GREY)), "png")
    np.testing.assert_array_equal(pixels(folder)[:, 0], GREY if ink else 255 - GREY)
    assert (pixels(folder, conventions=Conventions(renders_images=False)) == ink).all()


@pytest.mark.parametrize("alpha", [0, 255])
def test_an_unused_alpha_channel_changes_nothing(alpha, pixels, tmp_path):
    images = np.stack([GREY, np.full_like(GREY, alpha)], -1)
    np.testing.assert_array_equal(pixels(save(tmp_path, images, "png"))[:, 0], GREY)


def new(source, schema):
    return read_new_rows(source, schema).features.images[:, 0]


@pytest.mark.parametrize("kind", DEEP)
def test_a_dark_image_alone_is_read_as_in_training(kind, load, tmp_path):
    images = DEEP[kind](GREY)
    stored = load(save(tmp_path, images), target=None).schema.model_dump_json()
    schema = Schema.model_validate_json(stored)
    np.testing.assert_array_equal(new(tmp_path / "a/0.tif", schema), GREY[:1])
    np.testing.assert_array_equal(new(tmp_path / "a", schema), GREY[:4])
    if kind != "NaN":
        np.testing.assert_array_equal(new(images[:1], schema), GREY[:1])


@pytest.mark.parametrize("trained", [GREY, DEEP["12 bits"](GREY), DEEP["0 to 1"](GREY)])
def test_an_image_on_another_scale_goes_by_its_own(trained, load, tmp_path):
    schema = load(save(tmp_path / "old", trained), target=None).schema
    kinds = ("16 bits", "12 bits", "0 to 255", "0 to 1")
    folder = save(tmp_path / "new", [DEEP[kind](GREY[-1]) for kind in kinds])
    np.testing.assert_array_equal(new(folder, schema), GREY[[-1] * 4])


def test_an_earlier_model_reads_as_it_was_trained(load, tmp_path):
    exif, images = Image.Exif(), DEEP["12 bits"](GREY)
    exif[274] = 3
    folder = save(tmp_path, images, "png", exif=exif)
    schema = load(folder, target=None, conventions=Conventions(renders_images=False)).schema
    np.testing.assert_array_equal(new(folder, schema), images >> 8)
