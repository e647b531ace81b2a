"""What an image file says about itself before any pixel is decoded."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from PIL import Image, UnidentifiedImageError

from relaxdet.errors import RelaxdetError

MAX_PIXELS = 120_000_000
HEIC_SUFFIXES = frozenset({".heic", ".heif"})
IMAGE_SUFFIXES = HEIC_SUFFIXES | {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp"),
    *(".pgm", ".ppm", ".pnm", ".avif"),
}

_PILLOW_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "PPM", "GIF", "AVIF", "HEIF")
_ORIENTATION_TAG = 274
_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}

# Pillow warns below MAX_PIXELS, which is checked here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Header(NamedTuple):
    stored_size: tuple[int, int]
    orientation: int = 1
    """The EXIF code, 1 to 8, that turns the stored pixels upright."""

    @property
    def size(self) -> tuple[int, int]:
        """Width and height as a viewer shows the image."""
        return self.stored_size[::-1] if self.orientation >= 5 else self.stored_size


def read_header(path: Path) -> Header:
    with naming_failures(path), open(path, "rb") as file:
        return plain_jpeg_header(file) or pillow_header(open_with_pillow(file))


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises into an error that names the file."""
    try:
        yield
    except UnidentifiedImageError:
        if path.suffix.lower() in HEIC_SUFFIXES and "HEIF" not in _available_formats():
            raise RelaxdetError(f"{path}: HEIC needs an extra: pip install 'relaxdet[heic]'") from None
        raise RelaxdetError(f"{path}: not an image of a supported kind, or damaged") from None
    except Image.DecompressionBombError:
        raise RelaxdetError(
            f"{path}: over the limit of {MAX_PIXELS // 10**6} megapixels; shrink it"
        ) from None
    except Exception as error:  # Decoders raise many kinds for a damaged file.
        cause = getattr(error, "strerror", None) or error
        raise RelaxdetError(f"{path}: cannot read the image ({cause})") from None


def plain_jpeg_header(file: BinaryIO) -> Header | None:
    """The header of an 8-bit grey or colour JPEG, else None. Ten times as fast as opening it with Pillow."""
    if file.read(2) != b"\xff\xd8":
        return None
    exif = b""
    while len(head := file.read(4)) == 4 and head[0] == 0xFF:
        length = max(int.from_bytes(head[2:]) - 2, 0)
        if head[1] in _JPEG_FRAME_MARKERS:
            bits, height, width, channels = struct.unpack(">BHHB", file.read(6))
            plain = bits == 8 and channels in (1, 3)
            return _within_limit((width, height), _orientation(exif)) if plain else None
        if head[1] == 0xE1 and not exif:
            segment = file.read(length)
            exif = segment if segment.startswith(b"Exif") else b""
        else:
            file.seek(length, 1)
    return None


def open_with_pillow(file: BinaryIO) -> Image.Image:
    return Image.open(file, formats=_available_formats())


def pillow_header(image: Image.Image) -> Header:
    """The header of an image that is open and not yet loaded."""
    if image.format == "TIFF":
        tags = image.getexif()
        return _within_limit((tags[256], tags[257]), tags.get(_ORIENTATION_TAG, 1))
    return _within_limit(image.size, pending_orientation(image))


def pending_orientation(image: Image.Image) -> int:
    """The turn that Pillow leaves to its caller. It turns TIFF and HEIC itself."""
    return 1 if image.format in ("TIFF", "HEIF") else _orientation(image.info.get("exif", b""))


def _orientation(exif: bytes) -> int:
    if not exif:
        return 1
    tags = Image.Exif()
    try:
        tags.load(exif)
        return code if (code := tags.get(_ORIENTATION_TAG, 1)) in range(1, 9) else 1
    except (SyntaxError, ValueError, struct.error):  # Viewers ignore damaged EXIF too.
        return 1


def _within_limit(size: tuple[int, int], orientation: int) -> Header:
    if size[0] * size[1] > MAX_PIXELS:
        raise Image.DecompressionBombError
    return Header(size, orientation if orientation in range(1, 9) else 1)


@cache
def _available_formats() -> tuple[str, ...]:
    Image.init()
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        pass
    else:
        register_heif_opener()
    return tuple(name for name in _PILLOW_FORMATS if name in Image.OPEN)
