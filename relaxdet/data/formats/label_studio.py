"""Label Studio's JSON and JSON-MIN exports: tasks with regions in percent of the image."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

from relaxdet.data.files import read_json
from relaxdet.data.formats.entries import (
    DEFAULT_CLASS,
    Corners,
    Entry,
    Labels,
    Mark,
    around,
    around_turned,
    flag,
    from_size,
    number,
    stated_size,
)
from relaxdet.data.headers import IMAGE_SUFFIXES

_LABEL_KEYS = ("rectanglelabels", "polygonlabels", "ellipselabels", "labels")
_SHAPE_KEYS = {"width", "points", "radiusX"}

Region = dict[str, Any]


def read(path: Path) -> Labels:
    document = read_json(path)
    labels = Labels()
    for task in document if isinstance(document, list) else [document]:
        regions = _full_regions(task) if "data" in task else _short_regions(task)
        if regions is None:
            continue
        entry = Entry(path, _image_name(task.get("data", task)), in_fractions=True)
        for index, region in enumerate(regions, 1):
            entry.stated_size = stated_size(region.get("original_width"), region.get("original_height"))
            with entry.skipping_bad(f"region {index}"):
                names = next((region[key] for key in _LABEL_KEYS if key in region), [DEFAULT_CLASS]) or [""]
                name = names if isinstance(names, str) else str(names[0])
                entry.marks.append(Mark(name, _corners(region, entry.stated_size or (1, 1))))
        labels.entries.append(entry)
    return labels


def _full_regions(task: dict[str, Any]) -> list[Region] | None:
    """The regions of the accepted or else the latest annotation. None if nobody finished the task."""
    annotations = task.get("annotations") or task.get("completions") or []
    finished = [annotation for annotation in annotations if not flag(annotation.get("was_cancelled"))]
    if not finished:
        return None
    chosen = max(
        reversed(finished), key=lambda one: (flag(one.get("ground_truth")), one.get("updated_at") or "")
    )
    regions: dict[Any, Region] = {}
    # A shape and its label can be two results with one id.
    for index, result in enumerate(chosen.get("result") or []):
        value = result.get("value") or {}
        if _SHAPE_KEYS & value.keys():
            key = result.get("id"), str([value.get(name) for name in ("x", "y", "width", "points")])
            regions.setdefault(key if result.get("id") else index, {}).update(result, **value)
    return list(regions.values())


def _short_regions(task: dict[str, Any]) -> list[Region] | None:
    lists = [value for value in task.values() if isinstance(value, list)]
    regions = [one for value in lists for one in value if isinstance(one, dict) and _SHAPE_KEYS & one.keys()]
    return regions if regions or task.get("annotation_id") else None


def _image_name(data: dict[str, Any]) -> str:
    """The file behind a task's URL, such as /data/upload/1/a.jpg or /data/local-files/?d=a.jpg."""
    for value in (data.get("image"), *data.values()):
        name = unquote(str(value).rpartition("?d=")[2].partition("?")[0])
        if Path(name).suffix.lower() in IMAGE_SUFFIXES:
            return name
    return str(data["image"])


def _corners(region: Region, size: tuple[float, float]) -> Corners:
    if "points" in region:
        return tuple(
            value / 100 for value in around([value for point in region["points"] for value in point])
        )
    x, y = number(region["x"]), number(region["y"])
    if "radiusX" in region:
        across, down = number(region["radiusX"]), number(region["radiusY"])
        corners: Corners = (x - across, y - down, x + across, y + down)
    else:
        corners = from_size(x, y, region["width"], region["height"])
    # Turning keeps right angles only in pixels.
    in_pixels = tuple(value * side for value, side in zip(corners, size * 2, strict=True))
    turned = around_turned(in_pixels, number(region.get("rotation") or 0), (x * size[0], y * size[1]))
    return tuple(value / side / 100 for value, side in zip(turned, size * 2, strict=True))
