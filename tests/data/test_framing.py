import numpy as np
import pytest
from PIL import Image

from relaxdet.data.dataset import DOUBTFUL, SKIPPED_IMAGE
from relaxdet.data.formats.entries import Entry, Mark
from relaxdet.data.framing import shown_boxes
from relaxdet.data.headers import read_header
from relaxdet.data.images import read_image
from relaxdet.data.loading import load_dataset

WIDE, TALL = (200, 100), (100, 200)
EITHER, ONLY_WIDE, ONLY_TALL = (10, 20, 60, 90), (110, 20, 160, 90), (10, 120, 60, 190)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_turn_with_their_pixels(tmp_path, orientation):
    pixels = np.zeros((100, 200), np.uint8)
    pixels[20:90, 10:60] = 255
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(pixels).save(path := tmp_path / "a.png", exif=exif)
    rows, columns = np.nonzero(read_image(path)[:, :, 0])
    boxes = shown_boxes(Entry(path, "", [Mark("cat", EITHER)]), read_header(path), "stored")
    assert boxes.tolist() == [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]


@pytest.mark.parametrize(
    ("orientation", "stated", "box", "expected", "flaw"),
    [
        (6, TALL, EITHER, EITHER, None),
        (6, WIDE, ONLY_WIDE, (10, 110, 80, 160), None),
        (6, TALL, ONLY_WIDE, (10, 110, 80, 160), None),
        (6, WIDE, ONLY_TALL, ONLY_TALL, None),
        (6, WIDE, EITHER, (10, 10, 80, 60), DOUBTFUL),
        (6, None, EITHER, EITHER, DOUBTFUL),
        (3, WIDE, EITHER, EITHER, DOUBTFUL),
        (1, TALL, ONLY_WIDE, ONLY_WIDE, None),
        (1, TALL, ONLY_TALL, None, SKIPPED_IMAGE),
        (1, (640, 480), EITHER, EITHER, DOUBTFUL),
        (1, (400, 200), (220, 40, 320, 180), ONLY_WIDE, DOUBTFUL),
    ],
)
def test_which_picture_the_boxes_were_drawn_on(kit, tmp_path, orientation, stated, box, expected, flaw):
    kit.write("VOC XML", tmp_path, {"other.jpg": []})
    kit.photo(tmp_path / "a.jpg", WIDE, orientation)
    kit.text(tmp_path / "a.xml", kit.voc("a.jpg", [("cat", box)], stated))
    dataset = load_dataset(tmp_path)
    assert kit.contents(dataset).get("a.jpg") == (expected and [("cat", expected)])
    assert [found.kind for found in dataset.flaws] == ([flaw] if flaw else [])


def test_clear_files_decide_the_others(kit, tmp_path):
    for name, box in {"a": EITHER, "b": ONLY_TALL}.items():
        kit.photo(tmp_path / f"{name}.jpg", WIDE, 6)
        kit.text(tmp_path / f"{name}.xml", kit.voc(f"{name}.jpg", [("cat", box)], WIDE))
    assert kit.contents(load_dataset(tmp_path))["a.jpg"] == [("cat", EITHER)]
