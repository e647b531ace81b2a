"""The paper's own figures. AP is in percent."""

from voc2007_paper.variants import COARSE, DESCENT, FIXED_ASPECT, RELOCATED

PROPOSALS = {1: 955, 2: 1454, 4: 2045, 8: 3367}
MAP = {COARSE: 37.7, FIXED_ASPECT: 38.7, DESCENT: 41.6, RELOCATED: 44.1}
AP = {
    "aeroplane": (53.1, 53.3, 54.2, 55.8),
    "bicycle": (49.5, 49.1, 52.4, 53.5),
    "bird": (16.7, 17.0, 18.0, 22.1),
    "boat": (25.9, 25.9, 27.3, 28.8),
    "bottle": (16.3, 17.9, 22.5, 25.1),
    "bus": (49.8, 50.6, 53.8, 54.1),
    "car": (64.2, 64.5, 68.6, 71.5),
    "cat": (37.9, 41.5, 43.1, 45.9),
    "chair": (16.7, 17.2, 20.6, 22.3),
    "cow": (39.3, 40.1, 42.8, 45.7),
    "diningtable": (44.7, 46.8, 45.6, 50.6),
    "dog": (23.2, 25.0, 26.2, None),
    "horse": (50.4, 51.6, 56.2, None),
    "motorbike": (52.7, 53.3, 57.2, None),
    "person": (35.6, 36.6, 42.7, 49.0),
    "pottedplant": (11.7, 13.0, 16.0, None),
    "sheep": (29.5, 29.6, 37.0, None),
    "sofa": (31.3, 34.4, 38.7, None),
    "train": (56.1, 55.6, 57.1, None),
    "tvmonitor": (50.0, 50.5, 51.7, None),
}
"""Tables 2 and 3, in the order of `MAP`.

Our copy lacks the last row of Table 3. Person's is from Section 3.2, which gives its gain as 6.3.
"""
CARS = {0.5: (62.7, 65.3), 0.7: (34.8, 43.9)}
"""Table 6, on the authors' own set: before and after re-localization, by IoU."""
SECONDS = {"propose": 1.0, "detect": 1.25}
"""Section 3.3: a second to segment, then four frames a second."""
