"""What all tests share: seeded examples, synthetic scenes, a tiny trained model and the command line."""

from typing import NamedTuple

import pytest
from hypothesis import settings

# No deadline: the first example of a kernel compiles it.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

TINY = """
detector: {learners: 32, regions: 64, rounds: 1}
augmentation: {views: 1}
sdm: {max_steps: 1, samples: 600}
reloc: {boxes: 400}
features: {part_codes: 32}
"""


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Balls and trees in the VOC layout: 32 images in `train` and 10 in `test`. Do not change it."""
    from relaxdet.data.scenes import write_scenes

    return write_scenes(
        tmp_path_factory.mktemp("scenes"), {"train": 32, "test": 10}, classes=("ball", "tree")
    )


@pytest.fixture(scope="session")
def tiny_config(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "tiny.yaml"
    path.write_text(TINY)
    return path


@pytest.fixture(scope="session")
def tiny_model(scenes, tiny_config, tmp_path_factory):
    """The folder of a model with all four stages, trained on `scenes`. Do not change it."""
    import relaxdet

    folder = tmp_path_factory.mktemp("model")
    relaxdet.train(scenes, folder, config=tiny_config, threads=1)
    return folder


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder, and checks its exit status."""
    from relaxdet.cli.main import run

    monkeypatch.chdir(tmp_path)

    def command(*arguments, status=0):
        ran = Ran(run([str(argument) for argument in arguments]), *capsys.readouterr())
        assert ran.status == status, ran.err
        return ran

    return command
