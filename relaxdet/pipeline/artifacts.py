"""The `.npz` file that each stage writes, and the checks that a folder of them belongs together."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial, reduce
from io import BytesIO
from operator import or_
from pathlib import Path
from typing import Any

import numpy as np

from relaxdet.errors import RelaxdetError
from relaxdet.pipeline.chain import Parts
from relaxdet.pipeline.decision import Decision
from relaxdet.pipeline.migrations import FORMAT_VERSION, migrate
from relaxdet.pipeline.packing import pack, unpack
from relaxdet.results.files import replacing

STAGES = ("proposals", "detector", "sdm", "reloc")


def stages_of(detector_kind: str) -> tuple[str, ...]:
    """The stages that apply to a kind of detector."""
    return STAGES if detector_kind == "regionlets" else ("detector", "sdm")


@dataclass(frozen=True, eq=False)
class Artifact:
    stage: str
    settings: dict[str, Any]
    """Resolved, with the seed, and without paths, threads or memory."""
    classes: tuple[str, ...]
    split: str | None
    data: str
    """The fingerprint of the training images and labels."""
    trained_on: dict[str, str]
    """The fingerprint of each earlier stage."""
    parts: Parts
    decision: Decision | None
    held_out: dict[str, float]
    """AP at IoU 0.5 by class."""
    notes: tuple[str, ...]
    """What training chose and measured, for people."""
    fingerprint: str = ""
    format_version: int = FORMAT_VERSION
    """Of the file that it was read from."""

    @cached_property
    def applicable(self) -> tuple[str, ...]:
        return stages_of(self.settings["detector"]["kind"])


def artifact_path(folder: Path, stage: str) -> Path:
    return folder / f"{stage}.npz"


def save(artifact: Artifact, folder: Path) -> Artifact:
    """Write the file atomically, and return the artifact as a later run will read it."""
    arrays: dict[str, Any] = {}
    record = pack(artifact, artifact.stage, arrays)
    digest = hashlib.sha256(json.dumps(record, sort_keys=True).encode())
    for array in arrays.values():
        digest.update(array.tobytes())
    record["fingerprint"] = digest.hexdigest()[:16]
    with replacing(artifact_path(folder, artifact.stage)) as file:
        text = np.frombuffer(json.dumps(record).encode(), np.uint8)
        np.savez_compressed(file, format_version=FORMAT_VERSION, record=text, **arrays)
    return read(folder, artifact.stage)


def read(folder: Path, stage: str) -> Artifact:
    path = artifact_path(folder, stage)
    try:
        with zipfile.ZipFile(path) as archive:
            # Each member is read whole, so that its checksum is tested before numpy parses it.
            arrays = {
                name.removesuffix(".npy"): np.load(BytesIO(archive.read(name))) for name in archive.namelist()
            }
            if (version := int(arrays["format_version"])) > FORMAT_VERSION:
                raise RelaxdetError(
                    f"{path} has format {version}, from a newer relaxdet. Upgrade to open it."
                )
            migrate(arrays, version)
            artifact = unpack(Artifact, json.loads(arrays["record"].tobytes()), arrays)
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise RelaxdetError(f"{path} is damaged ({error}). Run `relaxdet train-{stage}` again.") from error
    if artifact.stage != stage:
        raise RelaxdetError(f"{path} holds the {artifact.stage} stage. Run `relaxdet train-{stage}` again.")
    return replace(artifact, format_version=version)


def read_stages(
    folder: Path, stages: tuple[str, ...], reader: Callable[[str], Artifact] | None = None
) -> list[Artifact]:
    """These stages, each of which must exist and have been trained on the ones before it."""
    artifacts: list[Artifact] = []
    for stage in stages:
        path = artifact_path(folder, stage)
        if not path.exists():
            raise RelaxdetError(
                f"{path} is missing. Run `relaxdet train-{stage}` first, or `relaxdet train`."
            )
        artifact = reader(stage) if reader else read(folder, stage)
        if artifact.trained_on != fingerprints(artifacts):
            raise RelaxdetError(
                f"{path} is stale: an earlier stage has changed since it was trained. "
                f"Run `relaxdet train-{stage}` again, or `relaxdet train`."
            )
        artifacts.append(artifact)
    return artifacts


def read_folder(folder: Path) -> list[Artifact]:
    """All the stages that a folder holds."""
    present = [stage for stage in STAGES if artifact_path(folder, stage).exists()]
    if not present:
        raise RelaxdetError(f"{folder} holds no model. Run `relaxdet train --data PATH --model {folder}`.")
    read_once = cache(partial(read, folder))
    applicable = read_once("detector").applicable if "detector" in present else STAGES
    count = max((index + 1 for index, stage in enumerate(applicable) if stage in present), default=1)
    return read_stages(folder, applicable[:count], read_once)


def fingerprints(artifacts: list[Artifact]) -> dict[str, str]:
    return {artifact.stage: artifact.fingerprint for artifact in artifacts}


def all_parts(artifacts: Sequence[Artifact]) -> Parts:
    return reduce(or_, (artifact.parts for artifact in artifacts), Parts())
