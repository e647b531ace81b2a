import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from relaxdet.proposals.segmentation import STEPS_PER_LEVEL, pixel_graph, segment


def slow_segment(planes, k, min_size):
    """Algorithm 1 of "Efficient Graph-Based Image Segmentation", relabelling pixels at every merge."""
    _, height, width = planes.shape
    edges = []
    for y, x in np.ndindex(height, width):
        for other in ((y, x + 1), (y + 1, x)):
            if other[0] < height and other[1] < width:
                distance = np.sqrt(np.square(planes[:, y, x] - planes[:, *other]).sum())
                edges.append((int(distance * STEPS_PER_LEVEL), (y, x), other))
    edges.sort(key=lambda edge: edge[0])
    labels = np.arange(height * width).reshape(height, width)
    internal = np.zeros(labels.size)
    for second_pass in (False, True):
        for weight, *ends in edges:
            pair = np.array([labels[end] for end in ends])
            sizes = np.array([(labels == label).sum() for label in pair])
            alike = weight <= (internal[pair] + k * STEPS_PER_LEVEL / sizes).min()
            if pair[0] != pair[1] and (sizes.min() < min_size if second_pass else alike):
                labels[labels == pair.max()] = pair.min()
                internal[pair.min()] = weight
    return np.unique(labels, return_inverse=True)[1].reshape(height, width)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    height=st.integers(1, 12),
    width=st.integers(1, 12),
    contrast=st.sampled_from([2, 20, 256]),
    k=st.sampled_from([1, 16, 64, 256]),
    min_size=st.integers(0, 8),
    seed=st.integers(0, 1000),
)
def test_equals_the_slow_algorithm(height, width, contrast, k, min_size, seed):
    planes = np.random.default_rng(seed).integers(0, contrast, (3, height, width)).astype(np.float32)
    labels, count = segment(pixel_graph(planes), k, min_size)
    expected = slow_segment(planes, k, min_size)
    np.testing.assert_array_equal(labels, expected)
    assert count == expected.max() + 1


def test_flat_halves_merge_once_k_over_size_reaches_their_contrast():
    planes = np.zeros((3, 4, 8), np.float32)
    planes[0, :, 4:] = 10
    graph = pixel_graph(planes)
    assert segment(graph, 159, 0)[1] == 2
    assert segment(graph, 160, 0)[1] == 1


def test_black_beside_white_is_still_an_edge():
    planes = np.tile(np.float32([0, 255]), (3, 1, 1))
    assert segment(pixel_graph(planes), 1, 0)[1] == 2
    assert segment(pixel_graph(planes), 1, 2)[1] == 1
