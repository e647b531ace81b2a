import zipfile

import pytest

from relaxdet.data.arrays import dataset_from_arrays
from relaxdet.data.loading import load_dataset
from relaxdet.data.scenes import make_scenes
from relaxdet.errors import RelaxdetError, UsageError

CAT, DOG = [("cat", (10, 20, 60, 80))], [("dog", (0, 5, 50, 45))]


def names(path, **options):
    return [sample.name for sample in load_dataset(path, **options).samples]


def test_split_folders_keep_namesakes_apart(kit, format, tmp_path):
    truths = {"train": {"1.jpg": CAT}, "valid": {"1.jpg": DOG}, "Test": {"1.jpg": CAT + DOG}}
    for folder, truth in truths.items():
        kit.write(format, tmp_path / folder, truth)
    for options, split, folder in [
        ({}, "train", "train"),
        ({"purpose": "eval"}, "test", "Test"),
        ({"split": "valid"}, "val", "valid"),
    ]:
        dataset = load_dataset(tmp_path, **options)
        assert (dataset.split, kit.contents(dataset)) == (split, kit.expected(format, truths[folder]))
        assert dataset.unlabelled == dataset.flaws == ()
    both = load_dataset(tmp_path, split="trainval").samples
    assert [(sample.name, sample.image_id) for sample in both] == [("train/1.jpg", 1), ("valid/1.jpg", 2)]
    assert names(tmp_path / "train", split="train") == names(tmp_path / "train", purpose="eval") == ["1.jpg"]
    with pytest.raises(UsageError, match="test, train, val"):
        load_dataset(tmp_path, split="dev")


@pytest.fixture
def voc(kit, tmp_path):
    kit.write("VOC XML", tmp_path / "Annotations", photos=tmp_path / "JPEGImages")
    for name in ("JPEGImages/listed.jpg", "JPEGImages/stray.jpg", "SegmentationClass/a.png"):
        kit.photo(tmp_path / name)
    for split, text in {
        "trainval": "a\nlisted\n",
        "train": "a\n",
        "test": "b\nc\n",
        "cat_test": "b -1\n",
    }.items():
        kit.text(tmp_path / "ImageSets" / "Main" / f"{split}.txt", text)
    return tmp_path


def test_voc_layout(voc):
    dataset = load_dataset(voc)
    assert (dataset.split, dataset.splits) == ("trainval", ("test", "train", "trainval"))
    assert [(sample.name, len(sample.boxes)) for sample in dataset.samples] == [
        ("a.jpg", 2),
        ("listed.jpg", 0),
    ]
    assert [path.name for path in dataset.unlabelled] == ["stray.jpg"]
    assert names(voc, purpose="eval") == names(voc / "ImageSets/Main/test.txt") == ["b.jpg", "c.jpg"]
    assert names(voc, split="cat_test") == ["b.jpg"]
    assert names(voc / "Annotations") == ["a.jpg", "b.jpg", "c.jpg"]


def test_a_test_list_alone_leaves_the_rest_for_training(voc):
    for name in ("train", "trainval", "cat_test"):
        (voc / "ImageSets" / "Main" / f"{name}.txt").unlink()
    assert names(voc) == names(voc, split="train") == ["a.jpg"]


@pytest.mark.parametrize(
    ("images", "labels", "config"),
    [
        ("{}/images", "{}/labels", "train: ../fit/images\nval: ../held/images\nnames: [no, dog]"),
        (
            "images/{}",
            "labels/{}",
            "path: /gone\rtrain: images/fit\rval: [images/held]\rnames: {0: no, 1: dog}",
        ),
        ("{}", "{}", "train: C:\\sets\\fit\nval: C:\\sets\\held\nnames:\n- no\n- dog"),
    ],
)
def test_yolo_layouts(kit, tmp_path, images, labels, config):
    for split, truth in {"fit": {"1.jpg": CAT}, "held": {"1.jpg": DOG}}.items():
        folder = kit.write("YOLO", tmp_path / labels.format(split), truth, tmp_path / images.format(split))
        (folder / "classes.txt").unlink()
    stray = kit.photo(tmp_path / images.format("fit") / "2.jpg")
    kit.text(tmp_path / "data.yaml", config)
    for path in (tmp_path, tmp_path / "data.yaml", tmp_path / images.format("fit")):
        dataset = load_dataset(path)
        assert kit.contents(dataset) == {"1.jpg": [("no", CAT[0][1])]}
        assert (dataset.classes, dataset.unlabelled) == (("no", "dog"), (stray,))
    assert kit.contents(load_dataset(tmp_path, purpose="eval")) == {"1.jpg": DOG}


