import csv
import json
import os
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

from relaxdet.errors import RelaxdetError, UsageError
from relaxdet.results.cells import escape, unescape
from relaxdet.results.linking import link
from relaxdet.results.reading import read_results
from relaxdet.results.writers import FORMATS, open_counts, open_results
from tests.evaluation.cases import CLASSES, found, labelled

IDS = (3, 5, 9)
TWO = found([[1, 2, 11.25, 22], [0, 0, 5, 5]], [0.123456789012345, 1e-30], [2, 0])
every_format = pytest.mark.parametrize("format", FORMATS)
names = st.text(st.characters(categories=["L", "N"], include_characters="=+-@'\",;<"), min_size=1)


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.reader(stream))


def test_json_is_a_coco_results_list(tmp_path):
    path = tmp_path / "new" / "out.json"
    with open_results(path, "json", CLASSES, IDS) as writer:
        writer.add("none.jpg", 6, found([]))
        writer.add("kä\ntzchen.jpg", 7, TWO)
    assert json.loads(path.read_text("ascii"))[0] == {
        "image_id": 7,
        "category_id": 9,
        "bbox": [1, 2, 10.25, 20],
        "score": 0.123456789012345,
        "file_name": "kä\ntzchen.jpg",
        "label": "bird",
    }
    truth = COCO()
    truth.dataset = {"info": {}, "images": [{"id": 7}], "categories": []}
    truth.createIndex()
    assert len(truth.loadRes(str(path)).anns) == 2


def test_npz_holds_the_same_as_json(tmp_path):
    for format in "json", "npz":
        with open_results(tmp_path / f"out.{format}", format, CLASSES, IDS, video=True) as writer:
            writer.add("a.mp4", 1, TWO, frame=0, time=0.0)
            writer.add("folder/longer.mp4", 2, TWO[:1], frame=25, time=1.5)
    entries = json.loads((tmp_path / "out.json").read_text())
    with np.load(tmp_path / "out.npz", allow_pickle=False) as arrays:
        assert {key: arrays[key].tolist() for key in arrays} == {
            key: [entry[key] for entry in entries] for key in entries[0]
        }


@every_format
@given(
    file_names=st.lists(names, max_size=3, unique_by=lambda name: name.encode("ascii", "replace")),
    label=names,
    text_ids=st.booleans(),
    seed=st.integers(0, 99),
)
def test_what_is_written_reads_back(tmp_path_factory, format, file_names, label, text_ids, seed):
    rng, classes = np.random.default_rng(seed), (label, "other one")
    samples = [labelled([], name=name, image_id=name if text_ids else 1) for name in file_names]
    written = [
        found(np.sort(rng.random((count, 4)) * 4000), rng.random(count), rng.integers(0, 2, count), classes)
        for count in rng.integers(0, 4, len(samples))
    ]
    path = tmp_path_factory.getbasetemp() / f"round-trip.{format}"
    with open_results(path, format, classes, (1, 2)) as writer:
        for sample, detections in zip(samples, written, strict=True):
            writer.add(sample.name, sample.image_id, detections)
    linked = link(read_results(path), samples, classes)
    for index, expected in enumerate(written):
        read = linked.detections(index)
        np.testing.assert_allclose(read.xyxy, expected.xyxy, atol=1e-3)
        assert (read.scores.tolist(), read.labels) == (expected.scores.tolist(), expected.labels)


@every_format
def test_stills_and_frames_share_a_file(tmp_path, format):
    path = tmp_path / f"out.{format}"
    with open_results(path, format, CLASSES, IDS, video=True) as writer:
        writer.add("a.png", 1, TWO)
        writer.add("b.mp4", 2, TWO[1:], 0, 0.0)
    linked = link(read_results(path), [labelled([]), labelled([], name="b.mp4")], CLASSES)
    assert [len(linked.detections(*key)) for key in [(0, None), (1, 0), (1, 1)]] == [2, 1, 0]


@every_format
def test_a_name_that_is_not_utf8_is_still_found(tmp_path, format):
    path, name = tmp_path / f"out.{format}", "caf\udce9.jpg"
    with open_results(path, format, CLASSES, IDS) as writer:
        writer.add(name, 1, TWO)
    assert len(link(read_results(path), [labelled([], name=name)], CLASSES).detections(0)) == 2


