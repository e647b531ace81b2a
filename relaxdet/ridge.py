"""Ridge regression on byte features, solved for every fold from one pass over the samples."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from relaxdet.jit import kernel
from relaxdet.lanes import LANES, load, splat, total

Spread = Callable[[Callable[[int], Any], range], Iterable[Any]]
"""Like `map`, but it may use several threads."""


@dataclass(frozen=True, eq=False)
class LinearMaps:
    weights: np.ndarray
    """float32 (classes, members, outputs, features)."""
    bias: np.ndarray
    """float32 (classes, members, outputs)."""

    @cached_property
    def mean(self) -> "LinearMaps":
        """One member that stands for all."""
        return LinearMaps(self.weights.mean(axis=1, keepdims=True), self.bias.mean(axis=1, keepdims=True))

    def predict(self, features: np.ndarray, class_ids: np.ndarray, member: int | None) -> np.ndarray:
        """(samples, outputs): each sample through its class's map, by one member or their mean."""
        maps, slot = (self.mean, 0) if member is None else (self, member)
        outputs = maps.bias[class_ids, slot]
        _accumulate(features, maps.weights, class_ids.astype(np.int64), slot, outputs)
        return outputs

    @classmethod
    def of_members(cls, weights: np.ndarray, bias: np.ndarray) -> "LinearMaps":
        """The maps of one class."""
        return cls(np.ascontiguousarray(weights[None], np.float32), bias[None].astype(np.float32))

    def __add__(self, other: "LinearMaps") -> "LinearMaps":
        return LinearMaps(self.weights + other.weights, self.bias + other.bias)

    @classmethod
    def join(cls, parts: list["LinearMaps"]) -> "LinearMaps":
        """The classes of several in one. Weights keep their top 16 bits, which halves a model's file."""
        bits = np.concatenate([part.weights for part in parts]).view(np.uint32)
        return cls(((bits + 0x8000) & 0xFFFF0000).view(np.float32), np.concatenate([p.bias for p in parts]))


@kernel
def _accumulate(
    features: np.ndarray,
    weights: np.ndarray,
    class_ids: np.ndarray,
    member: int,
    outputs: np.ndarray,
) -> None:
    _, members, count, width = weights.shape
    for sample in range(len(features)):
        for output in range(count):
            start = ((class_ids[sample] * members + member) * count + output) * width
            products = splat(0)
            for column in range(0, width, LANES):
                products = products + load(features, sample * width + column) * load(weights, start + column)
            outputs[sample, output] += total(products)


class RidgeProblem:
    """Least squares in which member m leaves out fold m."""

    def __init__(
        self, features: np.ndarray, targets: np.ndarray, folds: np.ndarray, members: int, spread: Spread = map
    ) -> None:
        self._mean = features.mean(axis=0, dtype=np.float32)
        self._members, self._spread = members, spread
        self._dual = len(features) < features.shape[1]

        def part(member: int) -> tuple[np.ndarray, np.ndarray]:
            rows = np.minimum(folds, members) == member
            # The last column is the bias, large so that the penalty hardly touches it.
            design = np.full((rows.sum(), features.shape[1] + 1), _BIAS_COLUMN, np.float32)
            np.subtract(features[rows], self._mean, out=design[:, :-1])
            wanted = targets[rows].astype(np.float32)
            return (design, wanted) if self._dual else (design.T @ design, design.T @ wanted)

        self._parts = list(spread(part, range(members + 1)))
        if self._dual:
            self._design, self._targets = (np.vstack(column) for column in zip(*self._parts, strict=True))
            self._owner = np.sort(np.minimum(folds, members))
            self._gram = self._design @ self._design.T
        else:
            self._gram, self._targets = (reduce(np.add, column) for column in zip(*self._parts, strict=True))

    def solve(self, penalty: float) -> LinearMaps:
        solved = self._spread(lambda member: self._solve_member(member, penalty).T, range(self._members))
        solution = np.stack(list(solved))
        weights = solution[..., :-1]
        return LinearMaps.of_members(weights, solution[..., -1] * _BIAS_COLUMN - weights @ self._mean)

    def _solve_member(self, member: int, penalty: float) -> np.ndarray:
        if self._dual:
            kept = np.flatnonzero(self._owner != member)
            return self._design[kept].T @ _solve(self._gram[np.ix_(kept, kept)], self._targets[kept], penalty)
        gram, moments = self._parts[member]
        return _solve(self._gram - gram, self._targets - moments, penalty)


_BIAS_COLUMN = np.float32(255)
_PANEL = 128


def _solve(gram: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    from scipy.linalg import cho_solve

    if len(gram) == 0:
        return targets
    # The second term outweighs the rounding of a float32 Gram matrix, which could make it indefinite.
    gram.flat[:: len(gram) + 1] += penalty + 1e-6 * np.trace(gram)
    _factor(gram)
    return cho_solve((gram.T, False), targets, check_finite=False)


def _factor(gram: np.ndarray) -> None:
    """Cholesky into the lower triangle, by matrix products: scipy's holds the GIL, and numpy's is slow."""
    for start in range(0, len(gram), _PANEL):
        end = start + _PANEL
        panel = gram[start:, start:end] - gram[start:, :start] @ gram[start:end, :start].T
        corner = np.linalg.cholesky(panel[:_PANEL])
        gram[start:end, start:end], gram[end:, start:end] = corner, panel[_PANEL:] @ np.linalg.inv(corner).T
