import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from relaxdet.data.dataset import Dataset
from relaxdet.errors import UsageError
from relaxdet.evaluation.curves import det_curve, miss_rate_at
from relaxdet.evaluation.matching import match
from relaxdet.evaluation.metrics import average_precision, coco_map_by_size, proposal_recall, score
from tests.evaluation.cases import CLASSES, crowded_case, dataset_of, found, labelled

BOX, FAR = [0, 0, 10, 10], [50, 50, 60, 60]
seeds = st.integers(0, 2**32 - 1)


def plain_iou(a, b):
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def slow_voc_ap(dataset, detections, class_id, iou, eleven_point):
    ranked = sorted(
        (-one.scores[row], image, row)
        for image, one in enumerate(detections)
        for row in np.flatnonzero(one.class_ids == class_id)
    )
    positives = sum(((s.class_ids == class_id) & ~s.difficult).sum() for s in dataset.samples)
    taken, false, points = set(), 0, []
    for _, image, row in ranked:
        sample, box = dataset.samples[image], detections[image].xyxy[row].tolist()
        overlaps = [plain_iou(box, truth) for truth in sample.boxes.tolist()] * (sample.class_ids == class_id)
        hit = len(overlaps) and overlaps.max() >= iou
        if hit and sample.difficult[overlaps.argmax()]:
            continue
        if hit and (image, overlaps.argmax()) not in taken:
            taken.add((image, overlaps.argmax()))
        else:
            false += 1
        points.append((len(taken) / positives, len(taken) / (len(taken) + false)))
    recalls = np.linspace(0, 1, 11) if eleven_point else np.arange(1, positives + 1) / positives
    return np.mean([max((p for r, p in points if r >= recall), default=0) for recall in recalls])


def pycocotools_eval(dataset, detections):
    def entries(sample, boxes, class_ids):
        for (left, top, right, bottom), class_id in zip(boxes.tolist(), class_ids.tolist(), strict=True):
            bbox = [left, top, right - left, bottom - top]
            area = bbox[2] * bbox[3]
            yield {"image_id": sample.image_id, "category_id": class_id, "bbox": bbox, "area": area}

    labels = [
        {**entry, "iscrowd": int(crowd)}
        for s in dataset.samples
        for entry, crowd in zip(entries(s, s.boxes, s.class_ids), s.crowd, strict=True)
    ]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": sample.image_id} for sample in dataset.samples],
        "categories": [{"id": index} for index in range(len(CLASSES))],
        "annotations": [{**label, "id": index + 1} for index, label in enumerate(labels)],
    }
    truth.createIndex()
    results = [
        {**entry, "score": value}
        for sample, one in zip(dataset.samples, detections, strict=True)
        for entry, value in zip(entries(sample, one.xyxy, one.class_ids), one.scores, strict=True)
    ]
    judge = COCOeval(truth, truth.loadRes(results), "bbox")
    judge.evaluate()
    judge.accumulate()
    judge.summarize()
    return judge


def test_match_keeps_the_order_of_the_detections():
    sample = labelled([BOX, [20, 0, 30, 10], [40, 40, 90, 90]], difficult=[1], crowd=[2])
    boxes = [BOX, BOX, [20, 0, 30, 10], FAR, [0, 20, 10, 30], BOX]
    detections = found(boxes, [0.2, 0.9, 0.5, 0.5, 0.5, 1], [0, 0, 0, 0, 0, 1])
    assert match(detections, sample).tolist() == [0, 1, -1, -1, 0, 0]


def test_an_overlap_at_the_threshold_is_a_match():
    assert match(found([[0, 0, 10, 7]]), labelled([BOX]), 0.7).tolist() == [1]
    assert match(found([[0, 0, 10, 7]]), labelled([BOX]), 0.71).tolist() == [0]


