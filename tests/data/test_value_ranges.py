"""Image directories whose samples have more than 8 bits."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from cnnrepro.data import image_directory
from cnnrepro.data.description import describe_dataset
from cnnrepro.data.loading import load
from cnnrepro.errors import StudyError

LEVELS = np.random.default_rng(0).integers(0, 256, (4, 4, 6, 3))
LEVELS[0, 0, :2] = [[0] * 3, [255] * 3]
LEVELS[1] //= 8  # a dark image, which scaling per image would brighten
GREY = LEVELS[..., 0]
FILE_NAMES = ["a/0", "a/1", "b/0", "b/1"]  # the training and the test image of each class


def save_with_pillow(path, samples):
    Image.fromarray(samples).save(path)


def save_sixteen_bit_png(path, samples):
    """Write `samples` (H, W, C) as PNG. Pillow cannot write 16-bit colour."""
    height, width, channel_count = samples.shape
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", width, height, 16, {2: 4, 3: 2, 4: 6}[channel_count], 0, 0, 0),
        b"IDAT": zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)),
        b"IEND": b"",
    }
    content = b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks.items()
    )
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + content)


def save_sixteen_bit_tiff(path, samples, byte_order="<", is_compressed=False, planar_configuration=1):
    """Write `samples` (H, W, 3) as a TIFF with one strip."""
    strip = samples.astype(f"{byte_order}u2").tobytes()
    strip = zlib.compress(strip) if is_compressed else strip
    tags = {256: samples.shape[1], 257: samples.shape[0], 258: 16, 259: 8 if is_compressed else 1, 262: 2, 273: 256}
    tags |= {277: 3, 278: samples.shape[0], 279: len(strip), 284: planar_configuration}
    header = (b"II" if byte_order == "<" else b"MM") + struct.pack(f"{byte_order}HIH", 42, 8, len(tags))
    header += b"".join(struct.pack(f"{byte_order}HHIHxx", tag, 3, 1, value) for tag, value in tags.items())
    path.write_bytes(header.ljust(256, b"\0") + strip)


def write_dataset(root, images, suffix="tif", save=save_with_pillow):
    """Save the four `images`, and return the dataset's name."""
    for file_name, samples in zip(FILE_NAMES, images, strict=True):
        (root / file_name).parent.mkdir(exist_ok=True)
        save(root / f"{file_name}.{suffix}", samples)
    return f"folder:{root}@4x6"


def load_pixels(name):
    """Return the pixels of the dataset `name`, in the order of `FILE_NAMES`."""
    dataset = load(name)
    return np.stack([dataset.train.pixels, dataset.test.pixels], axis=1).reshape(LEVELS.shape)


@pytest.mark.parametrize(
    ("samples", "suffix"),
    [
        *(((GREY << shift).astype(np.uint16), "png") for shift in (0, 2, 4, 6, 8)),
        *(((GREY << 4).astype(np.uint16), suffix) for suffix in ("tif", "pgm", "jp2")),
        ((GREY << 4).astype(">u2"), "tif"),
        ((30_000 + GREY * 4).astype(np.uint16), "png"),
        ((GREY * 12 - 1024).astype(np.int32), "tif"),
        ((GREY << 20).astype(np.int32), "tif"),
        (GREY.astype(np.float32), "tif"),
        ((GREY / 255).astype(np.float32), "tif"),
        ((GREY / 25_500).astype(np.float32), "tif"),
        ((GREY / 127.5 - 1).astype(np.float32), "tif"),
    ],
)
def test_grey_samples_share_one_scale(tmp_path, samples, suffix):
    np.testing.assert_array_equal(load_pixels(write_dataset(tmp_path, samples, suffix)), np.stack([GREY] * 3, axis=-1))


@pytest.mark.parametrize("shift", [0, 4, 8])
@pytest.mark.parametrize(
    ("suffix", "save"),
    [
        ("png", save_sixteen_bit_png),
        ("tif", save_sixteen_bit_tiff),
        ("tif", lambda path, samples: save_sixteen_bit_tiff(path, samples, ">")),
        ("tif", lambda path, samples: save_sixteen_bit_tiff(path, samples, is_compressed=True)),
    ],
)
def test_sixteen_bit_colour_keeps_its_low_bits(tmp_path, suffix, save, shift):
    np.testing.assert_array_equal(load_pixels(write_dataset(tmp_path, LEVELS << shift, suffix, save)), LEVELS)


@pytest.mark.parametrize("channel_count", [1, 3])
def test_sixteen_bit_alpha_is_composited_over_white(tmp_path, channel_count):
    colour, is_opaque = LEVELS[..., :channel_count], LEVELS[..., :1] != LEVELS[2, 1, 1, 0]
    name = write_dataset(tmp_path, np.concat([colour << 4, is_opaque * 65535], axis=-1), "png", save_sixteen_bit_png)
    np.testing.assert_array_equal(load_pixels(name), np.broadcast_to(np.where(is_opaque, colour, 255), LEVELS.shape))


def test_each_sample_type_has_its_own_range(tmp_path):
    images = [(GREY[0] << 4).astype(np.uint16), GREY[1].astype(np.uint8), *(GREY[2:] / 255).astype(np.float32)]
    name = write_dataset(tmp_path, images)
    np.testing.assert_array_equal(load_pixels(name)[..., 0], GREY)
    assert "uint16 samples scaled from the range 0 to 4096; float32" in describe_dataset(name)


@pytest.mark.parametrize(("dtype", "shift", "is_changed"), [("u2", 8, False), ("f4", 0, False), ("u2", 4, True)])
def test_fingerprint_changes_only_with_a_range_that_is_not_the_default(tmp_path, monkeypatch, dtype, shift, is_changed):
    name = write_dataset(tmp_path, (GREY << shift).astype(dtype))
    fingerprint = image_directory.scan_directory(name).fingerprint
    monkeypatch.setattr(image_directory, "select_value_ranges", lambda _: {})
    assert (image_directory.scan_directory(name).fingerprint != fingerprint) == is_changed


@pytest.mark.parametrize(
    ("value", "cause"),
    [(np.nan, r"1\.tif \(it contains NaN"), (-9999, r"3 images would keep .*1\.tif ranges from -9999")],
)
def test_outlying_sample_is_rejected_with_its_file(tmp_path, value, cause):
    samples = (GREY / 255).astype(np.float32)
    samples[3, 0, 0] = value
    with pytest.raises(StudyError, match=cause):
        load(write_dataset(tmp_path, samples))


def test_sixteen_bit_colour_in_separate_planes_is_rejected(tmp_path):
    name = write_dataset(
        tmp_path, LEVELS, save=lambda *arguments: save_sixteen_bit_tiff(*arguments, planar_configuration=2)
    )
    with pytest.raises(StudyError, match="separate TIFF planes"):
        load(name)
