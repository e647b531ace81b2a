"""COCO JSON: one file for many images, with its own ids."""

from collections import Counter
from pathlib import Path
from typing import Any

from relaxdet.data.files import read_json
from relaxdet.data.formats.entries import (
    Corners,
    Entry,
    Labels,
    Mark,
    around,
    flag,
    from_size,
    stated_size,
)
from relaxdet.errors import RelaxdetError


def read(path: Path) -> Labels:
    document = read_json(path)
    categories, annotations = document.get("categories") or [], document.get("annotations") or []
    entries: dict[str, Entry] = {}
    for image in document["images"]:
        if _key(image["id"]) in entries:
            raise RelaxdetError(f"{path}: two images have the id {image['id']!r}, so their boxes are mixed")
        size = stated_size(image.get("width"), image.get("height"))
        name = image.get("file_name") or image.get("coco_url") or f"with id {image['id']}"
        entries[_key(image["id"])] = Entry(path, str(name), stated_size=size, image_id=_id(image["id"]))

    names = {_key(category["id"]): str(category["name"]).strip() for category in categories}
    if len({(_key(category["id"]), category["name"]) for category in categories}) > len(names):
        raise RelaxdetError(f"{path}: two categories have the same id, so their boxes are mixed")
    strays: Counter[str] = Counter()
    for index, annotation in enumerate(annotations, 1):
        entry = entries.get(_key(annotation.get("image_id")))
        if entry is None:
            strays[_key(annotation.get("image_id"))] += 1
            continue
        with entry.skipping_bad(f"annotation {annotation.get('id', index)}"):
            category = _key(annotation["category_id"])
            if names and category not in names:
                raise ValueError(f"category {category} is not declared")
            area = annotation.get("area")
            entry.marks.append(
                Mark(
                    names.get(category, category),
                    _corners(annotation),
                    flag(annotation.get("ignore")) or flag(annotation.get("difficult")),
                    flag(annotation.get("iscrowd")),
                    area if isinstance(area, int | float) else None,
                )
            )

    used = {_key(annotation.get("category_id")) for annotation in annotations}
    labels = Labels(list(entries.values()))
    for category in categories:
        # Roboflow declares the group of its classes as one more category.
        if _key(category["id"]) in used or not any(
            other is not category and other.get("supercategory") == category["name"] for other in categories
        ):
            labels.classes.setdefault(names[_key(category["id"])], _id(category["id"]))
    if not categories:
        labels.classes = {key: int(key) if key.isdecimal() else key for key in sorted(used)}
    if strays:
        labels.remarks.append(
            f"{path}: boxes skipped because no image has their image_id: {strays.total()}, "
            f"such as {next(iter(strays))}"
        )
    return labels


def _id(value: Any) -> int | str:
    return int(value) if isinstance(value, int | float) and value == int(value) else str(value)


def _key(value: Any) -> str:
    """7, 7.0 and "7" are one id."""
    return str(_id(value))


def _corners(annotation: dict[str, Any]) -> Corners:
    box, outline = annotation.get("bbox"), annotation.get("segmentation")
    if not box and outline and isinstance(outline, list):
        return around([value for polygon in outline for value in polygon])
    if not box:
        raise KeyError("bbox")
    if not isinstance(box, list) or len(box) != 4:
        raise ValueError(f"its bbox {box!r} is not [x, y, width, height]")
    return from_size(*box)
