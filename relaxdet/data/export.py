"""Detections as YOLO or VOC labels that a labelling tool opens."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from relaxdet.boxes import clip
from relaxdet.data.formats.entries import MODEL_LABELLED, MODEL_LABELLED_NOTE
from relaxdet.data.formats.voc import EDGES
from relaxdet.detections import Detections
from relaxdet.errors import RelaxdetError, UsageError

LABEL_FORMATS = {"yolo": ".txt", "voc": ".xml"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class LabelWriter:
    """Writes one label file an image into a folder, and never changes a file that exists.

    Labels that a model wrote may have been corrected since, so they are kept like any others.
    """

    def __init__(self, folder: Path, format: str, classes: Sequence[str]) -> None:
        if format not in LABEL_FORMATS:
            raise UsageError(f"labels are written as {' or '.join(LABEL_FORMATS)}, not {format!r}")
        self.folder, self.format, self.classes = Path(folder), format, tuple(classes)
        self._written: set[Path] = set()
        if format == "yolo":
            self._write_class_names()

    def path_for(self, name: str, frame: int | None = None) -> Path:
        """Where the labels of the image with this `file_name` go. It is always inside the folder."""
        image = inside(self.folder, name)
        stem = image.stem if frame is None else f"{image.stem}_{frame:06}"
        path = image.with_name(stem + LABEL_FORMATS[self.format])
        # a.jpg and a.png would share one file.
        return image.with_name(image.name + path.suffix) if path in self._written else path

    def write(
        self, name: str, size: tuple[int, int], detections: Detections, frame: int | None = None
    ) -> Path:
        """`size` is the upright image's width and height. An image with no detections gets an empty label."""
        path = self.path_for(name, frame)
        if self.format == "voc":
            image_name = PurePosixPath(name).name if frame is None else f"{path.stem}.jpg"
            content = voc_xml(image_name, size, detections.xyxy, detections.labels, detections.scores)
        else:
            content = yolo_rows(
                size, detections.xyxy, [self.classes.index(n) for n in detections.labels]
            ).encode()
        self._create(path, content)
        return path

    def _write_class_names(self) -> None:
        path, content = self.folder / "classes.txt", "".join(f"{name}\n" for name in self.classes).encode()
        if not path.is_file():
            self._create(path, content)
        elif path.read_bytes().split() != content.split():
            raise RelaxdetError(f"{path} lists other classes than the model's; write to another folder")
        self._written.add(path)
        if not (note := self.folder / MODEL_LABELLED_NOTE).exists():
            self._create(
                note, f"Labels in this folder were {MODEL_LABELLED}. Check them before use.\n".encode()
            )

    def _create(self, path: Path, content: bytes) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not (path.is_file() and path.read_bytes() == content):
                with open(path, "xb") as file:
                    file.write(content)
        except FileExistsError as error:
            raise RelaxdetError(f"{error.filename} exists and was kept; write to another folder") from None
        except OSError as error:
            raise RelaxdetError(f"{path}: cannot be written ({error.strerror})") from None
        self._written.add(path)


def inside(folder: Path, name: str) -> Path:
    """The path of a user's file name below `folder`, whatever drive, root or `..` the name holds."""
    return folder.joinpath(*(part for part in re.split(r"[/\\:]", name) if part.strip(".")))


def yolo_rows(size: tuple[int, int], boxes: np.ndarray, class_ids: Sequence[int]) -> str:
    fractions = clip(boxes, *size).astype(np.float64) / (size * 2)
    return "".join(
        f"{class_id} {(x1 + x2) / 2:.8f} {(y1 + y2) / 2:.8f} {x2 - x1:.8f} {y2 - y1:.8f}\n"
        for class_id, (x1, y1, x2, y2) in zip(class_ids, fractions, strict=True)
    )


def voc_xml(
    name: str,
    size: tuple[int, int],
    boxes: np.ndarray,
    labels: Sequence[str],
    scores: np.ndarray | None = None,
) -> bytes:
    """Boxes are rounded to whole pixels, as tools expect. With `scores` the file is marked model-labelled."""
    root = Element("annotation")
    _add(root, filename=name)
    if scores is not None:
        _add(SubElement(root, "source"), annotation=MODEL_LABELLED)
    _add(SubElement(root, "size"), width=size[0], height=size[1], depth=3)
    for index, (left, top, right, bottom) in enumerate(np.rint(clip(boxes, *size)).astype(int)):
        element = SubElement(root, "object")
        _add(element, name=labels[index], pose="Unspecified", truncated=0, difficult=0)
        if scores is not None:
            _add(element, score=f"{scores[index]:.4f}")
        _add(
            SubElement(element, "bndbox"), **dict(zip(EDGES, (left + 1, top + 1, right, bottom), strict=True))
        )
    indent(root)
    return tostring(root, encoding="utf-8") + b"\n"


def _add(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = _NOT_XML.sub("\ufffd", str(value))
