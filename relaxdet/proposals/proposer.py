"""The sources of proposals and their ranking, composed."""

from dataclasses import dataclass

import numpy as np

from relaxdet.features.scene import Scene
from relaxdet.proposals.cues import segment_boxes
from relaxdet.proposals.priors import prior_boxes
from relaxdet.proposals.ranking import Ranker
from relaxdet.proposals.settings import SegmentationSettings

_SEGMENTS_TO_A_PRIOR = 2


@dataclass(frozen=True, eq=False)
class Proposer:
    priors: np.ndarray | None
    """(k, 2) shapes of prior boxes."""
    segments: bool
    ranker: Ranker | None
    top: int
    """How many proposals the detector gets in a scene of the usual size."""

    def unranked(self, scene: Scene, segmentation: SegmentationSettings) -> np.ndarray:
        sources = [segment_boxes(scene.image, segmentation)[0]] if self.segments else []
        if self.priors is not None:
            sources.append(prior_boxes(self.priors, scene.width, scene.height))
        return np.vstack(sources)

    def propose(
        self, scene: Scene, segmentation: SegmentationSettings, top: int, member: int | None
    ) -> np.ndarray:
        """At most `top` boxes, best first. Two sources take turns, as their scores are not comparable."""
        if self.ranker is None:
            return self.unranked(scene, segmentation)[:top]
        lists, paces = [], []
        if self.segments:
            lists.append(
                self.ranker.sort_segments(scene, segment_boxes(scene.image, segmentation)[0], member)
            )
            paces.append(_SEGMENTS_TO_A_PRIOR)
        if self.priors is not None:
            share = top // (1 + _SEGMENTS_TO_A_PRIOR) + 1 if self.segments else top
            lists.append(
                self.ranker.best_priors(
                    scene, prior_boxes(self.priors, scene.width, scene.height), share, member
                )
            )
            paces.append(1)
        turns = np.concatenate(
            [np.arange(len(boxes)) / pace for boxes, pace in zip(lists, paces, strict=True)]
        )
        return np.vstack(lists)[np.argsort(turns, kind="stable")[:top]]
