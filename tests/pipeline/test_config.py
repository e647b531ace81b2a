from pathlib import Path

import pytest

from relaxdet.errors import UsageError
from relaxdet.pipeline.config import assigned, chosen, presets, resolve
from relaxdet.pipeline.settings import Settings


@pytest.fixture
def config(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "config.yaml"
        path.write_bytes(text.encode(encoding))
        return path

    return write


def test_each_layer_beats_the_one_below_and_leaves_its_other_keys(config):
    inherited = {"seed": 1, "split": "train", "sdm": {"max_steps": 1, "samples": 101, "min_gain": 0.1}}
    path = config("seed: 2\nthreads: 2\nsdm:\n  max_steps: 2\n  samples: 102\n")
    layer = chosen(path, assigned(["seed=3", "sdm.max_steps=3"]), {"seed": 0, "threads": None})
    settings = resolve(inherited, layer)
    assert (settings.seed, settings.threads, settings.split) == (0, 2, "train")
    assert (settings.sdm.max_steps, settings.sdm.samples, settings.sdm.min_gain) == (3, 102, 0.1)
    assert settings.reloc == Settings().reloc


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_stay_as_typed(config, encoding):
    path = config("split: 2007\r\nclasses: [no, 010, crème]\r\nimages:\r\ndata: ~/photos\r\n", encoding)
    settings = resolve(chosen(path, {}, {}))
    assert (settings.split, settings.classes) == ("2007", ("no", "010", "crème"))
    assert (settings.images, settings.data) == (None, Path.home() / "photos")


@pytest.mark.parametrize(
    ("assignment", "expected"),
    [
        ("reloc.cost=1e-3", {"reloc": {"cost": 0.001}}),
        ("sdm.aspect = false", {"sdm": {"aspect": False}}),
        ("proposals.segmentation.k=[50, 100]", {"proposals": {"segmentation": {"k": [50, 100]}}}),
        ("classes=car, traffic light", {"classes": ["car", "traffic light"]}),
        ("data=a=b #1", {"data": "a=b #1"}),
        ("split=null", {}),
    ],
)
def test_set_reads_a_value(assignment, expected):
    assert resolve(chosen(None, assigned([assignment]), {})) == Settings.model_validate(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sed: 1", "Unknown setting sed. The nearest known one is seed."),
        ("sdm: {max_step: 1}", "Unknown setting sdm.max_step. The nearest known one is sdm.max_steps."),
        ("max_steps: 1", "Unknown setting max_steps. The nearest known one is sdm.max_steps."),
        ("relok: {cost: 1}", "Unknown setting relok.cost. The nearest known one is reloc.cost."),
        ("sdm: {max_steps: many}", "sdm.max_steps = 'many'"),
        ("sdm: 3", "sdm = 3: it is a section"),
        ("holdout: {folds: 2, members: 3}", "members cannot exceed folds"),
        ("sdm: {aspect: no}\nsdm: {samples: 200}", "config.yaml, line 2: not valid YAML: sdm is given twice"),
        ("seed: 1\n\tthreads: 2", "config.yaml, line 2: not valid YAML"),
        ("seed: !!python/name:os.getcwd", "not valid YAML"),
        ("- seed", "key: value"),
    ],
)
def test_a_bad_config_names_its_fault(config, text, message):
    with pytest.raises(UsageError) as raised:
        chosen(config(text), {}, {})
    assert message in str(raised.value)


def test_set_needs_a_value():
    with pytest.raises(UsageError, match="KEY=VALUE"):
        assigned(["seed"])


def test_every_preset_is_valid_from_any_folder_and_a_file_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recipes = Path(__file__).parents[2].glob("configs/*.yaml")
    assert list(presets()) == [path.stem for path in sorted(recipes)] != []
    for name, path in presets().items():
        assert chosen(name, {}, {}) == chosen(path, {}, {})
    Path(name).write_text("seed: 41")
    assert chosen(name, {}, {}) == {"seed": 41}
