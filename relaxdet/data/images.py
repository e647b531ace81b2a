"""Any image as 8-bit BGR, upright as a viewer shows it."""

from io import BytesIO
from os import PathLike
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from relaxdet.data import headers
from relaxdet.data.dataset import ImageRef
from relaxdet.data.headers import IMAGE_SUFFIXES, MAX_PIXELS
from relaxdet.errors import RelaxdetError, UsageError

__all__ = ["IMAGE_SUFFIXES", "MAX_PIXELS", "as_bgr", "read_image", "write_image"]

_BITS_PER_SAMPLE_TAG, _PLANAR_TAG = 258, 284


def read_image(ref: ImageRef) -> np.ndarray:
    """(h, w, 3) uint8 BGR. A failure raises RelaxdetError that names the file."""
    if isinstance(ref, np.ndarray):
        return _from_array(ref, "bgr")
    path = Path(ref)
    with headers.naming_failures(path), open(path, "rb") as file:
        header = headers.plain_jpeg_header(file)
        if header is not None:
            pixels_start = file.tell()
            file.seek(0)
            data = file.read()
            # OpenCV fills a file that was cut short with grey, where Pillow reports it.
            if data.rfind(b"\xff\xd9") > pixels_start:
                pixels = _decode(data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
                return _upright(pixels, header.orientation)
        headers.pillow_header(headers.open_with_pillow(file))
        file.seek(0)
        return _read_any(file.read())


def as_bgr(image: str | PathLike[str] | Image.Image | np.ndarray, order: str = "bgr") -> np.ndarray:
    """What `read_image` gives, from a path, a PIL image or an array whose channels lie in `order`."""
    if order not in ("bgr", "rgb"):
        raise UsageError(f"order must be 'bgr' or 'rgb', not {order!r}")
    if isinstance(image, np.ndarray):
        return _from_array(image, order)
    if isinstance(image, Image.Image):
        with headers.naming_failures(Path(getattr(image, "filename", "") or "the PIL image")):
            headers.pillow_header(image)
            return _from_pillow(image)
    if isinstance(image, str | PathLike):
        return read_image(Path(image))
    raise UsageError(f"an image is a path, a PIL image or a numpy array, not {type(image).__name__}")


def write_image(path: Path, image: np.ndarray) -> None:
    """Save BGR pixels in the format of the path's suffix, making its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


def _decode(data: bytes, flags: int) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise ValueError("its data is damaged")
    return pixels


def _read_any(data: bytes) -> np.ndarray:
    image = headers.open_with_pillow(BytesIO(data))
    # Pillow keeps only the top 8 bits of colour, which turns 12-bit data black.
    deep = (image.format == "PNG" and data[24] > 8) or (
        image.format == "TIFF" and np.max(image.getexif().get(_BITS_PER_SAMPLE_TAG, 1)) > 8
    )
    if deep and image.mode in ("RGB", "RGBA"):
        if image.format == "TIFF" and image.getexif().get(_PLANAR_TAG) == 2:  # Both decoders garble these.
            raise ValueError("16-bit colour in separate planes is not supported; save it interleaved")
        pixels = _from_array(_decode(data, cv2.IMREAD_UNCHANGED), "bgr")
        return _upright(pixels, headers.pending_orientation(image))
    return _from_pillow(image)


def _from_pillow(image: Image.Image) -> np.ndarray:
    orientation = headers.pending_orientation(image)
    if not image.mode.startswith(("I", "F")):
        mode = "RGBA" if image.has_transparency_data else "RGB"
        image = image if image.mode == mode else image.convert(mode)
    return _upright(_from_array(np.asarray(image), "rgb"), orientation)


def _from_array(pixels: np.ndarray, order: str) -> np.ndarray:
    if pixels.ndim == 2:
        pixels = pixels[:, :, None]
    if pixels.ndim != 3 or pixels.shape[2] > 4 or pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise UsageError(
            f"an image array holds numbers as (height, width) or (height, width, 1 to 4 channels), "
            f"not {pixels.dtype} {pixels.shape}"
        )
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise RelaxdetError(f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels; shrink it")
    has_alpha = pixels.shape[2] in (2, 4)
    colour = np.ascontiguousarray(_eight_bits(pixels[:, :, :-1] if has_alpha else pixels))
    if colour.shape[2] == 1:
        colour = cv2.cvtColor(colour, cv2.COLOR_GRAY2BGR)
    elif order == "rgb":
        colour = cv2.cvtColor(colour, cv2.COLOR_RGB2BGR)
    # An alpha channel of zeros alone is padding.
    if has_alpha and (alpha := _eight_bits(pixels[:, :, -1])).any():
        ink = cv2.multiply(255 - colour, np.dstack([alpha] * 3), scale=1 / 255)
        colour = 255 - ink
    return colour


def _eight_bits(pixels: np.ndarray) -> np.ndarray:
    """Scaled by the narrowest usual range that holds the data: 0 to 1, or 8, 12 or 16 bits."""
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind in "bf":
        pixels = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
        # Resampling leaves values a little over 1.
        pixels = np.rint(np.minimum(pixels, 1) * 255 if pixels.max() < 1.5 else pixels).astype(np.int64)
    needed = int(max(pixels.max(), 0)).bit_length()
    bits = next((usual for usual in (8, 12, 16) if needed <= usual), needed)
    return (np.maximum(pixels, 0) >> (bits - 8)).astype(np.uint8)


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation >= 5:
        pixels = cv2.transpose(pixels)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return pixels if flip is None else cv2.flip(pixels, flip)
