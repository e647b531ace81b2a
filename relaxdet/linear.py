"""Linear SVMs and support vector regression by liblinear. Only training imports this.

Both use primal solvers, which draw no random numbers, so fits repeat exactly and can run on several threads.
"""

from ctypes import POINTER, c_double

import numpy as np
from liblinear.liblinear import feature_node, liblinear, parameter, problem, toPyModel

CODE_VALUES = 8
_SVM_BIAS_FEATURE = 10.0  # liblinear regularises the bias; a large constant feature makes that negligible.


def fit_svm(
    features: np.ndarray,
    positive: np.ndarray,
    cost: float,
    positive_weight: float = 1.0,
    tolerance: float = 0.01,
) -> tuple[np.ndarray, float]:
    """The (d,) weights and the bias of a squared-hinge SVM on (n, d) features with (n,) bool labels."""
    if positive.all() or not positive.any():
        raise ValueError("an SVM needs both positive and negative samples")
    count, width = features.shape
    rows = _Rows(count, width, width, _SVM_BIAS_FEATURE)
    rows.indices[:] = np.arange(1, width + 1)
    rows.values[:] = features
    options = parameter(f"-q -s 2 -c {cost} -e {tolerance} -w1 {positive_weight}")
    # With labels of +1 and -1, liblinear's weights favour +1 whichever comes first.
    return rows.solve(np.where(positive, 1, -1), options)


def fit_svr_on_codes(
    codes: np.ndarray, targets: np.ndarray, cost: float, epsilon: float, tolerance: float = 0.01
) -> tuple[np.ndarray, np.ndarray]:
    """Regress (n, t) targets on (n, N) codes in 0..7, each standing for a 1-of-8 indicator.

    Returns (N, 8, t) weights and (t,) biases: a prediction is `bias + weights[range(N), code].sum(0)`.
    Errors under `epsilon` cost nothing. The problem takes 16 bytes a code.
    """
    count, learners = codes.shape
    if codes.max(initial=0) >= CODE_VALUES:
        raise ValueError(f"codes must be under {CODE_VALUES}")
    rows = _Rows(count, learners, learners * CODE_VALUES, 1.0)
    np.add(codes, np.arange(learners, dtype=np.int32) * CODE_VALUES + 1, out=rows.indices)
    rows.values[:] = 1
    options = parameter(f"-q -s 11 -c {cost} -p {epsilon} -e {tolerance}")
    weights, biases = zip(*(rows.solve(target, options) for target in targets.T), strict=True)
    return np.stack(weights, axis=1).reshape(learners, CODE_VALUES, -1), np.array(biases, np.float32)


class _Rows:
    """liblinear's node array for rows with equally many entries, filled in place through two views."""

    def __init__(self, count: int, entries: int, width: int, bias_feature: float) -> None:
        self._nodes = np.empty((count, entries + 2), np.dtype(feature_node))
        self._nodes[:, -2] = (width + 1, bias_feature)
        self._nodes[:, -1] = (-1, 0)
        self._width, self._bias_feature = width, bias_feature
        self.indices = self._nodes["index"][:, :entries]
        self.values = self._nodes["value"][:, :entries]

    def solve(self, targets: np.ndarray, options: parameter) -> tuple[np.ndarray, float]:
        count = len(self._nodes)
        if len(targets) != count:
            raise ValueError(f"{len(targets)} targets for {count} samples")
        targets = np.ascontiguousarray(targets, np.float64)
        starts = self._nodes.ctypes.data + np.arange(count, dtype=np.uintp) * self._nodes.strides[0]
        task = problem.__new__(problem)  # Its constructor would copy the nodes.
        task.l, task.n, task.bias = count, self._width + 1, self._bias_feature
        task.y = targets.ctypes.data_as(POINTER(c_double))
        task.x = starts.ctypes.data_as(POINTER(POINTER(feature_node)))
        model = toPyModel(liblinear.train(task, options))
        solution = np.ctypeslib.as_array(model.w, (self._width + 1,))
        return solution[:-1].astype(np.float32), float(solution[-1] * self._bias_feature)
