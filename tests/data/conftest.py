"""One small labelled set, and a writer of it for each format."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

WIDTH, HEIGHT = 200, 100
TRUTH = {
    "a.jpg": [("cat", (10, 20, 60, 80)), ("dog", (100, 0, 200, 100))],
    "b.jpg": [("dog", (0, 5, 50, 45))],
    "c.jpg": [],
}
NAMES = ["cat", "dog"]


def save_photo(path, size=(WIDTH, HEIGHT), orientation=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    if orientation:
        exif[274] = orientation
    Image.new("RGB", size, (90, 120, 150)).save(path, exif=exif)
    return path


def save_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def voc_text(name, objects, size=(WIDTH, HEIGHT)):
    body = "".join(
        f"<object><name>{label}</name><bndbox><xmin>{x1 + 1}</xmin><ymin>{y1 + 1}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n"
        for label, (x1, y1, x2, y2) in objects
    )
    stated = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>" if size else ""
    return f"<annotation>\n<filename>{name}</filename>{stated}\n{body}</annotation>\n"


def _voc(folder, truth):
    for name, objects in truth.items():
        save_text((folder / name).with_suffix(".xml"), voc_text(name, objects))


def _pascal(folder, truth):
    for name, objects in truth.items():
        lines = [
            "# Compatible with PASCAL Annotation Version 1.00",
            f'Image filename : "PennFudanPed/PNGImages/{name}"',
            f"Image size (X x Y x C) : {WIDTH} x {HEIGHT} x 3",
            f"Objects with ground truth : {len(objects)} {{ }}",
            "# Top left pixel co-ordinates : (1, 1)",
        ]
        lines += [
            f'Bounding box for object {index} "PAS{label}Walking" (Xmin, Ymin) - (Xmax, Ymax) : '
            f"({x1 + 1}, {y1 + 1}) - ({x2}, {y2})"
            for index, (label, (x1, y1, x2, y2)) in enumerate(objects, 1)
        ]
        save_text((folder / name).with_suffix(".txt"), "\n".join(lines) + "\n")


def _coco(folder, truth):
    images = [{"id": 10 * i, "file_name": n, "width": WIDTH, "height": HEIGHT} for i, n in enumerate(truth)]
    annotations = [
        {"image_id": 10 * i, "category_id": {"cat": 3, "dog": 8}[label], "bbox": [x1, y1, x2 - x1, y2 - y1]}
        for i, objects in enumerate(truth.values())
        for label, (x1, y1, x2, y2) in objects
    ]
    categories = [{"id": 3, "name": "cat"}, {"id": 8, "name": "dog"}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    save_text(folder / "labels.json", json.dumps(document))


def _yolo(folder, truth):
    save_text(folder / "classes.txt", "cat\ndog\n")
    for name, objects in truth.items():
        rows = [
            f"{NAMES.index(label)} {(x1 + x2) / 2 / WIDTH:.6f} {(y1 + y2) / 2 / HEIGHT:.6f} "
            f"{(x2 - x1) / WIDTH:.6f} {(y2 - y1) / HEIGHT:.6f}\n"
            for label, (x1, y1, x2, y2) in objects
        ]
        save_text((folder / name).with_suffix(".txt"), "".join(rows))


def _xml_images(truth, image_tag, box_tag):
    return "".join(
        image_tag(name) + "".join(box_tag(label, *box) for label, box in objects) + "</image>\n"
        for name, objects in truth.items()
    )


def _imglab(folder, truth):
    images = _xml_images(
        truth,
        lambda name: f"<image file='{name}'>",
        lambda label, x1, y1, x2, y2: (
            f"<box top='{y1}' left='{x1}' width='{x2 - x1}' height='{y2 - y1}'><label>{label}</label></box>"
        ),
    )
    save_text(folder / "labels.xml", f"<dataset><images>\n{images}</images></dataset>\n")


def _cvat(folder, truth):
    images = _xml_images(
        truth,
        lambda name: f'<image name="{name}" width="{WIDTH}" height="{HEIGHT}">',
        lambda label, x1, y1, x2, y2: f'<box label="{label}" xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}"/>',
    )
    save_text(folder / "labels.xml", f"<annotations><version>1.1</version>\n{images}</annotations>\n")


def _labelme(folder, truth):
    for name, objects in truth.items():
        shapes = [
            {"label": label, "points": [box[:2], box[2:]], "shape_type": "rectangle"}
            for label, box in objects
        ]
        document = {"shapes": shapes, "imagePath": name, "imageWidth": WIDTH, "imageHeight": HEIGHT}
        save_text((folder / name).with_suffix(".json"), json.dumps(document))


def _label_studio(folder, truth):
    def region(label, x1, y1, x2, y2):
        numbers = np.array([x1, y1, x2 - x1, y2 - y1]) * 100 / ([WIDTH, HEIGHT] * 2)
        value = dict(zip(("x", "y", "width", "height"), numbers, strict=True), rectanglelabels=[label])
        return {"original_width": WIDTH, "original_height": HEIGHT, "value": value}

    tasks = [
        {
            "annotations": [{"result": [region(label, *box) for label, box in objects]}],
            "data": {"image": f"/data/upload/1/0a1b2c3d-{name}"},
        }
        for name, objects in truth.items()
    ]
    save_text(folder / "labels.json", json.dumps(tasks))


def _opencv(folder, truth):
    rows = [
        f"{name} {len(objects)} " + " ".join(f"{a} {b} {c - a} {d - b}" for _, (a, b, c, d) in objects) + "\n"
        for name, objects in truth.items()
        if objects
    ]
    save_text(folder / "info.dat", "".join(rows))
    save_text(folder / "bg.txt", "".join(f"{name}\n" for name, objects in truth.items() if not objects))


def _csv(folder, truth):
    rows = [
        ",".join(map(str, (name, label, *box)))
        for name, objects in truth.items()
        for label, box in objects or [("", [""] * 4)]
    ]
    save_text(folder / "labels.csv", "\n".join(["filename,class,xmin,ymin,xmax,ymax", *rows, ""]))


WRITERS = {
    "VOC XML": _voc,
    "PASCAL 1.00": _pascal,
    "COCO JSON": _coco,
    "YOLO": _yolo,
    "imglab XML": _imglab,
    "CVAT XML": _cvat,
    "LabelMe JSON": _labelme,
    "Label Studio JSON": _label_studio,
    "OpenCV info.dat": _opencv,
    "CSV": _csv,
}


class Kit:
    """What the tests need to lay out labelled photos and to read a data set back."""

    truth = TRUTH
    photo, text, voc = staticmethod(save_photo), staticmethod(save_text), staticmethod(voc_text)

    @staticmethod
    def write(format: str, folder: Path, truth=TRUTH, photos: Path | None = None) -> Path:
        for name in truth:
            save_photo((photos or folder) / name)
        WRITERS[format](folder, truth)
        return folder

    @staticmethod
    def expected(format: str, truth=TRUTH):
        rename: Callable[[str], str] = (lambda _: "object") if format == "OpenCV info.dat" else str
        return {name: [(rename(label), box) for label, box in objects] for name, objects in truth.items()}

    @staticmethod
    def contents(dataset):
        return {
            sample.name: [
                (dataset.classes[class_id], tuple(box))
                for class_id, box in zip(sample.class_ids, sample.boxes.tolist(), strict=True)
            ]
            for sample in dataset.samples
        }


@pytest.fixture(scope="session")
def kit():
    return Kit


@pytest.fixture(params=WRITERS, scope="session")
def format(request):
    return request.param
