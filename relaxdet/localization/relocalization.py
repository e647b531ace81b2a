"""Regionlets re-localization (Eqs. 8 to 11): each weak learner's bin votes on the four edges of a box."""

from dataclasses import dataclass

import numpy as np

from relaxdet.boxes import clip, move_edges
from relaxdet.detectors.regionlets.cascade import BINS
from relaxdet.detectors.regionlets.detector import RegionletsDetector
from relaxdet.features.scene import Scene
from relaxdet.jit import kernel

_LONGEST_MOVE = 0.4


@dataclass(frozen=True, eq=False)
class Relocator:
    votes: np.ndarray
    """float32 (classes, members, learners, 8, 4): V of Eq. 9, for the detector's first learners."""
    bias: np.ndarray
    """float32 (classes, members, 4)."""
    trust: np.ndarray
    """float32 (classes,): the share of the voted move that is made, found on held-out detections."""

    def relocate(
        self,
        detector: RegionletsDetector,
        scene: Scene,
        boxes: np.ndarray,
        class_ids: np.ndarray,
        member: int | None,
    ) -> np.ndarray:
        codes = encode(detector, scene, boxes, class_ids, self.votes.shape[2])
        members = detector.cascade.member_range(member)
        offsets = self.bias[class_ids, members.start : members.stop].sum(axis=1)
        _add_votes(codes, class_ids, self.votes, members.start, members.stop, offsets)
        offsets = (offsets / len(members)).clip(-_LONGEST_MOVE, _LONGEST_MOVE)
        voted = move_edges(origin(detector, scene, boxes), offsets)
        return clip(boxes + self.trust[class_ids, None] * (voted - boxes), scene.width, scene.height)


def encode(
    detector: RegionletsDetector, scene: Scene, boxes: np.ndarray, class_ids: np.ndarray, learners: int
) -> np.ndarray:
    """uint8 (boxes, members, learners): R of Eq. 9, as the position of the 1 in each run of eight."""
    return detector.cascade.codes(detector.descriptor.read(scene, boxes), class_ids, learners)


def origin(detector: RegionletsDetector, scene: Scene, boxes: np.ndarray) -> np.ndarray:
    """The boxes that the codes describe, from which offsets are measured."""
    return detector.descriptor.pools[0].snap(scene, boxes)


def fit_votes(
    codes: np.ndarray, offsets: np.ndarray, cost: float, epsilon: float
) -> tuple[np.ndarray, np.ndarray]:
    """One class and member: (learners, 8, 4) votes and the (4,) bias from (boxes, learners) codes."""
    from relaxdet.linear import fit_svr_on_codes

    if len(codes) == 0:
        return np.zeros((codes.shape[1], BINS, 4), np.float32), np.zeros(4, np.float32)
    return fit_svr_on_codes(codes, offsets, cost, epsilon)


@kernel
def _add_votes(
    codes: np.ndarray,
    class_ids: np.ndarray,
    votes: np.ndarray,
    first_member: int,
    end_member: int,
    offsets: np.ndarray,
) -> None:
    for box in range(len(codes)):
        left = top = right = bottom = np.float32(0)
        for member in range(first_member, end_member):
            table = votes[class_ids[box], member]
            for learner in range(len(table)):
                vote = table[learner, codes[box, member, learner]]
                left, top, right, bottom = left + vote[0], top + vote[1], right + vote[2], bottom + vote[3]
        for edge, gained in enumerate((left, top, right, bottom)):
            offsets[box, edge] += gained
