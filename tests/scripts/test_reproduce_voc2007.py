import importlib
import shutil
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest

from relaxdet.data.images import read_image
from relaxdet.data.loading import load_dataset
from relaxdet.errors import RelaxdetError
from relaxdet.evaluation.metrics import proposal_recall, score
from relaxdet.pipeline.model import load_model
from relaxdet.pipeline.parallel import Workers

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    recipe = importlib.import_module("reproduce_voc2007")
    from voc2007_paper import published, scoring, variants

TINY = (
    "detector={learners: 32, regions: 64, rounds: 1}",
    "sdm={max_steps: 2, samples: 600}",
    "reloc.boxes=400",
)
FEWER_CUES = {
    1: {"color_spaces": ["rgb"], "k": [50], "similarities": [["color", "texture", "size", "fill"]]},
    2: {"color_spaces": ["rgb"], "k": [50]},
    4: {"color_spaces": ["rgb"]},
    8: {},
}


def run(scenes, out, *more):
    changes = [f"--set={change}" for change in (*TINY, "augmentation.views=1")]
    recipe.main([f"--voc={scenes}", f"--out={out}", "--train-split=train", "--threads=1", *changes, *more])
    return (out / "report.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def out(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    run(scenes, folder)
    return folder


@pytest.fixture(scope="module")
def model(out):
    return load_model(out / "model-train")


@pytest.fixture(scope="module")
def test_set(scenes, model):
    return load_dataset(scenes, split="test", purpose="eval").select(model.classes)


def test_eight_cues_give_the_models_own_stages(model, test_set):
    for sample in test_set.samples:
        image = read_image(sample.image)
        ranked, stages = variants.search(model, image)[1], model.detect_stages(image)
        for method in (variants.COARSE, variants.DESCENT, variants.RELOCATED):
            ours, theirs = ranked[method, 8], stages[variants.STAGES[method]]
            assert len(theirs) or not len(sample.boxes)
            for column in ("xyxy", "scores", "class_ids"):
                np.testing.assert_array_equal(getattr(ours, column), getattr(theirs, column))


@pytest.mark.parametrize("cues", FEWER_CUES)
def test_each_point_of_figure_3_is_a_run_with_only_those_cues(out, model, test_set, cues):
    image = read_image(test_set.samples[0].image)
    proposals, ranked = variants.search(model, image)
    for method, aspect in ((variants.DESCENT, True), (variants.FIXED_ASPECT, False)):
        changes = {"proposals": {"segmentation": FEWER_CUES[cues]}, "sdm": {"aspect": aspect}}
        alone = load_model(out / "model-train", changes)
        stages = alone.detect_stages(image)
        # Boxes with equal features tie, and the order of proposals settles which is kept.
        for ours, theirs in ((variants.COARSE, "detector"), (method, "sdm")):
            np.testing.assert_array_equal(ranked[ours, cues].scores[:3], stages[theirs].scores[:3])
    tagged = proposals[variants.CUE_COUNTS.index(cues)]
    assert sorted(tagged.tolist()) == sorted(alone.propose(image, 100_000).xyxy.tolist())


def test_an_image_with_nothing_in_it(model):
    image = np.zeros((40, 60, 3), np.uint8)
    assert len(variants.search(model, image)[1][variants.RELOCATED, 8]) == len(
        model.detect(image, min_score=0)
    )


def test_the_page_holds_the_figures_of_the_evaluation_code(out, model, test_set):
    images = [read_image(sample.image) for sample in test_set.samples]
    found = [model.detect(image, min_score=0) for image in images]
    loose, tight = (score(test_set, found, "voc07", overlap) for overlap in (0.5, 0.7))
    proposals = [model.propose(image, 100_000).xyxy for image in images]
    recall = proposal_recall(test_set.samples, proposals)
    page = (out / "report.md").read_text(encoding="utf-8")
    rows = [line.strip("| ").split(" | ") for line in page.splitlines()]
    assert loose.map > 0.2
    assert [
        "8",
        f"{fmean(map(len, proposals)):,.0f}",
        "3,367",
        *(f"{r:.1%}" for r in recall.values()),
    ] in rows
    assert [row[-1] for row in rows if row[0] in ("ball", "**mAP**")] == [
        f"{100 * value:.1f}" for value in (loose.ap["ball"], loose.map)
    ]
    assert [row[3] for row in rows if row[:2] == ["0.7", "Mean of the classes"]] == [f"{100 * tight.map:.1f}"]
    plots = sorted(path.name for path in out.glob("*.png"))
    assert len(plots) == 3 and all(f"]({name})" in page for name in plots)


def test_a_second_run_does_only_what_is_missing(scenes, out, tmp_path, monkeypatch, capsys):
    copy = shutil.copytree(out, tmp_path / "copy")
    next(copy.glob("outcomes/*/*.npz")).unlink()
    searched = []
    monkeypatch.setattr(scoring, "search", lambda *given: searched.append(1) or variants.search(*given))
    before, after = (out / "report.md").read_text(encoding="utf-8"), run(scenes, copy)
    assert len(searched) == 1
    assert capsys.readouterr().err.count("is up to date") == 4
    assert after.partition("## Section 3.3")[0] == before.partition("## Section 3.3")[0]


def test_outcomes_are_not_reused_for_other_labels_or_another_model(out, model, test_set, tmp_path):
    one = replace(test_set, samples=test_set.samples[:1])
    moved = replace(one, samples=(replace(one.samples[0], boxes=one.samples[0].boxes + 1),))
    other = load_model(out / "model-train", {"sdm": {"candidates": 5}})
    with Workers(1) as workers:
        for pair in ((model, one), (model, one), (model, moved), (other, one)):
            scoring.measure(*pair, tmp_path, workers)
    assert len(list(tmp_path.glob("*/*.npz"))) == 3


def test_a_run_on_one_class_leaves_the_full_model(scenes, out, model, tmp_path):
    copy = shutil.copytree(out, tmp_path / "copy")
    page = run(scenes, copy, "--classes=ball", "--every=2")
    assert "5 images of `test`, one in 2" in page and "| ball |" in page and "| tree |" not in page
    assert load_model(copy / "model-train").fingerprint == model.fingerprint


def test_a_pass_that_disagrees_with_eval_is_refused(out, model, test_set):
    with Workers(1) as workers:
        figures = scoring.measure(model, test_set, out / "outcomes", workers)
    trial = recipe.commands.Trial(10, dict.fromkeys(model.stages, 0.0), {})
    with pytest.raises(RelaxdetError, match="relaxdet eval"):
        recipe.check_agreement(figures, trial)


@pytest.mark.parametrize(
    ("option", "cause"),
    [("--classes=bal", "ball"), ("--test-split=val", "val"), ("--set=proposals.ranking=true", "8 cues")],
)
def test_bad_options_fail_before_training(scenes, tmp_path, option, cause):
    with pytest.raises(SystemExit, match=cause):
        run(scenes, tmp_path, option)
    assert not list(tmp_path.iterdir())


def test_the_published_classes_average_to_the_published_means():
    columns = list(zip(*published.AP.values(), strict=True))[:3]
    assert [fmean(column) for column in columns] == pytest.approx(list(published.MAP.values())[:3], abs=0.06)