def test_darknet_list_makes_negatives(kit, tmp_path):
    kit.write("YOLO", tmp_path / "obj_train_data", {"1.jpg": CAT})
    kit.photo(tmp_path / "obj_train_data" / "2.jpg")
    kit.text(tmp_path / "train.txt", "data/obj_train_data/1.jpg\ndata/obj_train_data/2.jpg\n")
    assert kit.contents(load_dataset(tmp_path)) == {"1.jpg": CAT, "2.jpg": []}


def test_splits_by_file_name_and_by_column(kit, tmp_path):
    for split, truth in {"train": {"1.jpg": CAT}, "val": {"2.jpg": DOG}}.items():
        folder = kit.write(
            "COCO JSON", tmp_path / "coco" / "annotations", truth, tmp_path / "coco" / f"{split}2017"
        )
        (folder / "labels.json").rename(folder / f"instances_{split}2017.json")
    assert names(tmp_path / "coco") == ["1.jpg"]
    assert names(folder / "instances_val2017.json") == names(tmp_path / "coco", purpose="eval") == ["2.jpg"]
    rows = "image,x1,y1,x2,y2,split\n1.jpg,1,1,9,9,TEST\n2.jpg,1,1,9,9,train"
    assert names(kit.text(tmp_path / "training_labels.csv", rows)) == ["2.jpg"]


def test_a_folder_named_train_station_is_no_split(kit, tmp_path):
    kit.write("VOC XML", tmp_path / "train_station", {"1.jpg": CAT})
    kit.write("VOC XML", tmp_path / "harbour", {"1.jpg": DOG})
    assert kit.contents(load_dataset(tmp_path)) == {"harbour/1.jpg": DOG, "train_station/1.jpg": CAT}
    assert names(tmp_path, split="harbour") == ["1.jpg"]


def test_a_missing_image_is_not_replaced_by_its_namesake(kit, tmp_path):
    kit.write("VOC XML", tmp_path / "a", {"1.jpg": CAT, "2.jpg": CAT})
    kit.write("VOC XML", tmp_path / "b", {"3.jpg": DOG})
    (tmp_path / "a" / "1.jpg").rename(tmp_path / "b" / "1.jpg")
    assert names(tmp_path) == ["a/2.jpg", "b/3.jpg"]


def test_a_name_that_fits_two_images_is_reported(kit, tmp_path):
    kit.write("CSV", tmp_path, {"1.jpg": CAT}, tmp_path / "a")
    kit.photo(tmp_path / "b" / "1.jpg")
    with pytest.raises(RelaxdetError, match=r"could be .*a/1\.jpg or .*b/1\.jpg"):
        load_dataset(tmp_path)


def test_two_files_that_disagree_are_reported(kit, tmp_path):
    (kit.write("CSV", tmp_path, {"1.jpg": CAT}) / "labels.csv").rename(tmp_path / "old.csv")
    kit.write("CSV", tmp_path, {"1.jpg": DOG})
    with pytest.raises(RelaxdetError, match="disagree"):
        load_dataset(tmp_path)


def test_detections_in_the_folder_do_not_displace_the_labels(kit, tmp_path):
    kit.write("VOC XML", tmp_path, {"1.jpg": CAT})
    kit.photo(tmp_path / "2.jpg")
    kit.text(tmp_path / "out.csv", "file_name,label,score,x1,y1,x2,y2\n1.jpg,a,1,1,1,9,9\n2.jpg,a,1,1,1,9,9")
    assert kit.contents(load_dataset(tmp_path)) == {"1.jpg": CAT}


def test_negatives(kit, tmp_path):
    for split in ("train", "test"):
        kit.write("VOC XML", tmp_path / "set" / split, {"1.jpg": CAT})
    kit.photo(tmp_path / "set" / "neg" / "1.jpg")
    kit.photo(tmp_path / "empty" / "1.jpg")
    assert names(tmp_path / "set") == ["neg/1.jpg", "train/1.jpg"]
    assert names(tmp_path / "set", purpose="eval", negatives=tmp_path / "empty") == ["1.jpg", "empty/1.jpg"]


