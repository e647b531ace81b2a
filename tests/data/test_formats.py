import json
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relaxdet.data.dataset import REPAIRED, SKIPPED_BOX, SKIPPED_IMAGE
from relaxdet.data.loading import load_dataset
from relaxdet.errors import RelaxdetError

CAT = [("cat", (10, 20, 60, 80))]


def span(limit):
    return st.integers(0, limit - 2).flatmap(lambda low: st.tuples(st.just(low), st.integers(low + 2, limit)))


boxes = st.tuples(span(200), span(100)).map(lambda s: (s[0][0], s[1][0], s[0][1], s[1][1]))
objects = st.lists(
    st.tuples(st.sampled_from(["cat", "dog"]), boxes), min_size=1, max_size=4, unique_by=lambda o: o[1]
)


def label_files(folder):
    return [path for path in folder.iterdir() if path.suffix != ".jpg"]


@settings(max_examples=8, deadline=None, derandomize=True)
@given(first=objects, second=objects)
def test_the_same_boxes_load_equal_in_every_format(kit, format, tmp_path_factory, first, second):
    truth = {"a.jpg": first, "b é.jpg": second, "c.jpg": []}
    dataset = load_dataset(kit.write(format, tmp_path_factory.mktemp("set"), truth))
    assert kit.contents(dataset) == kit.expected(format, truth)
    assert (dataset.format, dataset.flaws, dataset.unlabelled) == (format, (), ())


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r"])
def test_windows_and_old_mac_files_read_the_same(kit, format, tmp_path, line_end):
    for path in label_files(kit.write(format, tmp_path)):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", line_end))
        path.rename(path.with_suffix(path.suffix.upper()))
    assert kit.contents(load_dataset(tmp_path)) == kit.expected(format)


def test_a_zip_reads_like_its_folder(kit, format, tmp_path):
    kit.write(format, tmp_path / "in" / "export")
    kit.text(tmp_path / "in" / "__MACOSX" / "._a.xml", "junk")
    archive = shutil.make_archive(tmp_path / "export", "zip", tmp_path / "in")
    assert kit.contents(load_dataset(archive)) == kit.expected(format)


def test_images_finds_photos_that_the_export_left_out(kit, format, tmp_path):
    kit.write(format, tmp_path / "export", photos=tmp_path / "photos" / "day 1")
    with pytest.raises(RelaxdetError, match="--images"):
        load_dataset(tmp_path / "export")
    assert kit.contents(load_dataset(tmp_path / "export", images=tmp_path / "photos")) == kit.expected(format)


def test_an_image_without_a_label_is_not_a_negative(kit, format, tmp_path):
    kit.write(format, tmp_path)
    stray = kit.photo(tmp_path / "d.jpg")
    kit.photo(tmp_path / "neg" / "e.jpg")
    dataset = load_dataset(tmp_path)
    assert kit.contents(dataset) == kit.expected(format) | {"neg/e.jpg": []}
    assert dataset.unlabelled == (stray,)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(data=st.data())
def test_damage_to_a_label_file_never_crashes(kit, format, tmp_path_factory, data):
    folder = kit.write(format, tmp_path_factory.mktemp("set"))
    path = data.draw(st.sampled_from(sorted(label_files(folder))))
    content = path.read_bytes()
    start = data.draw(st.integers(0, len(content)))
    patch = data.draw(st.sampled_from([b"", b"null", b'"', b"-", b"1e999", b"[", b"\xff", b",", b"\n"]))
    path.write_bytes(content[:start] + patch + content[start + data.draw(st.integers(0, 12)) :])
    try:
        dataset = load_dataset(folder)
    except RelaxdetError as error:
        assert str(folder) in str(error)
    else:
        for sample in dataset.samples:
            assert (sample.boxes[:, 2:] > sample.boxes[:, :2]).all()
            assert (sample.boxes >= 0).all() and (sample.boxes[:, 2:] <= sample.size).all()


@pytest.fixture
def read_one(kit, tmp_path):
    """Loads one label file beside a.jpg."""

    def read(name, content, **options):
        kit.photo(tmp_path / "a.jpg")
        kit.text(tmp_path / name, content if isinstance(content, str) else json.dumps(content))
        return load_dataset(tmp_path, **options)

    return read


