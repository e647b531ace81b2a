"""Boxes and their captions drawn on a copy of an image."""

import colorsys
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from relaxdet.data.dataset import Sample
from relaxdet.detections import Detections

Colour = tuple[int, int, int]
_IGNORED: Colour = (170, 170, 170)
_GOLDEN_RATIO = 0.618034
_LONGEST_CAPTION = 48
# Pillow's own font covers little beyond ASCII. It finds these by name where the system has them.
_WIDE_FONTS = ("Arial Unicode.ttf", "msyh.ttc", "NotoSansCJK-Regular.ttc", "DejaVuSans.ttf", "arial.ttf")


def class_colour(class_id: int) -> Colour:
    """Bright BGR, with neighbouring ids far apart in hue."""
    red, green, blue = colorsys.hsv_to_rgb((0.3 + class_id * _GOLDEN_RATIO) % 1, 0.65, 255)
    return round(blue), round(green), round(red)


def draw(image: np.ndarray, detections: Detections) -> np.ndarray:
    """Each detection with its class and score, the best on top."""
    ordered = detections.best()[::-1]
    labels = ordered.labels if ordered.classes else [""] * len(ordered)
    captions = [f"{label} {score:.2f}".strip() for label, score in zip(labels, ordered.scores, strict=True)]
    return draw_boxes(image, ordered.xyxy, captions, [class_colour(int(one)) for one in ordered.class_ids])


def draw_labels(image: np.ndarray, sample: Sample, classes: Sequence[str]) -> np.ndarray:
    """The labels as they were read. Difficult and crowd boxes are grey."""
    captions, colours = [], []
    for class_id, difficult, crowd in zip(sample.class_ids, sample.difficult, sample.crowd, strict=True):
        captions.append(classes[class_id] + (" (crowd)" if crowd else " (difficult)" if difficult else ""))
        colours.append(_IGNORED if difficult or crowd else class_colour(int(class_id)))
    return draw_boxes(image, sample.boxes, captions, colours)


def draw_boxes(
    image: np.ndarray, boxes: np.ndarray, captions: Sequence[str], colours: Sequence[Colour]
) -> np.ndarray:
    canvas = image.copy()
    height, width = canvas.shape[:2]
    scale = (height * width) ** 0.5
    thickness = max(round(scale / 300), 1)
    corners = np.rint(boxes).astype(int).reshape(-1, 4).tolist()
    for (left, top, right, bottom), colour in zip(corners, colours, strict=True):
        cv2.rectangle(canvas, (left, top), (right - 1, bottom - 1), colour, thickness)
    for (left, top, _, _), caption, colour in zip(corners, captions, colours, strict=True):
        if caption:
            ink = _lettering(caption, max(round(scale / 50), 11))[:height, :width, None]
            x, y = np.clip((left, top - len(ink)), 0, (width - ink.shape[1], height - len(ink)))
            canvas[y : y + len(ink), x : x + ink.shape[1]] = (1 - ink) * colour
    return canvas


@lru_cache(maxsize=512)
def _lettering(caption: str, size: int) -> np.ndarray:
    """The coverage of each pixel by the text, from 0 to 1."""
    text = " ".join(caption.split())
    text = text if len(text) <= _LONGEST_CAPTION else f"{text[: _LONGEST_CAPTION - 12]}...{text[-9:]}"
    font = _font(size, text.isascii())
    sheet = Image.new("L", (round(font.getlength(text)) + 4, round(size * 1.3)))
    ImageDraw.Draw(sheet).text((2, sheet.height / 2), text, 255, font, "lm")
    return np.asarray(sheet, np.float32) / 255


@lru_cache(maxsize=16)
def _font(size: int, ascii_only: bool) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in () if ascii_only else _WIDE_FONTS:
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    return ImageFont.load_default(size)
