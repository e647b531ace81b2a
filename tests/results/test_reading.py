import json
from pathlib import Path

import numpy as np
import pytest

from relaxdet.errors import RelaxdetError
from relaxdet.results.linking import ImageKey, link
from relaxdet.results.reading import read_results
from tests.evaluation.cases import CLASSES

IMAGES = [
    ImageKey(Path("/data/test/pos/a.jpg"), "pos/a.jpg", 7),
    ImageKey(Path("/data/test/neg/a.jpg"), "neg/a.jpg", 8),
    ImageKey(Path("/data/test/pos/é.jpg"), "pos/é.jpg", 9),
]
ENTRY = {"bbox": [1.5, 2, 10, 20], "score": 0.5}
HEADER = "file_name,label,score,xmin,ymin,xmax,ymax\n"
ROW = "é.jpg,dog,0.5,1.5,2,11.5,22\n"


@pytest.fixture
def linked(tmp_path):
    def read(content, suffix=".json", **options):
        path = tmp_path / f"results{suffix}"
        if isinstance(content, list):
            content = json.dumps([ENTRY | entry for entry in content])
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return link(read_results(path, **options), IMAGES, CLASSES, (1, 2, 3))

    return read


def assert_one_dog(result, score=0.5):
    assert [len(result.detections(index)) for index in range(3)] == [0, 0, 1]
    dog = result.detections(2)
    assert (dog.xyxy.tolist(), dog.scores.tolist(), dog.labels) == ([[1.5, 2, 11.5, 22]], [score], ["dog"])


@pytest.mark.parametrize(
    "names",
    [
        {"image_id": 9, "category_id": 2},
        {"image_id": "9.0", "category_id": 2.0},
        {"image_id": "é", "category_id": "2"},
        {"image_id": 9, "category_id": 2, "file_name": "", "label": ""},
        {"file_name": "pos/é.jpg", "label": "dog"},
        {"file_name": "e\u0301.jpg", "label": "dog", "score": "0.5"},
        {"file_name": ".\\test\\pos\\é.jpg", "label": "dog"},
        {"file_name": "C:\\Photos\\pos\\é.jpg", "label": "dog"},
        {"file_name": "é.jpg", "label": "dog", "image_id": 7, "category_id": 1},
    ],
)
def test_ways_to_name_an_image_and_a_class(linked, names):
    assert_one_dog(linked([names]))


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROW,
        "\ufeff" + (HEADER + ROW).replace("\n", "\r\n"),
        (HEADER + ROW).replace("\n", "\r"),
        (HEADER + ROW).replace(",", "\t"),
        (HEADER + ROW).replace(",", " , "),
        "Run of Monday\n\n" + HEADER + ",,,,,,\n" + ROW + "\n",
        HEADER.replace(",", ";") + "é.jpg;dog;0,5;1,5;2;11,5;22",
        "Class,Note,X Min,Y Min,X Max,Y Max,Confidence,Filename\ndog,ok,1.5,2,11.5,22,0.5,é.jpg",
    ],
)
def test_csv_as_people_save_it(linked, text):
    assert_one_dog(linked(text, ".CSV"))


@pytest.mark.parametrize(
    ("ids", "places"),
    [
        ([1, 2], [0, 1]),
        (["000002", "000003"], [0, 1]),
        (["000003", "000004"], [1]),
        ([2, 8], [0, 2]),
        ([2, 9], None),
    ],
)
def test_ids_that_are_file_stems_are_not_taken_for_a_count(tmp_path, ids, places):
    images = [ImageKey(Path(f"{stem:06}.jpg"), f"{stem:06}.jpg", n) for n, stem in enumerate([2, 3, 8], 1)]
    path = tmp_path / "results.json"
    path.write_text(json.dumps([ENTRY | {"image_id": id_, "label": "dog"} for id_ in ids]))
    if places is None:
        with pytest.raises(RelaxdetError, match="two readings differ"):
            link(read_results(path), images, CLASSES)
    else:
        result = link(read_results(path), images, CLASSES)
        assert [index for index in range(3) if len(result.detections(index))] == places


def test_npz_of_another_tool(tmp_path):
    np.savez(tmp_path / "a.npz", bbox=[ENTRY["bbox"]], score=[0.5], image_id=[9.0], label=[b"dog"])
    assert_one_dog(link(read_results(tmp_path / "a.npz"), IMAGES, CLASSES))


