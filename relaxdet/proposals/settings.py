"""Settings of bottom-up proposals. Importing this loads neither numba nor OpenCV."""

from itertools import product
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

ColorSpace = Literal["rgb", "lab", "hsv"]
Similarity = Literal["color", "texture", "size", "fill"]
Mix = Annotated[tuple[Similarity, ...], Field(min_length=1, max_length=4)]

MAX_CUES = 32
"""A box names the cues that found it in one uint32."""


class Cue(NamedTuple):
    """One way to segment and group an image."""

    color_space: ColorSpace
    k: float
    mix: Mix


class SegmentationSettings(BaseModel):
    """The cues are every combination of a colour space, a `k` and a mix of similarities."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    color_spaces: tuple[ColorSpace, ...] = Field(
        ("lab", "hsv"), min_length=1, description="Colour spaces to segment in."
    )
    k: tuple[Annotated[float, Field(gt=0, le=100_000)], ...] = Field(
        (80.0, 200.0),
        min_length=1,
        description="Scales of the segmentation; a larger k gives larger segments.",
    )
    similarities: tuple[Mix, ...] = Field(
        (
            ("color", "size", "fill"),
            ("size", "fill"),
            ("size",),
            ("fill",),
            ("color", "texture", "size", "fill"),
            ("texture", "size"),
        ),
        min_length=1,
        description="Mixes of color, texture, size and fill; each one groups the segments once.",
    )
    max_side: int = Field(
        192,
        ge=16,
        le=2048,
        description="Images are shrunk to this side, but a strip keeps a 2:1 image's area.",
    )
    sigma: float = Field(
        0.5, ge=0, le=10, description="Blur before segmenting, in pixels of the shrunk image."
    )
    min_size: float = Field(
        0.1, ge=0, le=100, description="The smallest segment in pixels, as a multiple of k."
    )
    merge_overlap: float = Field(
        0.85,
        ge=0.5,
        le=1,
        description="Boxes with at least this IoU count as one; 1 merges only equal boxes.",
    )

    @property
    def cues(self) -> tuple[Cue, ...]:
        """Cue `i` is bit `i` of a box's tag. The mix varies fastest, then k, then the colour space."""
        return tuple(Cue(*cue) for cue in product(self.color_spaces, self.k, self.similarities))

    @model_validator(mode="after")
    def _cues_fit_their_tag(self) -> Self:
        count = len(self.color_spaces) * len(self.k) * len(self.similarities)
        if count > MAX_CUES:
            raise ValueError(f"color_spaces, k and similarities make {count} cues; the limit is {MAX_CUES}")
        return self
