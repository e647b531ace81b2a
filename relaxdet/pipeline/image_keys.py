"""A hash that knows an image again wherever it lies."""

import hashlib

import numpy as np

from relaxdet.data.dataset import ImageRef


def image_key(image: ImageRef) -> int:
    """Of the file's bytes or the array's pixels; 0 for a file that cannot be opened."""
    try:
        content = image.tobytes() if isinstance(image, np.ndarray) else image.read_bytes()
    except OSError:
        return 0
    return int.from_bytes(hashlib.sha256(content).digest()[:8])