def test_a_broken_image_costs_only_itself(kit, tmp_path):
    (kit.write("VOC XML", tmp_path) / "b.jpg").write_bytes(b"not a photo")
    dataset = load_dataset(tmp_path)
    assert [sample.name for sample in dataset.samples] == ["a.jpg", "c.jpg"]
    assert [flaw.file for flaw in dataset.flaws] == [str(tmp_path / "b.jpg")]


def test_paths_without_data(kit, tmp_path):
    for path, cause in [
        (tmp_path / "gone", "no such file"),
        (kit.photo(tmp_path / "photos" / "1.jpg").parent, "no labels"),
        (kit.text(tmp_path / "cut.zip", "PK"), "cannot unpack"),
        (kit.text(tmp_path / "labels.json", "{"), "not valid JSON"),
    ]:
        with pytest.raises(RelaxdetError, match=cause):
            load_dataset(path)


def test_a_zip_stays_inside_its_folder_and_within_its_limit(kit, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.write(kit.photo(tmp_path / "1.jpg"), "photos\\1.jpg")
        archive.writestr("../1.xml", kit.voc("1.jpg", CAT))
    assert kit.contents(load_dataset(tmp_path / "set.zip")) == {"1.jpg": CAT}
    monkeypatch.setattr("relaxdet.data.archive.MAX_MEMBERS", 1)
    with pytest.raises(RelaxdetError, match="past the limit"):
        load_dataset((tmp_path / "set.zip").rename(tmp_path / "many.zip"))


def test_select_matches_by_name(kit, tmp_path):
    dataset = load_dataset(kit.write("COCO JSON", tmp_path))
    assert kit.contents(dataset.select(["dog", "cat"])) == kit.truth
    dogs = dataset.select(["fox", "dog"], add_missing=True)
    assert (dogs.category_ids, dogs.samples[0].class_ids.tolist()) == ((9, 8), [1])
    with pytest.raises(UsageError, match="did you mean 'dog'"):
        dataset.select(["dogs"])


def test_arrays(kit):
    image = make_scenes(1).samples[0].image
    dataset = dataset_from_arrays(
        [image, image], [[[60, 80, 10, 20], [1, 1, 1, 9]], []], [["cat", "cat"], []]
    )
    assert kit.contents(dataset) == {"image-0": CAT, "image-1": []}
    with pytest.raises(UsageError, match="1 boxes but 2 labels"):
        dataset_from_arrays([image], [[[1, 1, 9, 9]]], [["a", "b"]])


@pytest.mark.parametrize(("images", "labels"), [("{}", "{}"), ("{}/img", "{}/ann"), ("img/{}", "ann/{}")])
def test_many_folders_with_the_same_file_names(kit, tmp_path, images, labels):
    for clip in range(6):
        truth = {"1.jpg": [("cat", (clip, 0, 50, 50))]}
        kit.write("YOLO", tmp_path / labels.format(clip), truth, tmp_path / images.format(clip))
    assert [sample.boxes[0, 0] for sample in load_dataset(tmp_path).samples] == list(range(6))


def test_inria_and_penn_fudan_layouts(kit, tmp_path):
    inria, penn = tmp_path / "inria", tmp_path / "penn"
    for split in ("Train", "Test"):
        kit.write("PASCAL 1.00", inria / split / "annotations", {f"{split}.png": CAT}, inria / split / "pos")
        kit.photo(inria / split / "neg" / f"no-{split}.png")
    kit.photo(inria / "test_64x128_H96" / "neg" / "no-Test.png")
    (inria / "A_link").symlink_to(inria / "Train")
    assert kit.contents(load_dataset(inria)) == {"neg/no-Train.png": [], "pos/Train.png": CAT}
    kit.write("PASCAL 1.00", penn / "Annotation", {"1.png": CAT}, penn / "PNGImages")
    kit.photo(penn / "PedMasks" / "1_mask.png")
    kit.text(penn / "readme.txt", "The format is compatible with PASCAL Annotation Version 1.00.")
    assert load_dataset(penn).notes() == ["PASCAL 1.00: 1 image, 1 box, 1 class"]
