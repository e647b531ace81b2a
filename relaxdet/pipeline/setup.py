"""What is settled from the data before any stage trains, and stored with the first stage."""

from dataclasses import dataclass

import numpy as np

from relaxdet.features.channels import Channels
from relaxdet.pipeline.augmentation import Symmetries
from relaxdet.pipeline.framing import Framing


@dataclass(frozen=True, eq=False)
class Setup:
    framing: Framing
    channels: Channels
    symmetries: Symmetries
    folds: np.ndarray
    """The fold of each training image. Related images share one."""
    members: int
    """Member m of every stage leaves out fold m."""
    image_keys: np.ndarray
    """A hash of each training image, to tell training accuracy from test accuracy."""
    classes: tuple[str, ...]
    usual_pixels: float
    """The area of a typical scene."""
    most_objects: int
    """In one training image, outliers aside."""
