"""Settings of the detector."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class DetectorSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["regionlets", "coarse-to-fine"] = "regionlets"
    learner: Literal["tree", "table"] = "tree"
    learners: int | None = Field(None, ge=16, le=16384, multiple_of=4)
    shrinkage: float = Field(0.3, gt=0, le=1)
    regions: int = Field(384, ge=16, le=2000)
    detail: float = Field(0.0, ge=0, le=0.8)
    context: bool = True
    rounds: int = Field(2, ge=0, le=10)
    samples: int | None = Field(None, ge=100)
    negatives: Literal["anywhere", "empty-images"] = "anywhere"
    positive_iou: float = Field(0.65, gt=0, le=1)
    negative_iou: float = Field(0.42, gt=0, le=1)
    rejection_loss: float = Field(0.01, ge=0, le=0.5)
