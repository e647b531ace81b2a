"""The first look at the training images, from which the `Setup` is settled."""

import hashlib
import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from relaxdet.boxes import centres, clip, from_centres, sizes
from relaxdet.data.dataset import Dataset, Sample
from relaxdet.data.duplicates import group_related, signature
from relaxdet.errors import RelaxdetError
from relaxdet.features.cells import CELL
from relaxdet.features.channels import Patches, learn_channels, sample_patches
from relaxdet.features.scene import resize
from relaxdet.features.settings import FeatureSettings
from relaxdet.pipeline.augmentation import Symmetries, find_symmetries, object_poses
from relaxdet.pipeline.framing import TILE, Framing, choose_framing
from relaxdet.pipeline.job import Cache, reduced_image, seeded
from relaxdet.pipeline.parallel import Workers
from relaxdet.pipeline.settings import Settings
from relaxdet.pipeline.setup import Setup

_STUDIED_IMAGES = 600
_STUDIED_OBJECTS = 1500
_PATCHES_FOR_EACH_CODE = 200


def data_fingerprint(dataset: Dataset, image_keys: Sequence[int]) -> str:
    digest = hashlib.sha256(repr((dataset.classes, list(image_keys))).encode())
    for sample in dataset.samples:
        for labels in (sample.boxes, sample.class_ids, sample.difficult, sample.crowd):
            digest.update(labels.tobytes() + b"|")
    return digest.hexdigest()[:16]


def survey(
    dataset: Dataset,
    image_keys: Sequence[int],
    settings: Settings,
    workers: Workers,
    cache: Cache,
    say: Callable[[str], None],
) -> Setup:
    framing = choose_framing(dataset.samples, settings.resolution)
    signatures = list(workers.map(partial(_signature, framing, cache), dataset.samples, "reading images"))
    readable = [index for index, found in enumerate(signatures) if not isinstance(found, str)]
    for found in signatures:
        if isinstance(found, str):
            say(f"image skipped: {found}")
    samples = [dataset.samples[index] for index in readable]
    counts = np.array([np.bincount(s.class_ids[~s.ignored], minlength=len(dataset.classes)) for s in samples])
    if not counts.any():
        raise RelaxdetError(
            "No image with a labelled object could be read. Run `relaxdet check` on the data."
        )
    groups = group_related(
        [found for found in signatures if not isinstance(found, str)], [sample.name for sample in samples]
    )
    rng = seeded(settings.seed, "survey")

    studied = np.sort(rng.permutation(np.flatnonzero(counts.any(axis=1)))[:_STUDIED_IMAGES])
    patch_count = _PATCHES_FOR_EACH_CODE * max(settings.features.part_codes, 100) // len(studied) + 1
    study = partial(_study, framing, cache, settings.seed, _STUDIED_OBJECTS // len(studied), patch_count)
    studies = list(workers.map(study, [(int(i), samples[i]) for i in studied], "studying objects"))
    patches, poses, class_ids = zip(*studies, strict=True)
    owners = np.repeat(groups[studied], [len(ids) for ids in class_ids])
    safe = find_symmetries(np.concatenate(poses), np.concatenate(class_ids), owners)
    asked = settings.augmentation
    symmetries = Symmetries(
        safe.flips if asked.flips is None else asked.flips,
        safe.rotations if asked.rotations is None else asked.rotations,
    )
    features = settings.features
    if settings.detector.kind != "regionlets":
        features = FeatureSettings(channels=tuple(k for k in features.channels if k in ("hog", "lbp")))
    folds = assign_folds(groups, counts, settings.holdout.folds, rng)
    pixels = [min(math.prod(framing.working_size(*sample.size)), 1.5 * TILE**2) for sample in samples]
    return Setup(
        framing,
        learn_channels([part for parts in patches for part in parts], features, settings.seed),
        symmetries,
        folds,
        min(settings.holdout.members, int(folds.max()) + 1),
        np.array([image_keys[index] for index in readable], np.uint64),
        dataset.classes,
        float(np.median(pixels)),
        int(np.quantile(counts.sum(axis=1)[counts.any(axis=1)], 0.98)),
    )


def assign_folds(groups: np.ndarray, counts: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Whole groups go to folds so that each fold gets its share of every class and of the images."""
    with_objects = np.flatnonzero(counts.any(axis=1))
    if len(set(groups[with_objects])) == 1:
        # One burst or video: runs of neighbouring images are the least related parts that it has.
        groups = groups.copy()
        groups[with_objects] = -1 - np.arange(len(with_objects)) * folds // len(with_objects)
    groups = np.unique(groups, return_inverse=True)[1]
    shares = np.zeros((groups.max() + 1, counts.shape[1] + 1))
    np.add.at(shares, groups, np.column_stack([counts, np.ones(len(counts))]))
    held = np.zeros((min(folds, shares[:, :-1].any(axis=1).sum()), shares.shape[1]))
    shares /= np.maximum(shares.sum(axis=0), 1)
    fold_of_group = np.empty(len(shares), np.int64)
    shuffled = rng.permutation(len(shares))
    for group in shuffled[np.argsort(-shares[shuffled, :-1].max(axis=1), kind="stable")]:
        fold_of_group[group] = np.argmin(held @ shares[group])
        held[fold_of_group[group]] += shares[group]
    return fold_of_group[groups]


def _signature(framing: Framing, cache: Cache, sample: Sample) -> np.ndarray | str:
    """The image's signature, or why it cannot be read."""
    try:
        return signature(reduced_image(sample, framing, cache))
    except RelaxdetError as error:
        return str(error)


def _study(
    framing: Framing, cache: Cache, seed: int, objects: int, patch_count: int, item: tuple[int, Sample]
) -> tuple[list[Patches], np.ndarray, np.ndarray]:
    """Patches from in and around a few objects, their poses and their classes."""
    index, sample = item
    rng, image = seeded(seed, "study", index), reduced_image(sample, framing, cache)
    height, width = image.shape[:2]
    usable = rng.permutation(np.flatnonzero(~sample.ignored))
    # The rarest classes in the image come first, so that a crowd of one class does not hide the others.
    rarity = np.bincount(sample.class_ids)[sample.class_ids[usable]]
    chosen = usable[np.argsort(rarity, kind="stable")[:objects]]
    boxes = clip(sample.boxes[chosen] * width / sample.size[0], width, height)
    working = framing.factor(*sample.size) * sample.size[0] / width
    patches = []
    for left, top, right, bottom in clip(from_centres(centres(boxes), sizes(boxes) * 1.3), width, height):
        crop = image[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))]
        scale = min(working, rng.uniform(64, 160) / np.sqrt(crop.shape[0] * crop.shape[1]))
        cells = np.maximum(np.round(np.array(crop.shape[1::-1]) * scale / CELL), 1).astype(int)
        patches.append(
            sample_patches(resize(crop, *(cells * CELL).tolist()), patch_count // len(boxes) + 1, rng)
        )
    return patches, object_poses(image, boxes), sample.class_ids[chosen]
