import json
from dataclasses import replace

import pytest

from relaxdet.data.dataset import SKIPPED_IMAGE, Flaw
from relaxdet.errors import RelaxdetError, UsageError
from relaxdet.evaluation.metrics import METRICS
from relaxdet.pipeline.evaluate import evaluate
from relaxdet.pipeline.parallel import Workers
from relaxdet.results.writers import FORMATS, open_results
from tests.evaluation.cases import ScriptedModel, dataset_of, labelled

CAT, DOG = [0, 0, 40, 40], [50, 0, 90, 40]
DATA = dataset_of(labelled([CAT, DOG], [0, 1]), labelled([], name="empty.png", image_id=2))


def run(source, dataset=DATA, **options):
    with Workers(1) as workers:
        return evaluate(dataset, source, workers, **options)


def test_a_model_is_scored_on_the_classes_that_it_shares_by_name(tmp_path):
    result = run(ScriptedModel())
    result.write_json(tmp_path / "eval.json")
    figures = json.loads((tmp_path / "eval.json").read_text())
    expected = {"metric": "voc", "map": 0.5, "ap": {"dog": 0, "cat": 1}, "precision": 0.5, "recall": 0.5}
    assert figures.items() >= (expected | {"count_error": 1, "false_alarms_per_empty_image": 1}).items()
    assert "data has them: bird" in result.notes[0] and "model has them: zebra" in result.notes[1]
    assert result.lines()[2:6] == [
        "class  objects      AP  precision  recall  count error",
        "dog          1    0.0%          -    0.0%         0.50",
        "cat          1  100.0%      50.0%  100.0%         0.50",
        "all          2   50.0%      50.0%   50.0%         1.00",
    ]
    assert result.lines()[-1] == "mAP 50.0% (VOC, all points, IoU 0.5)"


def test_stages_show_what_descent_earns():
    result = run(ScriptedModel(), stages=True, classes=["cat"])
    stages = result.as_json()["stages"]
    assert [(stage["map"], stage["map70"]) for stage in stages.values()] == [(1, 0), (1, 1)]
    assert "all at IoU 0.7      0.0%     100.0%" in result.lines()


def test_a_model_set_to_some_classes_is_not_blamed_for_the_others():
    assert run(ScriptedModel(classes=("cat",))).ap == {"cat": 1}


def test_min_score_moves_the_operating_point_only():
    result = run(ScriptedModel(), min_score=0.1)
    assert (result.map, result.overall.precision) == (0.5, 0.25)


def test_training_accuracy_is_called_so_beside_the_held_out_figure():
    text = "\n".join(run(ScriptedModel(trained_on=["a.png"])).lines())
    assert "mAP (training accuracy) 50.0%" in text
    assert "trained on 1 of the 2 images. Its held-out mAP at IoU 0.5 is 30.0%." in text


def test_an_unreadable_image_is_reported_and_costs_no_other(tmp_path):
    broken = labelled([CAT], name="broken.jpg", image=tmp_path / "broken.jpg")
    broken.image.write_text("not an image")
    result = run(ScriptedModel(), dataset_of(broken, *DATA.samples))
    assert (result.map, result.images) == (0.5, 2)
    assert ["broken.jpg" in message for message in result.unreadable] == [True]
    assert result.lines()[-1] == "The figures leave out 1 unreadable image."
    with pytest.raises(RelaxdetError, match=r"broken\.jpg"):
        run(ScriptedModel(), dataset_of(broken))


def test_an_image_skipped_on_loading_is_in_the_json_and_the_report(tmp_path):
    dataset = replace(DATA, flaws=(Flaw("junk.jpg", SKIPPED_IMAGE, "damaged"),))
    result = run(ScriptedModel(), dataset, report=tmp_path / "report.html")
    assert result.as_json()["unreadable"] == ["junk.jpg: image skipped: damaged"]
    assert "junk.jpg" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("format", FORMATS)
def test_a_models_file_scores_as_the_model_does_and_an_empty_one_scores_0(tmp_path, format, metric):
    model, path = ScriptedModel(), tmp_path / f"results.{format}"
    for samples, expected in (DATA.samples, 1), ((), 0):
        with open_results(path, format, model.classes, (1, 2, 3)) as writer:
            for sample in samples:
                writer.add(sample.name, sample.image_id, model.detect(sample.image, min_score=0))
        result = run(path, metric=metric, classes=["cat"])
        assert result.as_json()["ap"] == {"cat": expected}
        assert f"{expected:.1%}" in result.lines()[3]
    assert run(model, metric=metric, classes=["cat"]).map == 1


def test_each_metric_adds_its_own_figures():
    figures = run(ScriptedModel(), metric="coco").as_json()
    assert (figures["map50"], figures["map75"], figures["map_medium"]) == (0.5, 0.5, 0.5)
    result = run(ScriptedModel(), metric="miss-rate")
    assert result.as_json()["miss_rate"] == pytest.approx(0.5)
    assert result.lines()[-1].startswith(
        "Log-average miss rate 50.0% (IoU 0.5, boxes at aspect 0.41, 1 image"
    )


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"classes": ["bird"]}, UsageError, "model has no class 'bird'"),
        ({"classes": ["zebra"]}, UsageError, "no class 'zebra'"),
        ({"iou": 50}, UsageError, "IoU"),
        ({"dataset": replace(DATA, classes=("a", "b", "c"))}, RelaxdetError, "no name in common"),
        ({"dataset": dataset_of(labelled([]))}, RelaxdetError, "no objects"),
    ],
)
def test_what_cannot_be_scored_is_refused_and_leaves_no_report(tmp_path, options, error, cause):
    with pytest.raises(error, match=cause):
        run(ScriptedModel(), report=tmp_path / "report.html", **options)
    assert not list(tmp_path.iterdir())


def test_a_file_has_no_stages(tmp_path):
    with pytest.raises(UsageError, match="--model"):
        run(tmp_path / "results.json", stages=True)
