import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from relaxdet.data.headers import read_header
from relaxdet.data.images import as_bgr, read_image, write_image
from relaxdet.errors import RelaxdetError, UsageError

BGR = cv2.resize(np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8), (64, 48))
PHOTO = Image.fromarray(BGR[:, :, ::-1])


def assert_close(found, expected, tolerance=0):
    assert (found.shape, found.dtype, found.flags.c_contiguous) == (expected.shape, np.uint8, True)
    assert np.abs(found.astype(int) - expected).mean() <= tolerance


@pytest.mark.parametrize(
    ("suffix", "mode", "tolerance"),
    [
        *[(suffix, "RGB", 0) for suffix in ("png", "tif", "bmp", "ppm")],
        *[("JPG", "RGB", 5), ("webp", "RGB", 5), ("jpg", "CMYK", 5), ("tif", "CMYK", 0), ("jpg", "L", 2)],
        *[("png", mode, 0) for mode in ("L", "LA", "RGBA", "P", "1")],
    ],
)
def test_kinds_of_file(tmp_path, suffix, mode, tolerance):
    image = PHOTO.convert(mode)
    image.save(path := tmp_path / f"фото é.{suffix}")
    assert_close(read_image(path), np.asarray(image.convert("RGB"))[:, :, ::-1], tolerance)
    assert read_header(path).size == (64, 48)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("factor", [16, 257])
@pytest.mark.parametrize("channels", [[0], [0, 1, 2]])
def test_12_and_16_bits(tmp_path, suffix, factor, channels):
    write_image(path := tmp_path / f"a.{suffix}", BGR[:, :, channels].astype(np.uint16) * factor)
    assert_close(read_image(path), np.broadcast_to(BGR[:, :, channels], BGR.shape))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(tmp_path, suffix, orientation):
    if suffix == "heic":
        pytest.importorskip("pillow_heif").register_heif_opener()
    image = PHOTO.copy()
    image.getexif()[274] = orientation
    expected = np.asarray(ImageOps.exif_transpose(image))[:, :, ::-1]
    image.save(path := tmp_path / f"a.{suffix}", exif=image.getexif().tobytes())
    assert_close(read_image(path), expected, 6)
    assert read_header(path).size == expected.shape[1::-1]
    with Image.open(path) as opened:
        assert_close(as_bgr(opened), expected, 6)


@pytest.mark.parametrize("size", [(2, 3), (6000, 40)])
def test_odd_sizes(tmp_path, size):
    Image.new("RGB", size).save(tmp_path / "a.jpg", progressive=True)
    assert read_image(tmp_path / "a.jpg").shape == (size[1], size[0], 3)


def test_transparency_lies_on_white():
    pixels = np.array([[[10, 20, 30, 255], [10, 20, 30, 0]]], np.uint8)
    assert as_bgr(pixels, "rgb").tolist() == [[[30, 20, 10], [255, 255, 255]]]


def test_arrays_and_pil_images():
    for image, order in [
        (PHOTO, "bgr"),
        (BGR[:, :, ::-1], "rgb"),
        (BGR / 255, "bgr"),
        (BGR.astype(int), "bgr"),
    ]:
        assert_close(as_bgr(image, order), BGR)
    for wrong in (np.zeros((3, 48, 64)), np.zeros((0, 0, 3)), None):
        with pytest.raises(UsageError):
            as_bgr(wrong)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "bmp", "tif"])
@pytest.mark.parametrize("share", [0, 0.02, 0.8])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_file_cut_short_is_named(tmp_path, suffix, share):
    PHOTO.save(path := tmp_path / f"cut.{suffix}")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(RelaxdetError, match=f"cut.{suffix}"):
        read_image(path)


@pytest.mark.parametrize("side", [11_000, 60_000])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_the_pixel_limit_is_read_from_the_header(tmp_path, side):
    jpeg, png = (bytearray(cv2.imencode(suffix, BGR)[1]) for suffix in (".jpg", ".png"))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, side, side)
    struct.pack_into(">II", png, 16, side, side)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    for content in (jpeg, png):
        (tmp_path / "huge").write_bytes(content)
        with pytest.raises(RelaxdetError, match="120 megapixels"):
            read_image(tmp_path / "huge")


def test_deep_planar_tiff_is_refused_not_garbled(tmp_path):
    planes = BGR.transpose(2, 0, 1).astype(np.uint16) * 257
    pytest.importorskip("tifffile").imwrite(
        tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate"
    )
    with pytest.raises(RelaxdetError, match="separate planes"):
        read_image(tmp_path / "a.tif")
