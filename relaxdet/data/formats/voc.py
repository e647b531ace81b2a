"""PASCAL VOC XML: one file an image, with boxes as 1-based pixel indices."""

from pathlib import Path
from xml.etree.ElementTree import Element

from relaxdet.data.files import read_xml
from relaxdet.data.formats.entries import (
    MODEL_LABELLED,
    Corners,
    Entry,
    Labels,
    Mark,
    around,
    flag,
    from_pixel_indices,
    stated_size,
)
from relaxdet.errors import RelaxdetError

EDGES = ("xmin", "ymin", "xmax", "ymax")


def read(path: Path) -> Labels:
    root = read_xml(path)
    if root.tag != "annotation":
        raise RelaxdetError(f"{path}: not VOC XML, whose root is <annotation>")
    size = {side.tag: side.text for element in root.findall("size") for side in element}
    entry = Entry(path, (root.findtext("filename") or root.findtext("path") or "").strip())
    entry.stated_size = stated_size(size.get("width"), size.get("height"))
    entry.by_model = root.findtext("source/annotation") == MODEL_LABELLED
    for index, element in enumerate(root.iter("object"), 1):
        if flag(element.findtext("deleted")):
            continue
        with entry.skipping_bad(f"object {index}"):
            difficult = flag(element.findtext("difficult"))
            entry.marks.append(Mark(element.findtext("name", ""), _corners(element), difficult))
    return Labels([entry])


def _corners(element: Element) -> Corners:
    # Only direct children count: a <part> has a name and a box of its own.
    box, polygon = element.find("bndbox"), element.find("polygon")
    if box is not None:
        values = {edge.tag: edge.text for edge in box}
        return from_pixel_indices([values[edge] for edge in EDGES], origin=1)
    if polygon is None:
        raise KeyError("bndbox")
    points = [value.text for value in polygon.iter() if value.tag.rstrip("0123456789") in ("x", "y")]
    return from_pixel_indices(around(points), origin=1)
