"""Brings the arrays of an artifact of an earlier format up to the current one, in memory."""

import numpy as np


def _add_clues_about_near_copies(arrays: dict[str, np.ndarray]) -> None:
    """Format 2 has three more clues for rescoring, to which a model of format 1 gives no weight."""
    for name in arrays:
        if name.endswith(".decision.rescoring.weights"):
            arrays[name] = np.insert(arrays[name], [9, 9, 9], 0, axis=1)


_STEPS = (_add_clues_about_near_copies,)
FORMAT_VERSION = len(_STEPS) + 1


def migrate(arrays: dict[str, np.ndarray], version: int) -> None:
    for step in _STEPS[version - 1 :]:
        step(arrays)
