"""Random views of a training image, and the test of which flips and turns leave its classes the same."""

from dataclasses import dataclass

import cv2
import numpy as np

from relaxdet.boxes import as_boxes, centres, from_centres, sizes
from relaxdet.features.gradients import gradient_cells
from relaxdet.features.scene import resize
from relaxdet.pipeline.settings import AugmentationSettings

_CROP = 32
_FEWEST_OBJECTS = 4


@dataclass(frozen=True)
class Symmetries:
    flips: bool
    rotations: bool


def augment(
    image: np.ndarray,
    boxes: np.ndarray,
    size: tuple[int, int],
    mirrored: bool,
    symmetries: Symmetries,
    settings: AugmentationSettings,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """A view at about the working `size`. `boxes` come in fractions of the image and leave in pixels."""
    stretch = np.exp(settings.zoom * (rng.uniform(-1, 1) + rng.uniform(-0.25, 0.25, 2)))
    width, height = np.maximum(np.round(stretch * size), 1).astype(int).tolist()
    image, boxes = resize(image, width, height), boxes * [width, height, width, height]
    if mirrored and symmetries.flips:
        image, boxes = cv2.flip(image, 1), boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [width, 0, width, 0]
    for _ in range(rng.integers(4) if symmetries.rotations else 0):
        image = cv2.rotate(image, cv2.ROTATE_90_CLOCKWISE)
        boxes = boxes[:, [3, 0, 1, 2]] * [-1, 1, -1, 1] + [height, 0, height, 0]
        width, height = height, width
    if settings.tilt and rng.random() < 0.5:  # Tilting blurs, so half the views stay sharp.
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-1, 1) * settings.tilt, 1)
        image = cv2.warpAffine(image, turn, (width, height), borderMode=cv2.BORDER_REPLICATE)
        # A tight box of the ellipse inside each box: the box of its corners would be far too loose.
        boxes = from_centres(
            centres(boxes) @ turn[:, :2].T + turn[:, 2], np.sqrt(sizes(boxes) ** 2 @ (turn[:, :2] ** 2).T)
        )
    gamma, gain = np.exp(settings.light * rng.uniform(-1, 1, 2))
    tint = np.exp(settings.light * rng.uniform(-0.15, 0.15, 3))
    curve = 255 * np.linspace(0, 1, 256)[:, None] ** gamma * gain * tint
    return cv2.LUT(image, curve.round().clip(0, 255).astype(np.uint8)[None]), as_boxes(boxes)


def object_poses(image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(objects, 3, features): the look of each object as it is, mirrored, and turned a quarter."""
    poses = []
    for left, top, right, bottom in boxes.astype(int):
        crop = resize(image[top : max(bottom, top + 1), left : max(right, left + 1)], _CROP, _CROP)
        aspect = np.log(max(right - left, 1) / max(bottom - top, 1))
        turned = cv2.rotate(crop, cv2.ROTATE_90_CLOCKWISE)
        poses.append([_look(crop, aspect), _look(cv2.flip(crop, 1), aspect), _look(turned, -aspect)])
    return np.array(poses, np.float32).reshape(len(boxes), 3, 4 * 4 * 32 + 1)


def _look(crop: np.ndarray, aspect: float) -> np.ndarray:
    cells = cv2.resize(gradient_cells(crop), (4, 4), interpolation=cv2.INTER_LINEAR)
    return np.append(np.sqrt(np.abs(cells)), 20 * aspect)


def find_symmetries(poses: np.ndarray, class_ids: np.ndarray, groups: np.ndarray) -> Symmetries:
    """A change is safe if, in every class, a changed object still finds as good a match in its own class.

    That fails for mirror-image classes, and also where the mirror image is left unlabelled.
    """
    from scipy.spatial.distance import cdist

    related = groups[:, None] == groups if len(set(groups)) > 1 else np.eye(len(groups), dtype=bool)
    same_class = class_ids[:, None] == class_ids
    distances = [np.where(related, np.inf, cdist(poses[:, pose], poses[:, 0])) for pose in range(3)]
    own = np.array([np.where(same_class, table, np.inf).min(axis=1) for table in distances])
    recognised = own == np.array([table.min(axis=1) for table in distances])
    flips, rotations, judged = True, True, False
    # Classes too small to be judged alone are judged together.
    panels = np.where(same_class.sum(axis=1) >= _FEWEST_OBJECTS, class_ids, -1)
    for panel in np.unique(panels):
        rows = (panels == panel) & np.isfinite(own[0])
        if rows.sum() >= _FEWEST_OBJECTS:
            ratios = (own[1:, rows] + 1) / (own[0, rows] + 1)
            confused = recognised[0, rows].mean() - recognised[1:, rows].mean(axis=1)
            noise = 0.5 / np.sqrt(rows.sum())
            flips &= bool(np.median(ratios[0]) < 1.25 and confused[0] < 0.25 + noise)
            # Most things stand upright, so turns need more evidence: no worse than a coin toss.
            rotations &= bool((ratios[1] > 1).mean() < 0.55 + 2 * noise and confused[1] < 0.1 + noise)
            judged |= rows.sum() >= 5 * _FEWEST_OBJECTS
    return Symmetries(flips, bool(rotations and judged))
