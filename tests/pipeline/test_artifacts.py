"""A model is the same however it was trained, and its folder is reused only while it matches."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from relaxdet.errors import RelaxdetError, UsageError
from relaxdet.pipeline import artifacts
from relaxdet.pipeline.artifacts import STAGES
from relaxdet.pipeline.model import BUNDLED, load_model
from relaxdet.pipeline.stage_settings import changed_setting
from tests.pipeline.drawn_sets import drawn, train, with_samples


@pytest.fixture(scope="module")
def dataset():
    return drawn(4, [("disc", 32), ("roof", 32)])


@pytest.fixture(scope="module")
def original(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    train(dataset, folder)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


def retrain(dataset, folder, stages=STAGES, **settings):
    """The stages that were reused."""
    said = []
    train(dataset, folder, stages, say=said.append, **settings)
    return [stage for stage in STAGES if f"The {stage} stage is up to date." in said]


def fingerprint(folder):
    return load_model(folder).fingerprint


@pytest.mark.parametrize("run", [{"threads": 3}, {"memory_gb": 0.002}], ids=str)
def test_threads_and_memory_do_not_change_the_model(dataset, original, tmp_path, run):
    assert train(dataset, tmp_path, **run).fingerprint == fingerprint(original)


def test_stages_in_separate_runs_give_the_same_model(dataset, original, tmp_path):
    for stage in STAGES:
        train(dataset, tmp_path, [stage])
    assert fingerprint(tmp_path) == fingerprint(original)


def test_training_resumes_and_repairs(dataset, original, folder):
    assert retrain(dataset, folder) == list(STAGES)
    (folder / "reloc.npz").unlink()
    (folder / "sdm.npz").write_bytes(b"cut short")
    assert retrain(dataset, folder) == ["proposals", "detector"]
    assert fingerprint(folder) == fingerprint(original)


def test_a_changed_setting_retrains_from_its_stage(dataset, original, folder):
    assert retrain(dataset, folder, reloc={"cost": 0.1}) == ["proposals", "detector", "sdm"]
    assert fingerprint(folder) != fingerprint(original)


def test_a_later_stage_goes_stale(dataset, folder):
    with pytest.raises(RelaxdetError, match=r"reloc\.npz is stale.*train-reloc"):
        train(dataset, folder, ["sdm"], sdm={"samples": 100})


def test_a_stage_refuses_earlier_ones_from_other_data_or_settings(dataset, original, folder):
    first, *rest = dataset.samples
    for change in [
        {"boxes": first.boxes + 1},
        {"image": 255 - first.image},
        {"crowd": np.array([True, False])},
    ]:
        with pytest.raises(UsageError, match="other images or labels"):
            train(with_samples(dataset, [replace(first, **change), *rest]), folder, ["reloc"])
    with pytest.raises(UsageError, match="other classes"):
        train(dataset.select(["roof", "disc"]), folder, ["reloc"])
    with pytest.raises(UsageError, match=r"detector\.npz .*detector\.learners"):
        train(dataset, folder, ["reloc"], detector={"learners": 64})
    assert fingerprint(folder) == fingerprint(original)


def test_other_labels_reuse_nothing(dataset, folder):
    assert retrain(with_samples(dataset, dataset.samples[:3]), folder) == []


@pytest.mark.parametrize("stage", STAGES[:-1])
def test_a_missing_stage_is_named(folder, stage):
    (folder / f"{stage}.npz").unlink()
    with pytest.raises(RelaxdetError, match=f"{stage}.npz is missing.*train-{stage}"):
        load_model(folder)


def test_damage_anywhere_is_reported_or_harmless(folder):
    path, rng = folder / "reloc.npz", np.random.default_rng(0)
    whole, votes = path.read_bytes(), artifacts.read(folder, "reloc").parts.relocator.votes
    for length in (0, 3, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(RelaxdetError, match=r"reloc\.npz is damaged.*train-reloc"):
            load_model(folder)
    votes_start = whole.index(b"relocator.votes")
    for place in [*rng.integers(len(whole), size=100), *range(votes_start, votes_start + 200)]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :])
        try:
            assert np.array_equal(artifacts.read(folder, "reloc").parts.relocator.votes, votes)
        except RelaxdetError as error:
            assert "damaged" in str(error)


def test_files_of_another_stage_program_or_version(folder):
    shutil.copy(folder / "sdm.npz", folder / "reloc.npz")
    with pytest.raises(RelaxdetError, match="holds the sdm stage"):
        load_model(folder)
    np.savez(folder / "reloc.npz", weights=np.zeros(3))
    with pytest.raises(RelaxdetError, match="damaged"):
        load_model(folder)
    np.savez(folder / "reloc.npz", format_version=artifacts.FORMAT_VERSION + 1)
    with pytest.raises(RelaxdetError, match=r"^\S+ has format \d+, from a newer relaxdet"):
        load_model(folder)


def test_only_settings_of_detection_can_change_on_loading(original):
    assert load_model(original, {"proposals": {"top": 7}}).fingerprint != fingerprint(original)
    with pytest.raises(UsageError, match=r"detector\.learners"):
        load_model(original, {"detector": {"learners": 64}})


def test_a_setting_that_an_older_artifact_lacks_had_its_default():
    assert changed_setting({"sdm": {}}, {"sdm": {"ranked": "ends"}}, "reloc") is None
    assert changed_setting({"sdm": {}}, {"sdm": {"ranked": "path"}}, "reloc") == "sdm.ranked"
    with pytest.raises(UsageError, match=r"detector\.detail"):
        load_model("pedestrian", {"detector": {"detail": 0.4}})


def test_rescoring_weights_of_format_1_keep_their_clues():
    with np.load(BUNDLED / "pedestrian" / "reloc.npz") as saved:
        assert saved["format_version"] == 1
        old = saved["reloc.decision.rescoring.weights"][0].tolist()
    weights = load_model("pedestrian").artifacts[-1].decision.rescoring.weights
    assert weights.tolist() == [[*old[:9], 0, 0, 0, *old[9:]]]
