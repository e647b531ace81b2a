"""Supervised descent (Eqs. 5 to 7): linear steps in (x, y, s, a), each trained on the last one's output."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from relaxdet.boxes import centres, clip, from_centres, move_state, sizes, state_offsets
from relaxdet.features.regionlets import Pool
from relaxdet.features.scene import Scene
from relaxdet.ridge import LinearMaps, RidgeProblem, Spread

_LONGEST_STEP = 0.7
_ENOUGH_ALONE = 250
_PENALTY = 4e5
"""For each sample of an object: the samples of one object are far from independent."""


@dataclass(frozen=True, eq=False)
class Descent:
    pool: Pool
    steps: tuple[LinearMaps, ...] = ()

    def path(
        self, scene: Scene, boxes: np.ndarray, class_ids: np.ndarray, member: int | None, aspect: bool = True
    ) -> list[np.ndarray]:
        """The boxes before the first step and after each one. Without `aspect`, each keeps its shape."""
        path = [boxes]
        for step in self.steps:
            offsets = step.predict(self.pool.read(scene, path[-1]), class_ids, member)
            moved = move_state(self.pool.snap(scene, path[-1]), offsets.clip(-_LONGEST_STEP, _LONGEST_STEP))
            if not aspect:
                growth = np.exp(state_offsets(boxes, moved)[:, 2:3])
                moved = from_centres(centres(moved), sizes(boxes) * growth)
            path.append(clip(moved, scene.width, scene.height))
        return path

    def descend(
        self, scene: Scene, boxes: np.ndarray, class_ids: np.ndarray, member: int | None, aspect: bool = True
    ) -> np.ndarray:
        return self.path(scene, boxes, class_ids, member, aspect)[-1]


@dataclass(frozen=True, eq=False)
class Moves:
    """Training samples of a regression: the features of boxes and the offsets to their objects."""

    features: np.ndarray
    offsets: np.ndarray
    errors: np.ndarray
    """The offsets that remain if the boxes stay where they are."""
    class_ids: np.ndarray
    folds: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Moves":
        return Moves(*(column[rows] for column in vars(self).values()))

    @classmethod
    def join(cls, parts: Iterable["Moves"]) -> "Moves":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def observe(
    pool: Pool, scene: Scene, boxes: np.ndarray, targets: np.ndarray, class_ids: np.ndarray, fold: int
) -> Moves:
    offsets = state_offsets(pool.snap(scene, boxes), targets)
    errors = state_offsets(boxes, targets)
    return Moves(pool.read(scene, boxes), offsets, errors, class_ids, np.full(len(boxes), fold))


def fit_step(
    moves: Moves,
    objects: np.ndarray,
    members: int,
    map_classes: Spread = map,
    spread: Spread = map,
) -> LinearMaps:
    """One step for all classes, with a correction for each, so that a rare class borrows from the others.

    `objects` counts the labelled objects of each class. Eq. 5 gains a ridge penalty. `spread` runs the
    parts of one regression.
    """

    def solve(samples: Moves, offsets: np.ndarray, distinct: int) -> LinearMaps:
        penalty = _PENALTY * max(len(offsets) / max(distinct, 1), 1)
        return RidgeProblem(samples.features, offsets, samples.folds, members, spread).solve(penalty)

    def own(class_id: int) -> Moves:
        return moves[moves.class_ids == class_id]

    def alone(class_id: int) -> LinearMaps:
        samples = own(class_id)
        return solve(samples, samples.offsets, objects[class_id])

    if len(objects) == 1 or objects.min() >= _ENOUGH_ALONE:
        return LinearMaps.join(list(map_classes(alone, range(len(objects)))))
    pooled = moves[np.arange(0, len(moves.folds), len(moves.folds) // 12000 + 1)]
    shared = solve(pooled, pooled.offsets, objects.sum())

    def correct(class_id: int) -> LinearMaps:
        samples = own(class_id)
        if objects[class_id] < 10 or len(samples.folds) == 0:
            return shared
        remaining = samples.offsets - shared.predict(samples.features, 0 * samples.class_ids, None)
        return shared + solve(samples, remaining, objects[class_id])

    return LinearMaps.join(list(map_classes(correct, range(len(objects)))))


def held_out_errors(step: LinearMaps, moves: Moves) -> tuple[float, float]:
    """The mean distance to the object before and after a step, on samples that its members never saw."""
    members = step.weights.shape[1]
    before, after = [], []
    for member in range(members):
        own = moves[moves.folds == member]
        before.append(own.errors)
        after.append(own.offsets - step.predict(own.features, own.class_ids, member))
    distances = [np.linalg.norm(np.vstack(errors) * [1, 1, 1, 0.5], axis=1) for errors in (before, after)]
    return distances[0].sum() / max(len(distances[0]), 1), distances[1].sum() / max(len(distances[1]), 1)