def test_a_coco_annotation_file_is_read_where_scores_are_not_needed(linked):
    annotations = json.dumps(
        {
            "images": [{"id": 1, "file_name": "é.jpg"}],
            "categories": [{"id": 1, "name": "dog"}],
            "annotations": [{"image_id": 1, "category_id": 1, "bbox": ENTRY["bbox"]}],
        }
    )
    assert_one_dog(linked(annotations, require_scores=False), score=1)
    with pytest.raises(RelaxdetError, match="no score"):
        linked(annotations)


@pytest.mark.parametrize(("text", "suffix"), [("[]", ".json"), ("", ".json"), (HEADER, ".csv"), ("", ".csv")])
def test_an_empty_file_has_no_detections(linked, text, suffix):
    assert len(linked(text, suffix).detections(0)) == 0


def test_other_images_and_classes_are_left_out_and_counted(linked):
    result = linked(
        [
            {"file_name": "test/pos/é.jpg", "label": "dog"},
            {"file_name": "train/pos/a.jpg", "label": "dog"},
            {"file_name": "test/pos/é.jpg", "label": "zebra"},
        ]
    )
    assert_one_dog(result)
    assert result.unknown_classes == {"zebra": 1}
    assert "train/pos/a.jpg" in result.notes[0] and "zebra" in result.notes[1]


@pytest.mark.parametrize(
    ("content", "suffix", "cause"),
    [
        ([{"file_name": "a.jpg", "label": "dog"}], ".json", "any of pos/a.jpg, neg/a.jpg"),
        ([{"file_name": f"{top}/é.jpg", "label": "dog"} for top in "xy"], ".json", "Both x/é.jpg and y"),
        ([{"image_id": 1, "label": "dog"}], ".json", "same data and split"),
        ([{"image_id": 7, "label": "zebra"}], ".json", "zebra"),
        ([{"image_id": 7, "label": label} for label in ("cat", "Dog")], ".json", "'Dog' where 'dog'"),
        ([{"image_id": 7, "category_id": id_} for id_ in (0, 1)], ".json", "category_id 0"),
        ([{"label": "dog"}], ".json", "neither image_id"),
        ([{"image_id": 7}], ".json", "neither category_id"),
        ([{"image_id": 7, "label": "dog", "score": s} for s in (1, None)], ".json", "2 of 2 has no score"),
        ([{"image_id": 7, "label": "dog", "bbox": [5, 5, -1, 2]}], ".json", "negative width"),
        ([{"image_id": 7, "label": "dog", "bbox": [5, 5, 1e300, 2]}], ".json", "not a number of pixels"),
        ([{"image_id": 7, "label": "dog", "bbox": [5, 5]}], ".json", "bbox"),
        ('[{"bbox": [1, 2', ".json", "not a COCO results list"),
        ("[]".encode("utf-16"), ".json", "not UTF-8"),
        ("text", ".npz", "not an .npz"),
        ("a,b\n1,2\n", ".csv", "no header row"),
        (HEADER + ROW.replace("0.5", "0,5"), ".csv", "8 cells"),
        (HEADER + ROW.replace("22", '"1,022"'), ".csv", "'1,022' in the column ymax"),
        (HEADER.replace(",", ";") + "é.jpg;dog;0,5;1;2;1.100;22", ".csv", "points and commas"),
        (HEADER + ROW.replace("0.5", "nan"), ".csv", "'nan' in the column score"),
        (HEADER.replace("\n", ",class\n") + ROW, ".csv", "two of its columns"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(linked, content, suffix, cause):
    with pytest.raises(RelaxdetError, match=cause) as error:
        linked(content, suffix)
    assert f"results{suffix}" in str(error.value)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"score": [1]}, "no array named bbox"),
        ({"bbox": np.ones((2, 4)), "score": [1]}, "shape"),
        ({"bbox": np.ones((1, 4)), "score": ["high"]}, "wrong type"),
        ({"bbox": np.ones((1, 4)), "label": np.array(["dog"], object)}, "plain arrays"),
    ],
)
def test_a_bad_npz(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(RelaxdetError, match=cause):
        read_results(tmp_path / "a.npz")


def test_a_missing_file(tmp_path):
    with pytest.raises(RelaxdetError, match=r"gone\.json.*No such file"):
        read_results(tmp_path / "gone.json")
