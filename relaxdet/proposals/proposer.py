"""The sources of proposals and their ranking, composed."""

from dataclasses import dataclass

import numpy as np

from relaxdet.features.scene import Scene
from relaxdet.proposals.cues import segment_boxes
from relaxdet.proposals.priors import prior_boxes
from relaxdet.proposals.ranking import Ranker
from relaxdet.proposals.settings import SegmentationSettings


@dataclass(frozen=True, eq=False)
class Proposer:
    priors: np.ndarray | None
    """(k, 2) shapes of prior boxes."""
    ranker: Ranker | None
    top: int
    """How many proposals the detector gets in a scene of the usual size."""

    def unranked(self, scene: Scene, segmentation: SegmentationSettings | None) -> np.ndarray:
        sources = [] if segmentation is None else [segment_boxes(scene.image, segmentation)[0]]
        if self.priors is not None:
            sources.append(prior_boxes(self.priors, scene.width, scene.height))
        return np.vstack(sources)

    def propose(
        self, scene: Scene, segmentation: SegmentationSettings | None, top: int, member: int | None
    ) -> np.ndarray:
        """At most `top` boxes, best first."""
        boxes = self.unranked(scene, segmentation)
        return boxes[:top] if self.ranker is None else self.ranker.best(scene, boxes, top, member)
