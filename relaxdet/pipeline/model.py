"""A trained model, ready to detect."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from relaxdet.boxes import clip, paired_iou, suppress
from relaxdet.data.dataset import Sample
from relaxdet.data.images import as_bgr
from relaxdet.detections import Detections
from relaxdet.errors import RelaxdetError, UsageError
from relaxdet.features.scene import Scene
from relaxdet.pipeline.artifacts import Artifact, all_parts, fingerprints, read_folder
from relaxdet.pipeline.chain import Chain
from relaxdet.pipeline.config import resolve
from relaxdet.pipeline.framing import Tile
from relaxdet.pipeline.image_keys import image_key
from relaxdet.pipeline.relabelling import wanted_classes
from relaxdet.pipeline.settings import Settings
from relaxdet.pipeline.stage_settings import AT_DETECTION, changed_setting
from relaxdet.pipeline.summary import Summary
from relaxdet.proposals.cues import segment_boxes

BUNDLED = Path(__file__).resolve().parent.parent / "models"
_SAME_OBJECT = 0.7
_REFINE_REACH = 0.4


@dataclass(frozen=True, eq=False)
class Model:
    artifacts: tuple[Artifact, ...]
    settings: Settings

    @property
    def classes(self) -> tuple[str, ...]:
        return self.artifacts[0].classes

    @property
    def stages(self) -> tuple[str, ...]:
        return tuple(artifact.stage for artifact in self.artifacts)

    @property
    def held_out(self) -> dict[str, dict[str, float]]:
        return Summary(self.artifacts).held_out

    @property
    def fingerprint(self) -> str:
        """Of all that decides the results."""
        identity = [fingerprints(list(self.artifacts)), self.settings.recipe(), self.settings.classes]
        return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]

    @cached_property
    def chain(self) -> Chain:
        return Chain(all_parts(self.artifacts), self.settings)

    def detect(
        self,
        image: str | PathLike[str] | Image.Image | np.ndarray,
        *,
        order: str = "bgr",
        min_score: float | None = None,
        recall: float | None = None,
    ) -> Detections:
        """The objects in an image, best first. Safe to call from several threads.

        By default each class is cut at its best-F1 threshold. `recall` takes the thresholds that reached that
        recall on held-out images, and `min_score=0` gives the whole ranked list.
        """
        last = self._detecting()[-1]
        return self.decide(self._ranked(as_bgr(image, order), [last])[last.stage], min_score, recall)

    def detect_stages(self, image: np.ndarray) -> dict[str, Detections]:
        """The whole ranked list of the pipeline that ends with each stage."""
        return self._ranked(image, self._detecting())

    def decide(
        self, ranked: Detections, min_score: float | None = None, recall: float | None = None
    ) -> Detections:
        """Cut a ranked list, and leave each object one label."""
        if min_score is not None and recall is not None:
            raise UsageError("Give a minimum score or a recall, not both.")
        if not all(value is None or 0 <= value <= 1 for value in (min_score, recall)):
            raise UsageError("A minimum score or a recall lies between 0 and 1.")
        if min_score == 0:
            return ranked
        decision = self._detecting()[-1].decision
        assert decision
        kept = ranked[
            ranked.scores >= (min_score or decision.calibration.thresholds(recall)[ranked.class_ids])
        ]
        # A second label may be the right one, so dropping it would cost the recall that was asked for.
        return kept if recall is not None else kept[suppress(kept.xyxy, kept.scores, _SAME_OBJECT)]

    def propose(self, image: np.ndarray, top: int) -> Detections:
        """At most `top` boxes that may hold any of the classes, best first."""
        if "proposals" not in self.stages:
            raise UsageError(
                "A coarse-to-fine model makes no proposals. Run `relaxdet propose` without --model."
            )
        found = [tile.to_photo(self.chain.proposals(scene, None, top)) for tile, scene in self._scenes(image)]
        places = np.concatenate([np.arange(len(boxes)) for boxes in found])
        return _as_proposals(np.vstack(found)[np.argsort(places, kind="stable")[:top]], image)

    def refine(self, image: np.ndarray, detections: Detections) -> Detections:
        """The same detections in the same order, tightened. Classes that the model lacks stay as they are."""
        if "sdm" not in self.stages:
            raise RelaxdetError("Refining needs supervised descent. Run `relaxdet train-sdm` first.")
        own_ids = [self.classes.index(name) if name in self.classes else -1 for name in detections.labels]
        class_ids, boxes = np.array(own_ids, np.int64), detections.xyxy.copy()
        waiting = class_ids >= 0
        for tile, scene in self._scenes(image):
            rows = np.flatnonzero(waiting & tile.owns(tile.from_photo(boxes)))
            starts = clip(tile.from_photo(boxes[rows]), scene.width, scene.height)
            moved = tile.to_photo(self.chain.tighten(scene, starts, class_ids[rows]))
            # A box that ran far has left its object for another, or for nothing.
            near = paired_iou(moved, boxes[rows]) >= _REFINE_REACH
            boxes[rows[near]], waiting[rows] = clip(moved[near], image.shape[1], image.shape[0]), False
        return replace(detections, xyxy=boxes)

    def trained_on(self, sample: Sample) -> bool:
        return bool((self.chain.setup.image_keys == np.uint64(image_key(sample.image))).any())

    def describe(self) -> list[str]:
        return [
            f"format version: {max(artifact.format_version for artifact in self.artifacts)}",
            f"stages: {', '.join(f'{a.stage} ({a.fingerprint})' for a in self.artifacts)}",
            f"kind: {self.settings.detector.kind}",
            f"seed: {self.settings.seed}",
            f"split: {self.artifacts[0].split or 'none'}",
            *Summary(self.artifacts).lines(),
        ]

    def _detecting(self) -> list[Artifact]:
        if "detector" not in self.stages:
            raise RelaxdetError(
                "The model has only its proposals so far. Run `relaxdet train-detector` next."
            )
        return [artifact for artifact in self.artifacts if artifact.decision]

    def _scenes(self, image: np.ndarray) -> Iterator[tuple[Tile, Scene]]:
        setup = self.chain.setup
        return ((tile, Scene(tile.image, setup.channels)) for tile in setup.framing.tiles(image))

    def _ranked(self, image: np.ndarray, endings: list[Artifact]) -> dict[str, Detections]:
        by_tile = [
            [self.chain.on_tile(ending.stage, tile, scene, None) for ending in endings]
            for tile, scene in self._scenes(image)
        ]
        wanted = np.isin(self.classes, self.settings.classes or self.classes)
        ranked = {}
        for ending, parts in zip(endings, zip(*by_tile, strict=True), strict=True):
            assert ending.decision
            found = ending.decision.ranked(Detections.join(parts), self.settings.suppression)
            found = replace(
                found, xyxy=clip(found.xyxy, image.shape[1], image.shape[0]), classes=self.classes
            )
            ranked[ending.stage] = found[wanted[found.class_ids]]
        return ranked


def load_model(source: str | PathLike[str], overrides: Mapping[str, Any] | None = None) -> Model:
    """The model in a folder, or a bundled one by name. `overrides` are nested settings."""
    folder = Path(source)
    if not folder.is_dir():
        names = sorted(path.parent.name for path in BUNDLED.glob("*/detector.npz"))
        if str(source) not in names:
            bundled = f" or a bundled model ({', '.join(names)})" if names else ""
            raise RelaxdetError(f"{source} is not a model folder{bundled}. Run `relaxdet train` to make one.")
        folder = BUNDLED / str(source)
    artifacts = read_folder(folder)
    last = artifacts[-1]
    settings = resolve(last.settings, dict(overrides or {}))
    if changed := changed_setting(last.settings, settings.recipe(), last.stage, AT_DETECTION):
        raise UsageError(f"{source} was trained with another value of {changed}. Train again to change it.")
    wanted_classes(last.classes, settings.classes)  # Refuses a name that the model lacks.
    return Model(tuple(artifacts), settings)


def propose_untrained(image: np.ndarray, settings: Settings, top: int) -> Detections:
    """Segmentation's boxes alone, which need no labels."""
    return _as_proposals(segment_boxes(image, settings.proposals.segmentation)[0][:top], image)


def _as_proposals(boxes: np.ndarray, image: np.ndarray) -> Detections:
    """Scores only record the order."""
    scores, class_ids = 1 / np.arange(1, len(boxes) + 1), np.zeros(len(boxes), np.int64)
    return Detections(clip(boxes, image.shape[1], image.shape[0]), scores, class_ids, ("object",))
