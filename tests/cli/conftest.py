import shutil

import pytest

from relaxdet.data.images import read_image
from relaxdet.data.video import VideoWriter


@pytest.fixture
def photos(scenes, tmp_path):
    """The folder `photos`, with eight scenes. The last is empty."""
    folder = tmp_path / "photos"
    folder.mkdir()
    for index in range(8):
        shutil.copy(scenes / f"JPEGImages/scene-{index:04}.jpg", folder / f"{index}.jpg")
    return folder


@pytest.fixture
def clip(photos, tmp_path):
    """The same eight scenes as `clip.avi`, at ten frames a second."""
    with VideoWriter(tmp_path / "clip.avi", 10) as writer:
        for photo in sorted(photos.iterdir()):
            writer.write(read_image(photo))
    return writer.path


@pytest.fixture
def detect(cli, tiny_model):
    return lambda *arguments, status=0: cli("detect", "--model", tiny_model, *arguments, status=status)
