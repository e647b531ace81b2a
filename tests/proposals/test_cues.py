import cv2
import numpy as np
import pydantic
import pytest

from relaxdet.boxes import iou, sizes
from relaxdet.proposals.cues import segment_boxes
from relaxdet.proposals.settings import SegmentationSettings


def blotches(height, width):
    noise = np.random.default_rng(0).integers(0, 256, (height // 8 + 1, width // 8 + 1, 3), np.uint8)
    return cv2.resize(noise, (width, height))


def test_plain_objects_come_early_in_the_images_own_pixels():
    image = np.full((600, 900, 3), 110, np.uint8)
    image[100:300, 60:260] = (20, 30, 220)
    image[250:400, 500:800] = (200, 60, 20)
    image[400:550, 500:800] = (200, 160, 20)
    boxes, _, _ = segment_boxes(image, SegmentationSettings())
    assert iou([[60, 100, 260, 300], [500, 250, 800, 550]], boxes[:30]).max(axis=1).min() > 0.85


def test_an_object_in_a_long_strip_is_found():
    image = np.full((40, 6000, 3), 110, np.uint8)
    image[8:32, 3000:3030] = (20, 30, 220)
    assert iou([[3000, 8, 3030, 32]], segment_boxes(image, SegmentationSettings())[0]).max() > 0.6


@pytest.mark.parametrize("shape", [(1, 1), (3, 2), (1, 500), (40, 6000), (6000, 40), (1, 30000), (375, 500)])
def test_any_size_gives_distinct_ordered_boxes_inside_the_image(shape):
    boxes, priority, tags = segment_boxes(blotches(*shape), SegmentationSettings())
    assert (boxes.dtype, priority.dtype, tags.dtype) == (np.float32, np.float32, np.uint32)
    assert len(np.unique(boxes, axis=0)) == len(priority) == len(tags) > 0
    assert boxes.min() >= 0 and (boxes[:, 2:] <= shape[::-1]).all() and (sizes(boxes) >= 1).all()
    assert (np.diff(priority) <= 0).all()
    assert np.bitwise_or.reduce(tags) == 2 ** len(SegmentationSettings().cues) - 1


def test_a_mirrored_read_only_view_gives_the_same_as_its_copy():
    view = blotches(60, 80)[:, ::-1]
    view.flags.writeable = False
    results = (segment_boxes(image, SegmentationSettings()) for image in (view, view.copy()))
    for first, second in zip(*results, strict=True):
        np.testing.assert_array_equal(first, second)


def test_a_tag_selects_exactly_the_boxes_of_that_cue_alone():
    mixes = [("color", "texture", "size", "fill"), ("texture", "size", "fill")]
    settings = SegmentationSettings(
        color_spaces=["rgb", "lab"], k=[50, 100], similarities=mixes, merge_overlap=1
    )
    image = blotches(60, 80)
    boxes, _, tags = segment_boxes(image, settings)
    assert len(settings.cues) == 8
    for bit, cue in enumerate(settings.cues):
        alone = SegmentationSettings(
            color_spaces=[cue.color_space], k=[cue.k], similarities=[cue.mix], merge_overlap=1
        )
        expected = segment_boxes(image, alone)[0]
        assert sorted(boxes[tags >> bit & 1 == 1].tolist()) == sorted(expected.tolist())


@pytest.mark.parametrize(
    "wrong",
    [{"k": []}, {"k": [0]}, {"k": [float("nan")]}, {"similarities": [[]]}, {"k": [50, 100, 200]}, {"kk": 1}],
)
def test_wrong_settings_are_refused(wrong):
    with pytest.raises(pydantic.ValidationError):
        SegmentationSettings(**wrong)
