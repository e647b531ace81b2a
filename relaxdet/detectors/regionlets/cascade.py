"""Soft cascades of weak learners, one for each class.

A learner is a tree of depth 3 in heap order, so it sorts a box into one of 8 bins. The paper's 8-bin table
(Eq. 10) is the tree whose seven nodes test one feature. Each class has several members, boosted on different
folds of the images; a score is their mean (Eq. 11), or one member's sum where a held-out score is wanted.
"""

from dataclasses import dataclass

import numpy as np

from relaxdet.jit import inlined, kernel

NODES, BINS = 7, 8
STAGE = 4
"""Learners of each member between two chances to reject a box."""


@dataclass(frozen=True, eq=False)
class Cascade:
    features: np.ndarray
    """uint16 (classes, learners, members, 7)."""
    cuts: np.ndarray
    """uint8, the same shape: a box goes right where its feature is greater."""
    votes: np.ndarray
    """float32 (classes, learners, members, 8)."""
    floors: np.ndarray
    """float32 (classes, learners / STAGE): a box whose running score falls below is rejected."""

    @property
    def learners(self) -> int:
        return self.votes.shape[1]

    @property
    def members(self) -> int:
        return self.votes.shape[2]

    def member_range(self, member: int | None) -> range:
        return range(self.members) if member is None else range(member, member + 1)

    def scores(
        self, features: np.ndarray, member: int | None = None, class_ids: np.ndarray | None = None
    ) -> np.ndarray:
        """(boxes, classes) scores, or (boxes,) for one class a box. Rejected boxes score -inf."""
        chosen = self.member_range(member)
        every = class_ids is None
        first_class = np.zeros(len(features), np.int64) if class_ids is None else class_ids.astype(np.int64)
        scores = np.empty((len(features), len(self.votes) if every else 1), np.float32)
        learners = self.features, self.cuts, self.votes, self.floors
        _score(features, first_class, *learners, chosen.start, chosen.stop, scores)
        return scores if every else scores[:, 0]

    def codes(self, features: np.ndarray, class_ids: np.ndarray, learners: int) -> np.ndarray:
        """uint8 (boxes, members, learners): the bins that the first learners of its class put a box in."""
        codes = np.empty((len(features), self.members, learners), np.uint8)
        _encode(features, class_ids.astype(np.int64), self.features, self.cuts, codes)
        return codes

    def first(self, learners: int) -> "Cascade":
        """Only the first learners of each member."""
        features, cuts, votes = (
            np.ascontiguousarray(table[:, :learners]) for table in (self.features, self.cuts, self.votes)
        )
        return Cascade(features, cuts, votes, np.ascontiguousarray(self.floors[:, : learners // STAGE]))

    @classmethod
    def join(cls, parts: list["Cascade"]) -> "Cascade":
        """The classes of several cascades in one."""
        names = "features", "cuts", "votes", "floors"
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


@inlined
def _bin(row: np.ndarray, features: np.ndarray, cuts: np.ndarray, tree: int) -> np.uint64:
    one, root = np.uint64(1), np.uint64(tree * NODES)
    node = one + np.uint64(row[features[root]] > cuts[root])
    node = node + node + one + np.uint64(row[features[root + node]] > cuts[root + node])
    node = node + node + one + np.uint64(row[features[root + node]] > cuts[root + node])
    return node - np.uint64(NODES)


@kernel
def _score(
    rows: np.ndarray,
    first_class: np.ndarray,
    features: np.ndarray,
    cuts: np.ndarray,
    votes: np.ndarray,
    floors: np.ndarray,
    first_member: int,
    end_member: int,
    scores: np.ndarray,
) -> None:
    learners, members = votes.shape[1:3]
    flat_features, flat_cuts, flat_votes = features.reshape(-1), cuts.reshape(-1), votes.reshape(-1)
    voters = np.float32(end_member - first_member)
    for box in range(len(rows)):
        row = rows[box]
        for slot in range(scores.shape[1]):
            class_id = first_class[box] + slot
            score = np.float32(0)
            for stage in range(learners // STAGE):
                for member in range(first_member, end_member):
                    gained = np.float32(0)
                    for learner in range(STAGE):
                        tree = (class_id * learners + stage * STAGE + learner) * members + member
                        gained += flat_votes[
                            np.uint64(tree * BINS) + _bin(row, flat_features, flat_cuts, tree)
                        ]
                    score += gained
                if score < floors[class_id, stage] * voters:
                    score = np.float32(-np.inf)
                    break
            scores[box, slot] = score / voters


@kernel
def _encode(
    rows: np.ndarray, class_ids: np.ndarray, features: np.ndarray, cuts: np.ndarray, codes: np.ndarray
) -> None:
    learners, members = features.shape[1:3]
    flat_features, flat_cuts = features.reshape(-1), cuts.reshape(-1)
    for box in range(len(rows)):
        row = rows[box]
        for learner in range(codes.shape[2]):
            for member in range(members):
                tree = (class_ids[box] * learners + learner) * members + member
                codes[box, member, learner] = _bin(row, flat_features, flat_cuts, tree)