@every_format
@pytest.mark.parametrize(("stop", "entries"), [(KeyboardInterrupt, 2), (RelaxdetError, 1)])
def test_ctrl_c_keeps_the_new_results_and_an_error_the_old(tmp_path, format, stop, entries):
    path = tmp_path / f"out.{format}"
    with open_results(path, format, CLASSES, IDS) as writer:
        writer.add("a.jpg", 1, TWO[:1])
    with pytest.raises(stop), open_results(path, format, CLASSES, IDS) as writer:
        writer.add("a.jpg", 1, TWO)
        assert len(read_results(path).xyxy) == 1
        raise stop
    assert len(read_results(path).xyxy) == entries
    assert list(tmp_path.iterdir()) == [path]


def test_ctrl_c_while_a_file_is_being_finished_keeps_the_old_one(tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    path = tmp_path / "out.json"
    path.write_text("[]")
    with pytest.raises(KeyboardInterrupt), open_results(path, "json", CLASSES, IDS) as writer:
        writer.finish = interrupt
    assert path.read_text() == "[]"


def test_ctrl_c_keeps_the_counts_so_far(tmp_path):
    with pytest.raises(KeyboardInterrupt), open_counts(tmp_path / "counts.csv", CLASSES) as counts:
        counts.add("a.jpg", TWO)
        raise KeyboardInterrupt
    assert rows_of(tmp_path / "counts.csv")[1:] == [["a.jpg", "ok", "1", "0", "1"]]


@every_format
def test_memory_does_not_grow_with_the_job(tmp_path, format):
    def peak(images):
        tracemalloc.start()
        with open_results(tmp_path / "out", format, CLASSES, IDS) as writer:
            for index in range(images):
                writer.add(f"{index}.jpg", index, detections)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    detections = found(np.ones((1000 if format == "npz" else 50, 4)))
    assert peak(200) < 1.5 * peak(40)


def test_standard_output(capsysbinary):
    with open_results(None, "json", CLASSES, IDS) as writer:
        writer.add("a.jpg", 1, TWO)
    assert len(json.loads(capsysbinary.readouterr().out)) == 2
    with pytest.raises(UsageError, match="--out"), open_results(None, "npz", CLASSES, IDS):
        pass


def test_a_pipe_is_written_to_and_a_link_is_followed(tmp_path):
    pipe, symlink, received = tmp_path / "pipe", tmp_path / "link", []
    os.mkfifo(pipe)
    symlink.symlink_to(tmp_path / "target")
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    for path in pipe, symlink:
        with open_results(path, "json", CLASSES, IDS):
            pass
    reader.join(5)
    assert received == ["[\n]\n"] == [(tmp_path / "target").read_text()]
    assert pipe.is_fifo() and symlink.is_symlink()


def test_a_path_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(RelaxdetError, match=tmp_path.name), open_results(tmp_path, "json", CLASSES, IDS):
        pass


def test_counts_tell_an_empty_photo_from_an_unreadable_one(tmp_path):
    path = tmp_path / "counts.csv"
    with open_counts(path, ("cat", "status", "=bird"), video=True) as counts:
        counts.add("@empty.jpg", found([]))
        counts.add("broken.jpg", None)
        counts.add("clip.mp4", TWO, 3, 0.12)
    assert rows_of(path) == [
        ["path", "status", "frame", "time", "cat", "status (count)", "'=bird"],
        ["'@empty.jpg", "ok", "", "", "0", "0", "0"],
        ["broken.jpg", "unreadable", "", "", "", "", ""],
        ["clip.mp4", "ok", "3", "0.12", "1", "0", "1"],
    ]


def test_csv_holds_no_formulas(tmp_path):
    with open_results(tmp_path / "out.csv", "csv", ("a", "b", "-c"), (1, 2, "@3")) as writer:
        writer.add("=1+1.jpg", "+7", TWO[:1])
    assert rows_of(tmp_path / "out.csv") == [
        ["file_name", "label", "score", "xmin", "ymin", "xmax", "ymax", "image_id", "category_id"],
        ["'=1+1.jpg", "'-c", "0.123456789012345", "1.0", "2.0", "11.25", "22.0", "'+7", "'@3"],
    ]


@given(st.text("'=+-@ \t\ra"))
def test_escaping_can_be_undone(text):
    assert unescape(escape(text)) == text
    assert not escape(text).lstrip(" ").startswith(tuple("=+-@\t\r"))
