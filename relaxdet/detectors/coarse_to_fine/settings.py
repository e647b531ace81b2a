"""Settings of the coarse-to-fine detector."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

WindowSide = Annotated[int, Field(ge=16, le=256)]


class CoarseToFineSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    levels: int = Field(2, ge=1, le=3)
    """Resolution levels, each half the size of the last. One level is the dense scan."""
    delta: int = Field(1, ge=0, le=8)
    """δ: the radius, in strides, of the blocks that each yield one hypothesis at the coarsest level."""
    keep: float = Field(0.2, gt=0, le=1)
    """The share of hypotheses, best first, that go on to the finer levels. The paper keeps all."""
    components: tuple[Annotated[int, Field(ge=0)], ...] = (200, 100, 0)
    """Principal components at each level, finest first. 0 means plain HOG."""
    window: tuple[WindowSide, WindowSide] | None = None
    """Width and height of the finest window in pixels. By default each class's comes from its labels."""
    margin: int = Field(8, ge=0, le=32)
    """Pixels of context between the object and each side of the finest window."""
    scale_step: float = Field(1.09, ge=1.02, le=2)
    """The ratio of adjacent scales, rounded so that a whole number of steps make an octave."""
    cost: float = Field(0.02, gt=0)
    """The SVMs' C."""
    mining_rounds: int = Field(2, ge=0)
    """Passes over the training images for hard negatives."""

    @model_validator(mode="after")
    def _levels_fit(self) -> Self:
        if len(self.components) < self.levels:
            raise ValueError(f"components needs a number for each of the {self.levels} levels")
        return self
