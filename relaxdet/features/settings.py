"""Settings of the channels."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Kind = Literal["hog", "lbp", "covariance", "colour", "textures", "parts"]


class FeatureSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    channels: tuple[Kind, ...] = ("hog", "lbp", "covariance", "colour", "textures", "parts")
    texture_codes: int = Field(32, ge=32, le=1024, multiple_of=32)
    part_codes: int = Field(128, ge=32, le=1024, multiple_of=32)
    levels_per_octave: int = Field(1, ge=1, le=4)
