"""Finding images that show the same moment: copies, augmented copies, bursts and video frames.

Two thumbnails are compared along rings around their centres, where a turn is a shift and a flip a reversal.
A fixed camera makes every image resemble every other, so a pair counts only if it is much closer than
its images are to the crowd around them.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np

_SIDE = 32
_RINGS, _ANGLES, _HARMONICS = 10, 64, 20
_NEIGHBOURS = 20
_SEARCH_DIMENSIONS = 24
_CHUNK = 256
# A distance is 1 - correlation.
_IDENTICAL = 0.0001
_FIXED_VIEW, _UNRELATED = 0.05, 0.5
_ALIKE, _ALIKE_IN_SEQUENCE = 0.2, 0.3
_STANDS_OUT, _STANDS_OUT_IN_SEQUENCE = 0.3, 0.5
_PAN = 5
"""Thumbnail pixels that the view may move between frames."""
_ALWAYS_ALLOWED_GROUP = 12

_ROBOFLOW_COPY = re.compile(r"(.+?)(?:_(?:jpe?g|png|bmp))*\.rf\.[0-9a-z]+\.\w+$", re.I)
_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)$", re.S)
_FROM_VIDEO = re.compile(r"[._](mp4|mov|avi|mkv|webm)[-_#]", re.I)

Link = tuple[float, int, int]


def signature(image: np.ndarray) -> np.ndarray:
    """(2, 32, 32) uint8: grey thumbnails of the whole BGR image and of its central square."""
    step = max(min(image.shape[:2]) // (8 * _SIDE), 1)
    grey = cv2.cvtColor(np.ascontiguousarray(image[step // 2 :: step, step // 2 :: step]), cv2.COLOR_BGR2GRAY)
    side = min(grey.shape)
    top, left = (grey.shape[0] - side) // 2, (grey.shape[1] - side) // 2
    views = grey, grey[top : top + side, left : left + side]
    return np.stack([cv2.resize(view, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) for view in views])


def group_related(signatures: Sequence[np.ndarray] | np.ndarray, names: Sequence[str]) -> np.ndarray:
    """(n,) group ids from 0, in order of first appearance.

    No group grows past a third of the images, or 12: one long video is cut where its frames differ most.
    """
    from scipy.cluster.hierarchy import DisjointSet

    count = len(names)
    if count < 2:
        return np.zeros(count, np.int64)
    thumbnails = np.asarray(signatures)
    # Concentric squares cover a whole image under flips and quarter turns; circles survive any angle.
    whole, crowd_distances = _visual_links(_spectra(thumbnails[:, 0], square=True))
    central, _ = _visual_links(_spectra(thumbnails[:, 1], square=False))
    # Under a fixed camera, equal centres mean only that the objects lie elsewhere.
    central = [link for link in central if crowd_distances[list(link[1:])].min() > _FIXED_VIEW]
    groups = DisjointSet(range(count))
    largest = max(-(-count // 3), _ALWAYS_ALLOWED_GROUP)
    for _, first, second in sorted(
        [*whole, *central, *_named_links(names, thumbnails[:, 0], crowd_distances)]
    ):
        if groups.subset_size(first) + groups.subset_size(second) <= largest:
            groups.merge(first, second)
    ids: dict[int, int] = {}
    return np.array([ids.setdefault(groups[index], len(ids)) for index in range(count)], np.int64)


def _detail(thumbnail: np.ndarray) -> np.ndarray:
    """Without the broad shading that unrelated photos share, and without what resampling changes."""
    grey = thumbnail.astype(np.float32)
    return cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 3)


def _spectra(thumbnails: np.ndarray, square: bool) -> np.ndarray:
    """(n, harmonics, rings) complex Fourier coefficients along each ring, of norm 1 unless blank."""
    angles = np.arange(_ANGLES) * (2 * np.pi / _ANGLES)
    directions = np.stack([np.cos(angles), np.sin(angles)])
    directions /= np.abs(directions).max(axis=0) if square else 1
    radii = (np.arange(_RINGS) + 0.7) / _RINGS * (_SIDE / 2 - 1)
    xs, ys = ((_SIDE - 1) / 2 + directions[:, :, None] * radii).astype(np.float32)
    # Rings weigh by their area. Each harmonic but the first stands for its negative twin too.
    weights = np.sqrt(radii * np.where(np.arange(_HARMONICS) > 0, 2, 1)[:, None])
    spectra = np.empty((len(thumbnails), _HARMONICS, _RINGS), np.complex64)
    for start in range(0, len(thumbnails), _CHUNK):
        rings = [
            cv2.remap(_detail(one), xs, ys, cv2.INTER_LINEAR) for one in thumbnails[start : start + _CHUNK]
        ]
        part = np.fft.rfft(rings, axis=1)[:, :_HARMONICS] * weights
        norms = np.linalg.norm(part, axis=(1, 2), keepdims=True)
        spectra[start : start + _CHUNK] = part / np.where(norms > 1, norms, np.inf)
    return spectra


def _nearest(spectra: np.ndarray) -> np.ndarray:
    """(n, k) likely matches of each image, by what no turn or flip changes."""
    from scipy.spatial import KDTree

    invariants = np.sqrt(np.abs(spectra[:, :10])).reshape(len(spectra), -1)
    invariants -= invariants.mean(axis=0)
    points = invariants @ np.linalg.eigh(invariants.T @ invariants)[1][:, -_SEARCH_DIMENSIONS:]
    found = KDTree(points).query(points, min(_NEIGHBOURS + 1, len(points)), eps=2)[1]
    itself_last = np.argsort(found == np.arange(len(points))[:, None], axis=1, kind="stable")
    return np.take_along_axis(found, itself_last, axis=1)[:, :-1]


def _distances(spectra: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(n, k) distances from each image to those in its row of `others`, at the best turn and flip."""
    phases = np.outer(np.arange(_HARMONICS), np.radians(np.arange(0, 360, 2)))
    turns = np.stack([np.cos(phases), np.sin(phases)], axis=1).reshape(2 * _HARMONICS, -1).astype(np.float32)
    distances = np.empty(others.shape, np.float32)
    for start in range(0, len(spectra), _CHUNK):
        rows = slice(start, start + _CHUNK)
        own = np.stack([spectra[rows].conj(), spectra[rows]], axis=-1)
        products = np.ascontiguousarray((spectra[others[rows]].swapaxes(1, 2) @ own).transpose(0, 2, 3, 1))
        correlations = products.view(np.float32).reshape(-1, len(turns)) @ turns
        distances[rows] = 1 - correlations.reshape(*products.shape[:2], -1).max(axis=2)
    return distances


