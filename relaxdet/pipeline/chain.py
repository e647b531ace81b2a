"""The trained stages, run one after another on a scene. Training and detection share this."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import numpy as np

from relaxdet.boxes import suppress
from relaxdet.detections import Detections
from relaxdet.detectors.coarse_to_fine.detector import CoarseToFineDetector
from relaxdet.detectors.regionlets.detector import RegionletsDetector
from relaxdet.features.scene import Scene
from relaxdet.localization.descent import Descent
from relaxdet.localization.relocalization import Relocator
from relaxdet.pipeline.framing import Tile
from relaxdet.pipeline.settings import Settings
from relaxdet.pipeline.setup import Setup
from relaxdet.proposals.proposer import Proposer
from relaxdet.proposals.settings import SegmentationSettings

_CANDIDATE_OVERLAP = 0.7


@dataclass(frozen=True, eq=False)
class Parts:
    """What the stages learn. Each artifact holds its own stage's."""

    setup: Setup | None = None
    proposer: Proposer | None = None
    regionlets: RegionletsDetector | None = None
    coarse_to_fine: CoarseToFineDetector | None = None
    descent: Descent | None = None
    relocator: Relocator | None = None

    def __or__(self, other: "Parts") -> "Parts":
        return Parts(*(getattr(other, part.name) or getattr(self, part.name) for part in fields(self)))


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

    @property
    def segmentation(self) -> SegmentationSettings | None:
        return self.settings.proposals.segmentation if self.settings.proposals.segments else None

    def top(self, scene: Scene) -> int:
        """How many proposals the detector gets."""
        assert self.parts.proposer
        return self._for_area(self.settings.proposals.top or self.parts.proposer.top, scene)

    def proposals(self, scene: Scene, member: int | None, top: int | None = None) -> np.ndarray:
        assert self.parts.proposer
        return self.parts.proposer.propose(scene, self.segmentation, top or self.top(scene), member)

    def run(self, stage: str, scene: Scene, member: int | None) -> Detections:
        """The output of `detector`, `sdm` or `reloc`, running the stages before it once a scene."""
        if stage not in scene.results:
            steps: dict[str, Callable[[], Detections]] = {
                "detector": lambda: self.shortlist(scene, self._find(scene, member)),
                "sdm": lambda: self.descend(scene, self.run("detector", scene, member), member),
                "reloc": lambda: self.relocate(scene, self.run("sdm", scene, member), member),
            }
            scene.results[stage] = steps[stage]()
        return scene.results[stage]

    def on_tile(self, stage: str, tile: Tile, scene: Scene, member: int | None) -> Detections:
        """The detections that a tile answers for, in the photo's pixels."""
        found = self.run(stage, scene, member)
        found = found[tile.owns(found.xyxy)]
        return replace(found, xyxy=tile.to_photo(found.xyxy))

    def _find(self, scene: Scene, member: int | None) -> Detections:
        if isinstance(self.detector, CoarseToFineDetector):
            return self.detector.find(scene, member)
        return self.detector.classify(scene, self.proposals(scene, member), member)

    def shortlist(self, scene: Scene, found: Detections) -> Detections:
        """The confident detections, which alone are worth moving."""
        usual = 100 + 15 * len(self.setup.classes) + 8 * self.setup.most_objects
        limit = self._for_area(self.settings.sdm.candidates or usual, scene)
        return found[suppress(found.xyxy, found.scores, _CANDIDATE_OVERLAP, found.class_ids, limit)]

    def descend(self, scene: Scene, found: Detections, member: int | None) -> Detections:
        """The coarse detections, and where descent takes them, as the detector scores them there."""
        assert self.parts.descent
        boxes = self.parts.descent.descend(
            scene, found.xyxy, found.class_ids, member, self.settings.sdm.aspect
        )
        scores = self.detector.score(scene, boxes, found.class_ids, member)
        return replace(found, xyxy=boxes, scores=np.maximum(scores, found.scores - 2))

    def relocate(self, scene: Scene, found: Detections, member: int | None) -> Detections:
        assert self.parts.relocator and self.parts.regionlets
        moved = self.parts.relocator.relocate(
            self.parts.regionlets, scene, found.xyxy, found.class_ids, member
        )
        return replace(found, xyxy=moved)

    def tighten(self, scene: Scene, boxes: np.ndarray, class_ids: np.ndarray) -> np.ndarray:
        """Boxes from any source through descent and, if it is trained, re-localization."""
        assert self.parts.descent
        boxes = self.parts.descent.descend(scene, boxes, class_ids, None, self.settings.sdm.aspect)
        found = Detections(boxes, np.zeros(len(boxes)), class_ids)
        return self.relocate(scene, found, None).xyxy if self.parts.relocator else boxes

    def _for_area(self, count: int, scene: Scene) -> int:
        """A larger scene than usual may hold more objects."""
        return int(count * max(1, scene.width * scene.height / self.setup.usual_pixels))
