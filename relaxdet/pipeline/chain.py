"""The trained stages, run one after another on a scene. Training and detection share this."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from relaxdet.boxes import suppress
from relaxdet.detections import Detections
from relaxdet.detectors.coarse_to_fine.detector import CoarseToFineDetector
from relaxdet.detectors.regionlets.detector import RegionletsDetector
from relaxdet.detectors.verifier import Verifier
from relaxdet.features.scene import Scene
from relaxdet.localization.descent import Descent
from relaxdet.localization.relocalization import Relocator
from relaxdet.pipeline.framing import Tile
from relaxdet.pipeline.settings import Settings
from relaxdet.pipeline.setup import Setup
from relaxdet.proposals.proposer import Proposer

_CANDIDATE_OVERLAP = 0.7
_LARGEST_FALL = 2.0
"""Of a raw score on moving: the cascade may reject the new box outright."""


@dataclass(frozen=True, eq=False)
class Parts:
    """What the stages learn. Each artifact holds its own stage's."""

    setup: Setup | None = None
    proposer: Proposer | None = None
    regionlets: RegionletsDetector | None = None
    coarse_to_fine: CoarseToFineDetector | None = None
    confident: np.ndarray | None = None
    """The raw score from which each class's detections are worth moving."""
    descent: Descent | None = None
    relocator: Relocator | None = None
    verifier: Verifier | None = None

    def __or__(self, other: "Parts") -> "Parts":
        return replace(self, **{name: part for name, part in vars(other).items() if part is not None})


@dataclass(frozen=True, eq=False)
class Chain:
    """Scores are raw and boxes unsuppressed. `member` picks a held-out model; `None` is their mean."""

    parts: Parts
    settings: Settings

    @property
    def setup(self) -> Setup:
        assert self.parts.setup
        return self.parts.setup

    @property
    def detector(self) -> RegionletsDetector | CoarseToFineDetector:
        detector = self.parts.regionlets or self.parts.coarse_to_fine
        assert detector
        return detector

    def top(self, scene: Scene) -> int:
        """How many proposals the detector gets."""
        assert self.parts.proposer
        return self._for_area(self.settings.proposals.top or self.parts.proposer.top, scene)

    def proposals(self, scene: Scene, member: int | None, top: int | None = None) -> np.ndarray:
        assert self.parts.proposer
        return self.parts.proposer.propose(
            scene, self.settings.proposals.segmentation, top or self.top(scene), member
        )

    def run(self, stage: str, scene: Scene, member: int | None) -> Detections:
        """The output of `detector`, `sdm` or `reloc`, running the stages before it once a scene."""
        if stage not in scene.results:
            steps: dict[str, Callable[[], Detections]] = {
                "detector": lambda: self.shortlist(scene, self._find(scene, member)),
                "sdm": lambda: self._search(scene, self.run("detector", scene, member), member),
                "reloc": lambda: self.relocate(scene, self.run("sdm", scene, member), member),
            }
            scene.results[stage] = steps[stage]()
        return scene.results[stage]

    def on_tile(self, stage: str, tile: Tile, scene: Scene, member: int | None) -> Detections:
        """The detections that a tile answers for, verified at the end, in the photo's pixels."""
        found = self.run(stage, scene, member)
        found = found[tile.owns(found.xyxy)]
        if stage == "reloc" and self.parts.verifier:
            rows, scores = self._confident(found), found.scores.copy()
            scores[rows] += self.parts.verifier.bonus(scene, found.xyxy[rows], found.class_ids[rows], member)
            found = replace(found, scores=scores)
        return replace(found, xyxy=tile.to_photo(found.xyxy))

    def _find(self, scene: Scene, member: int | None) -> Detections:
        if isinstance(self.detector, CoarseToFineDetector):
            return self.detector.find(scene, member)
        return self.detector.classify(scene, self.proposals(scene, member), member)

    def shortlist(self, scene: Scene, found: Detections) -> Detections:
        """The best detections, without near copies."""
        usual = 100 + 25 * len(self.setup.classes) + 10 * self.setup.most_objects
        limit = self._for_area(self.settings.sdm.candidates or usual, scene)
        return found[suppress(found.xyxy, found.scores, _CANDIDATE_OVERLAP, found.class_ids, limit)]

    def _search(self, scene: Scene, coarse: Detections, member: int | None) -> Detections:
        return self.searched(coarse, self.descend(scene, coarse, member))

    def searched(self, coarse: Detections, stops: list[Detections]) -> Detections:
        """One list from `descend`'s, in which a box that never moved stands once."""
        rows = self._confident(coarse)
        return Detections.join([stops[0], *(stop[rows] for stop in stops[1:])])

    def descend(self, scene: Scene, found: Detections, member: int | None) -> list[Detections]:
        """The same rows at each point of their paths that is ranked, last first. Only confident ones move."""
        assert self.parts.descent
        settings, rows = self.settings.sdm, self._confident(found)
        start = found[rows]
        path = self.parts.descent.path(scene, start.xyxy, start.class_ids, member, settings.aspect)[1:]
        stops = [found]
        for moved in path[-1:] if settings.ranked == "ends" else path:
            boxes, scores = found.xyxy.copy(), found.scores.copy()
            rescored = self.detector.score(scene, moved, start.class_ids, member)
            boxes[rows], scores[rows] = moved, np.maximum(rescored, start.scores - _LARGEST_FALL)
            stops.insert(0, replace(found, xyxy=boxes, scores=scores))
        if settings.ranked == "mean":
            return [replace(stops[0], scores=np.mean([stop.scores for stop in stops], axis=0))]
        return stops

    def relocate(self, scene: Scene, found: Detections, member: int | None) -> Detections:
        """The same rows and scores, with the confident ones moved."""
        rows, boxes = self._confident(found), found.xyxy.copy()
        boxes[rows] = self._relocated(scene, boxes[rows], found.class_ids[rows], member)
        return replace(found, xyxy=boxes)

    def _relocated(
        self, scene: Scene, boxes: np.ndarray, class_ids: np.ndarray, member: int | None
    ) -> np.ndarray:
        assert self.parts.relocator and self.parts.regionlets
        return self.parts.relocator.relocate(self.parts.regionlets, scene, boxes, class_ids, member)

    def _confident(self, found: Detections) -> np.ndarray:
        assert self.parts.confident is not None
        return np.flatnonzero(found.scores >= self.parts.confident[found.class_ids])

    def tighten(self, scene: Scene, boxes: np.ndarray, class_ids: np.ndarray) -> np.ndarray:
        """Boxes from any source through descent and, if it is trained, re-localization."""
        assert self.parts.descent
        boxes = self.parts.descent.descend(scene, boxes, class_ids, None, self.settings.sdm.aspect)
        return self._relocated(scene, boxes, class_ids, None) if self.parts.relocator else boxes

    def _for_area(self, count: int, scene: Scene) -> int:
        """A larger scene than usual may hold more objects."""
        return int(count * max(1, scene.width * scene.height / self.setup.usual_pixels))