def test_voc_as_tools_write_it(kit, read_one):
    def box(*edges):
        return "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>".format(*edges)

    dataset = read_one(
        "a.xml",
        f"""<Annotation><filename>C:\\old\\other.png</filename><size><width>0</width></size>
        <object><part><name>head</name>{box(1, 1, 5, 5)}</part>
        <name> cat </name>{box(11.5, 21, 60, 80)}</object>
        <object><name>Cat</name><difficult>True</difficult>{box(60, 80, 11, 21)}</object>
        <object><name>cat</name><difficult>Unspecified</difficult>{box(151, -9, 230, 50)}</object>
        <object><name>cat</name>{box(7, 7, 7, 7)}</object>
        <object><name>cat</name>{box(300, 7, 320, 20)}</object>
        <object><name>cat</name></object></Annotation>""",
    )
    expected = [(10.5, 20, 60, 80), (10, 20, 60, 80), (150, 0, 200, 50)]
    assert kit.contents(dataset) == {"a.jpg": [("cat", box) for box in expected]}
    assert dataset.samples[0].difficult.tolist() == [False, True, False]
    assert sorted(flaw.kind for flaw in dataset.flaws) == [REPAIRED, *[SKIPPED_BOX] * 3]
    assert "3 boxes skipped:" in dataset.notes()


@pytest.mark.parametrize(("origin", "expected"), [(0, (10, 20, 61, 81)), (1, (9, 19, 60, 80))])
def test_pascal_text_follows_its_header(kit, read_one, origin, expected):
    text = (
        f"# PASCAL Annotation Version 1.00\n# Top left pixel co-ordinates : ({origin}, {origin})\n"
        'Bounding box for object 1 "PASperson" (Xmin, Ymin) - (Xmax, Ymax) : (10, 20) - (60, 80)\n'
    )
    assert kit.contents(read_one("a.txt", text)) == {"a.jpg": [("person", expected)]}


def test_coco_keeps_its_ids_crowds_and_areas(kit, read_one):
    annotation = {"image_id": "x7", "category_id": "5", "bbox": [10, 20, 50, 60], "area": 9}
    document = {
        "images": [{"id": "x7", "file_name": "a.jpg"}],
        "categories": [
            {"id": 0, "name": "pets", "supercategory": "none"},
            {"id": 9, "name": "dog", "supercategory": "pets"},
            {"id": 5, "name": "cat", "supercategory": "pets"},
        ],
        "annotations": [
            annotation,
            annotation,
            annotation | {"bbox": [], "segmentation": [[1, 2, 9, 2, 5, 8]], "iscrowd": 1, "area": 4},
            annotation | {"category_id": 77},
        ],
    }
    dataset = read_one("labels.json", document)
    assert (dataset.classes, dataset.category_ids) == (("dog", "cat"), (9, 5))
    assert kit.contents(dataset) == {"a.jpg": [*CAT, ("cat", (1, 2, 9, 8))]}
    sample = dataset.samples[0]
    assert (sample.image_id, sample.crowd.tolist(), sample.areas.tolist()) == ("x7", [False, True], [9, 4])
    assert len(read_one("labels.json", document, purpose="eval").samples[0].boxes) == 3


@pytest.mark.parametrize(
    "row",
    [
        "0 0.175 0.5 0.25 0.6 0.93",
        "0.0\t.175\t5e-1\t0.25\t0.6",
        "0,0.175,0.5,0.25,0.6",
        "0 0,175 0,5 0,25 0,6",
        "0 0.05 0.2 0.3 0.2 0.2 0.8",
        "0 0.175 0.5 0.25 0.6 0.1 0.3 2 0 0 0",
    ],
)
def test_yolo_rows(kit, read_one, tmp_path, row):
    kit.text(tmp_path / "obj.names", "cat\n")
    assert kit.contents(read_one("a.txt", row)) == {"a.jpg": CAT}


def test_yolo_in_pixels_is_refused_with_the_cause(read_one):
    with pytest.raises(RelaxdetError, match="look like pixels"):
        read_one("a.txt", "0 35 50 50 60")


@pytest.mark.parametrize(
    "text",
    [
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,200,100,cat,10,20,60,80",
        "Pets\n\nImage Name;Label;X Min;Y Min;X Max;Y Max\nC:\\x\\A.JPG;cat;10,0;20;60;80\n;;;;;\n",
        "sep=\t\nfile\tx\ty\twidth\theight\tspecies\na\t10\t20\t50\t60\tcat",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width\ncat,10,20,50,60,a.jpg,200",
        "image,label,x0,y0,x1,y1\na.jpg,cat,10,20,60,80",
        "image,label,cx,cy,w,h\na.jpg,cat,0.175,0.5,0.25,0.6",
        'image_id,bbox,label\na,"[10, 20, 50, 60]",cat',
    ],
)
def test_csv_spellings(kit, read_one, text):
    assert kit.contents(read_one("labels.csv", text)) == {"a.jpg": CAT}