def test_average_precision_of_a_known_list():
    scores, outcomes = np.array([0.5, 0.9, 0.7, 0.8]), np.array([1, 1, 0, -1])
    assert average_precision(scores, outcomes, 4) == pytest.approx((1 + 2 / 3) / 4)
    assert average_precision(scores, outcomes, 4, eleven_point=True) == pytest.approx((3 + 3 * 2 / 3) / 11)
    assert average_precision(scores[:0], outcomes[:0], 0) == 0


@settings(max_examples=20)
@given(seeds, st.sampled_from(["voc", "voc07"]), st.sampled_from([0.3, 0.5, 0.7]))
def test_voc_agrees_with_a_slow_version(seed, metric, iou):
    dataset, detections = crowded_case(seed, ignore="difficult")
    result = score(dataset, detections, metric, iou)
    assert result.ap
    for name, value in result.ap.items():
        assert value == pytest.approx(
            slow_voc_ap(dataset, detections, CLASSES.index(name), iou, metric == "voc07")
        )


@settings(max_examples=15)
@given(seeds, st.sampled_from([30, 400]))
def test_coco_agrees_with_pycocotools(seed, most):
    dataset, detections = crowded_case(seed, ignore="crowd", most=most)
    result, judge = score(dataset, detections, "coco"), pycocotools_eval(dataset, detections)
    assert [result.map, result.map_at(0.5), result.map_at(0.75)] == pytest.approx(judge.stats[:3], abs=1e-9)
    by_size = coco_map_by_size(dataset, detections)
    assert [by_size.get(size, -1) for size in ("small", "medium", "large")] == pytest.approx(judge.stats[3:6])
    for name, value in result.ap.items():
        assert value == pytest.approx(judge.eval["precision"][:, :, CLASSES.index(name), 0, -1].mean())


def test_a_class_with_no_objects_is_in_no_mean():
    result = score(dataset_of(labelled([BOX])), [found([BOX, FAR], class_ids=[0, 1])])
    assert (result.ap, result.map) == ({"cat": 1}, 1)
    assert score(Dataset((), CLASSES, (1, 2, 3)), []).map == 0


def test_miss_rate_reshapes_boxes_and_leaves_out_empty_images():
    person, wide = [40, 0, 60, 100], [0, 0, 100, 100]
    people = [labelled([person], name=f"{index}.png") for index in range(10)]
    # Five are found before the one false alarm, which comes at 0.1 an image, and three after it.
    detections = [found([wide], [0.9])] * 5 + [found([wide], [0.1])] * 3 + [found([FAR], [0.5]), found([])]
    result = score(dataset_of(*people, labelled([])), [*detections, found([BOX], [1])], "miss-rate")
    assert result.images == 10
    assert result.miss_rate == pytest.approx((0.5**4 * 0.2**5) ** (1 / 9))
    assert score(dataset_of(*people), [found([])] * 10, "miss-rate").miss_rate == 1


@given(*[st.lists(st.integers(0, 9), min_size=1)] * 2, st.floats(0, 1))
def test_det_curve_agrees_with_counting(positives, negatives, rate):
    positives, negatives = np.array(positives), np.array(negatives)
    points = [((negatives >= cut).mean(), (positives < cut).mean()) for cut in np.unique(positives)[::-1]]
    assert list(zip(*det_curve(positives, negatives), strict=True)) == points
    allowed = [(positives < cut).mean() for cut in range(11) if (negatives >= cut).mean() <= rate]
    assert miss_rate_at(positives, negatives, rate) == min(allowed)


def test_proposal_recall():
    samples = [labelled([BOX, FAR, [20, 20, 30, 30]], difficult=[2]), labelled([BOX, FAR])]
    proposals = [np.array([[0, 0, 10, 6], FAR]), np.empty((0, 4))]
    assert proposal_recall(samples, proposals) == {0.5: 0.5, 0.7: 0.25}


@pytest.mark.parametrize(("metric", "iou"), [("map", 0.5), ("voc", 0), ("voc", 50), ("coco", float("nan"))])
def test_wrong_arguments_are_refused(metric, iou):
    with pytest.raises(UsageError):
        score(dataset_of(), [], metric, iou)
