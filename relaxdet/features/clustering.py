"""k-means for palettes and codebooks."""

import numpy as np


def nearest_centres(points: np.ndarray, centres: np.ndarray, spherical: bool = False) -> np.ndarray:
    """The index of each point's centre: by distance or, if `spherical`, by angle."""
    closeness = points @ centres.T
    if not spherical:
        closeness -= (centres**2).sum(axis=1) / 2
    return closeness.argmax(axis=1)


def cluster_centres(
    points: np.ndarray, count: int, rng: np.random.Generator, spherical: bool = False
) -> np.ndarray:
    """(count, dimensions) centres; of unit length, and matched by angle, if `spherical`.

    scikit-learn has no spherical k-means, and its sums depend on the number of threads.
    """
    from scipy.sparse import csr_matrix

    rows = np.arange(len(points))
    centres = points[rng.choice(len(points), count, replace=len(points) < count)]
    for _ in range(10):
        nearest = nearest_centres(points, centres, spherical)
        members = csr_matrix((np.ones(len(points), np.float32), (nearest, rows)), (count, len(points)))
        # The old centre counts as a member, so that an empty cluster stays where it is.
        centres = (members @ points + centres) / (np.diff(members.indptr)[:, None] + 1).astype(np.float32)
        if spherical:
            centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-6
    return centres
