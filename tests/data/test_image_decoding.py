import numpy as np
import pytest
from PIL import ExifTags, Image

from cnnrepro.data.image_decoding import decode_image
from cnnrepro.errors import StudyError

GREY = np.random.default_rng(0).integers(0, 256, (6, 9), dtype=np.uint8)
RGB = np.dstack([GREY] * 3)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA", "CMYK"])
def test_every_image_mode_decodes_to_same_pixels(tmp_path, mode):
    Image.fromarray(GREY).convert(mode).save(tmp_path / "a.tiff")
    np.testing.assert_array_equal(decode_image(tmp_path / "a.tiff", (6, 9)), RGB, strict=True)


def test_sixteen_bit_pixels_are_scaled(tmp_path):
    Image.fromarray(GREY.astype(np.uint16) * 257).save(tmp_path / "a.png")
    np.testing.assert_array_equal(decode_image(tmp_path / "a.png", (6, 9)), RGB)


def test_exif_orientation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # rotate 90° clockwise for display
    Image.fromarray(np.rot90(RGB)).save(tmp_path / "a.png", exif=exif)
    np.testing.assert_array_equal(decode_image(tmp_path / "a.png", (6, 9)), RGB)


@pytest.mark.parametrize(("mode", "options"), [("RGBA", {}), ("P", {"transparency": 0})])
def test_transparent_pixels_decode_to_white(tmp_path, mode, options):
    Image.new(mode, (5, 5), 0).save(tmp_path / "a.png", **options)
    assert decode_image(tmp_path / "a.png", (2, 3)).tolist() == [[[255] * 3] * 3] * 2


@pytest.mark.parametrize("byte_count", [0, 20, 60])
def test_truncated_image_raises_with_its_path(tmp_path, byte_count):
    path = tmp_path / "a.png"
    Image.fromarray(RGB).save(path)
    path.write_bytes(path.read_bytes()[:byte_count])
    with pytest.raises(StudyError, match=r"Cannot read the image .*a\.png"):
        decode_image(path, (6, 9))


def test_floating_point_pixels_without_a_value_range_are_rejected(tmp_path):
    Image.new("F", (2, 2), 0.5).save(tmp_path / "a.tiff")
    with pytest.raises(StudyError, match="no standard value range"):
        decode_image(tmp_path / "a.tiff", (2, 2))