def test_csv_fractions_that_fit_only_as_centres(kit, read_one):
    dataset = read_one("labels.csv", "image,label,x,y,w,h\na.jpg,cat,0.175,0.5,0.25,0.6")
    assert kit.contents(dataset) == {"a.jpg": CAT}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.jpg,cat,10,20,60,80", "no header"),
        ('image,label,x1,y1,x2,y2\na.jpg,cat,10,20,"1,060",80', "could be 1060 or 1.060"),
        ("image,label,x1,y1,x2,y2\na.jpg,cat,10,5,20,60,80", "more cells than the header"),
    ],
)
def test_unclear_csv_names_the_cause(read_one, text, cause):
    with pytest.raises(RelaxdetError, match=cause):
        read_one("labels.csv", text)


def test_other_encodings_are_read_or_named(kit, tmp_path):
    for format in ("CSV", "COCO JSON"):
        (path,) = label_files(kit.write(format, tmp_path / format))
        path.write_text(path.read_text(), encoding="utf-16")
    assert kit.contents(load_dataset(tmp_path / "COCO JSON")) == kit.truth
    with pytest.raises(RelaxdetError, match=r"labels\.csv: not UTF-8"):
        load_dataset(tmp_path / "CSV")


def test_case_separates_short_codes_only(read_one):
    rows = "".join(f"a.jpg,{name},{at},0,50,50\n" for at, name in enumerate(["K", "k", "Rook.", "rook"]))
    assert read_one("labels.csv", "image,label,x1,y1,x2,y2\n" + rows).classes == ("K", "k", "rook")


def test_labelme_shapes(kit, read_one):
    shapes = [
        {"label": "cat", "points": [[10, 50], [30, 20], [60, 80]]},
        {"label": "cat\0", "points": [[50, 50], [53, 54]], "shape_type": "circle"},
        {"label": "cat", "points": [[5, 5]], "shape_type": "point"},
    ]
    dataset = read_one("a.json", {"shapes": shapes, "imagePath": "..\\a.jpg"})
    assert kit.contents(dataset) == {"a.jpg": [*CAT, ("cat", (45, 45, 55, 55))]}
    assert [flaw.kind for flaw in dataset.flaws] == [SKIPPED_BOX]


def test_label_studio_turned_boxes_and_unfinished_tasks(kit, read_one, tmp_path):
    unfinished = kit.photo(tmp_path / "b.jpg")
    value = {"x": 30, "y": 20, "width": 30, "height": 50, "rotation": 90, "rectanglelabels": ["cat"]}
    size = {"original_width": 200, "original_height": 100}
    tasks = [
        {
            "data": {"image": "/data/local-files/?d=x%2Fa.jpg"},
            "annotations": [{"result": [size | {"value": value}]}],
        },
        {"data": {"image": "b.jpg"}, "annotations": [{"was_cancelled": True, "result": []}]},
    ]
    for document in (tasks, [{"image": "a.jpg", "label": [value | size]}]):
        dataset = read_one("labels.json", document)
        assert (kit.contents(dataset), dataset.unlabelled) == ({"a.jpg": CAT}, (unfinished,))


def test_cvat_tracks_and_turned_boxes(kit, read_one, tmp_path):
    for frame in range(2):
        kit.photo(tmp_path / f"frame_00000{frame}.PNG")
    box = 'xtl="5" ytl="25" xbr="65" ybr="75" rotation="90"'
    text = f'<annotations><track label="cat"><box frame="0" {box}/><box frame="1" outside="1" {box}/></track>'
    dataset = read_one("labels.xml", text + "</annotations>")
    assert kit.contents(dataset) == {"frame_000000.PNG": CAT, "frame_000001.PNG": []}


def test_imglab_ignored_boxes_and_default_class(read_one):
    box = "<box top='1' left='2' width='30' height='40' ignore='1'/>"
    dataset = read_one("labels.xml", f"<dataset><images><image file='a.jpg'>{box}</image></images></dataset>")
    assert dataset.classes == ("object",)
    assert np.array_equal(dataset.samples[0].ignored, [True])


def test_an_image_whose_labels_are_lost_is_not_a_negative(kit, tmp_path):
    kit.write("VOC XML", tmp_path)
    kit.text(tmp_path / "a.xml", "<annotation><object>")
    kit.text(tmp_path / "b.xml", "<annotation><object><name>cat</name></object></annotation>")
    kit.text(tmp_path / "train.txt", "a\nb\nc\n")
    dataset = load_dataset(tmp_path)
    assert kit.contents(dataset) == {"c.jpg": []}
    assert sum(flaw.kind == SKIPPED_IMAGE for flaw in dataset.flaws) == 2
