"""Settings of the coarse-to-fine detector."""

import math
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

WindowSide = Annotated[int, Field(ge=16, le=256)]


class CoarseToFineSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    levels: int = Field(2, ge=1, le=3)
    """Resolution levels, each half the size of the last. One level is the dense scan."""
    delta: int = Field(0, ge=0, le=8)
    """δ: the radius, in strides, of the blocks that each yield one hypothesis at the coarsest level."""
    keep: float = Field(0.1, gt=0, le=1)
    """The share of hypotheses, best first, that go on to the finer levels. The paper keeps all."""
    components: tuple[Annotated[int, Field(ge=0)], ...] = (500, 200, 0)
    """Principal components at each level, finest first. 0 means plain HOG."""
    colour: bool = True
    """Add each block's colour and colour contrasts to HOG. The paper does not."""
    window: tuple[WindowSide, WindowSide] | None = None
    """Width and height of the finest window in pixels. By default each class's comes from its labels."""
    margin: int = Field(8, ge=0, le=32)
    """Pixels of context between the object and each side of the finest window."""
    padding: int = Field(3, ge=0, le=8)
    """Cells of 8 pixels that a window may reach beyond the image."""
    scale_step: float = Field(1.09, ge=1.02, le=2)
    """The ratio of adjacent scales, rounded so that a whole number of steps make an octave."""
    smallest_step: float | None = Field(None, ge=0.25, le=64)
    """Image pixels to a window pixel at the first scale. By default it comes from the small labels."""
    nested: float = Field(0.8, gt=0, le=1)
    """Drop a box if it and a better one of its class share more of the smaller's area. 1 drops none."""
    cost: float = Field(0.003, gt=0)
    """The SVMs' C."""
    jitter: float = Field(2, ge=0, le=8)
    """The most that positives are moved, in window pixels, as the grid never meets an object exactly."""
    negatives: Literal["anywhere", "parts", "empty"] = "anywhere"
    """Where negatives lie in images with objects: anywhere else, only within the objects, or nowhere."""
    mining_rounds: int = Field(3, ge=0, le=20)
    """Passes over the training images for hard negatives."""
    mining_megapixels: float = Field(300, gt=0)
    """The most that one pass looks at. The first takes a quarter of that."""

    @property
    def coarsest_cell(self) -> int:
        """Pixels of the finest window in a HOG cell of the coarsest."""
        return 8 << (self.levels - 1)

    @property
    def scales_per_octave(self) -> int:
        return round(1 / math.log2(self.scale_step))

    @model_validator(mode="after")
    def _levels_fit(self) -> Self:
        if len(self.components) < self.levels:
            raise ValueError(f"components needs a number for each of the {self.levels} levels")
        least = max(2 * self.coarsest_cell, 2 * self.margin + 8)
        if self.window and any(side % self.coarsest_cell or side < least for side in self.window):
            raise ValueError(
                f"with {self.levels} levels and a margin of {self.margin}, the window's sides must be "
                f"multiples of {self.coarsest_cell} and at least {least}"
            )
        return self
