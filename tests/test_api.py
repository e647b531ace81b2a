from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import relaxdet
from relaxdet.data.images import read_image
from relaxdet.data.loading import load_dataset


def arrays(scenes, split):
    dataset = load_dataset(scenes, split=split)
    images = [read_image(sample.image)[:, :, ::-1] for sample in dataset.samples]
    labels = [[dataset.classes[class_id] for class_id in sample.class_ids] for sample in dataset.samples]
    return images, {"boxes": [sample.boxes for sample in dataset.samples], "labels": labels, "order": "rgb"}


def test_every_form_of_an_image_gives_the_same_in_silence_from_any_thread(scenes, tiny_model, capfd):
    model, path = relaxdet.load(tiny_model), scenes / "JPEGImages/scene-0001.jpg"
    pixels = read_image(path)
    rgb = pixels[:, :, ::-1]
    forms = [(path, "bgr"), (str(path), "bgr"), (pixels, "bgr"), (rgb, "rgb"), (Image.fromarray(rgb), "bgr")]
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(lambda form: model.detect(form[0], order=form[1]), forms * 2)
    assert isinstance(first, relaxdet.Detections) and first.labels == ["tree"]
    for found in others:
        np.testing.assert_array_equal(found.xyxy, first.xyxy)
        np.testing.assert_array_equal(found.scores, first.scores)
    assert capfd.readouterr() == ("", "")


def test_training_and_evaluation_take_arrays(scenes, tiny_config, tmp_path, capfd):
    images, labelled = arrays(scenes, "train")
    options = {"config": tiny_config, "classes": ["tree"], "stages": ["proposals", "detector"]}
    model = relaxdet.train(images, tmp_path, **labelled, **options, settings={"detector.learners": 24})
    assert (model.classes, model.stages) == (("tree",), ("proposals", "detector"))
    assert model.settings.detector.learners == 24
    images, labelled = arrays(scenes, "test")
    in_memory = relaxdet.evaluate(images, model, **labelled)
    assert in_memory.ap == relaxdet.evaluate(scenes, tmp_path).ap == {"tree": in_memory.map}
    assert in_memory.map > 0.8
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": [np.zeros((9, 9, 3), np.uint8)]}, "boxes"),
        ({"data": "folder", "boxes": []}, "list of images"),
        ({"data": "folder", "thread": 2}, "nearest known one is threads"),
        ({"data": "folder", "stages": "descent"}, "proposals, detector, sdm, reloc"),
        ({"data": "folder", "stages": ["proposals", "sdm"]}, "follow one another"),
    ],
)
def test_wrong_arguments_are_explained(tmp_path, options, message):
    with pytest.raises(relaxdet.UsageError, match=message):
        relaxdet.train(model=tmp_path, **options)