def _visual_links(spectra: np.ndarray) -> tuple[list[Link], np.ndarray]:
    """The related pairs, and how far each image is from the crowd that it does not belong to."""
    neighbours = _nearest(spectra)
    distances = _distances(spectra, neighbours)
    strangers = np.random.default_rng(0).permutation(len(spectra))[:_NEIGHBOURS]
    far = np.quantile(_distances(spectra, np.tile(strangers, (len(spectra), 1))), 0.3, axis=1)
    # In a varied set, an image whose neighbours all resemble it has many copies, not a fixed camera.
    crowd = np.where(far > _UNRELATED, far, np.quantile(distances, 0.8, axis=1))
    limits = np.clip(_STANDS_OUT * np.minimum(crowd[:, None], crowd[neighbours]), _IDENTICAL, _ALIKE)
    pairs = zip(*np.nonzero(distances < limits), strict=True)
    return [(float(distances[row, rank]), int(row), int(neighbours[row, rank])) for row, rank in pairs], crowd


def _named_links(names: Sequence[str], thumbnails: np.ndarray, crowd: np.ndarray) -> Iterator[Link]:
    """Copies of one original, and neighbours in a numbered sequence that look alike."""
    copies, sequences = defaultdict(list), defaultdict(list)
    for index, name in enumerate(names):
        stem = name.rpartition(".")[0] or name
        if copy := _ROBOFLOW_COPY.match(name.rpartition("/")[2]):
            stem = copy[1]
            copies[stem].append(index)
        if numbered := _NUMBERED.match(stem):
            sequences[numbered[1], numbered[3]].append((int(numbered[2]), index))
    for indices in copies.values():
        yield from ((0.0, first, second) for first, second in pairwise(indices))
    for (prefix, _), members in sequences.items():
        for (_, first), (_, second) in pairwise(sorted(members)):
            distance = _panned_distance(thumbnails[first], thumbnails[second])
            limit = min(_ALIKE_IN_SEQUENCE, _STANDS_OUT_IN_SEQUENCE * min(crowd[first], crowd[second]))
            if distance < limit or _FROM_VIDEO.search(prefix):
                yield distance, first, second


def _panned_distance(first: np.ndarray, second: np.ndarray) -> float:
    middle = _detail(first)[_PAN:-_PAN, _PAN:-_PAN]
    if middle.std() < 0.01:
        return 1.0
    return 1 - float(cv2.matchTemplate(_detail(second), middle, cv2.TM_CCORR_NORMED).max())
