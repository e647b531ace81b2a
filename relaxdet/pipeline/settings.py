"""Every setting, with its default. `None` means that training chooses from the data."""

from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

from relaxdet.detectors.coarse_to_fine.settings import CoarseToFineSettings
from relaxdet.detectors.regionlets.settings import DetectorSettings
from relaxdet.features.settings import FeatureSettings, Kind
from relaxdet.proposals.settings import SegmentationSettings


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ResolutionSettings(Section):
    max_scale: float | None = Field(None, gt=0, le=8)
    megapixels: float | None = Field(None, gt=0, le=1000)
    object_size: float = Field(160, ge=16, le=1024)
    small_object_size: float = Field(32, ge=8, le=1024)


class AugmentationSettings(Section):
    flips: bool | None = None
    rotations: bool | None = None
    zoom: float = Field(0.25, ge=0, le=1)
    tilt: float = Field(6, ge=0, le=45)
    light: float = Field(0.2, ge=0, le=1)
    views: int | None = Field(None, ge=1, le=100)


class HoldoutSettings(Section):
    folds: int = Field(4, ge=2, le=100)
    members: int = Field(4, ge=1, le=16)

    @model_validator(mode="after")
    def _a_fold_for_each_member(self) -> "HoldoutSettings":
        if self.members > self.folds:
            raise ValueError("members cannot exceed folds, as each member holds out one fold")
        return self


class ProposalSettings(Section):
    segments: bool | None = None
    segmentation: SegmentationSettings = SegmentationSettings()
    priors: bool = True
    prior_density: float = Field(0.15, gt=0, le=4)
    ranking: bool = True
    top: int | None = Field(None, ge=1, le=100_000)

    @model_validator(mode="after")
    def _has_a_source(self) -> "ProposalSettings":
        if self.segments is False and not self.priors:
            raise ValueError("segments and priors cannot both be off")
        if self.priors and not self.ranking:
            raise ValueError("prior boxes are too many to use without ranking")
        return self


class DescentSettings(Section):
    channels: tuple[Kind, ...] = get_args(Kind)
    max_steps: int = Field(2, ge=1, le=50)
    min_gain: float = Field(0.03, ge=0, lt=1)
    aspect: bool = True
    ranked: Literal["ends", "path", "mean"] = "ends"
    samples: int = Field(5000, ge=100)
    min_chance: float = Field(0.01, gt=0, lt=1)
    candidates: int | None = Field(None, ge=1, le=100_000)


class RelocalizationSettings(Section):
    boxes: int | None = Field(None, ge=100, le=80_000)
    learners: int = Field(256, ge=4, le=16384)
    cost: float = Field(0.002, gt=0)
    epsilon: float = Field(0.0, ge=0, le=1)
    verifier: bool | None = None


class SuppressionSettings(Section):
    overlap: float | None = Field(None, gt=0, lt=1)
    voting: bool | None = None
    rescoring: bool | None = None


class Settings(Section):
    data: Path | None = None
    split: str | None = None
    images: Path | None = None
    negatives: Path | None = None
    model: Path | None = None
    classes: tuple[str, ...] | None = None
    seed: int = Field(0, ge=0)
    threads: int | None = Field(None, ge=1, le=1024)
    memory_gb: float | None = Field(None, gt=0)
    scheduler: str | None = None

    resolution: ResolutionSettings = ResolutionSettings()
    augmentation: AugmentationSettings = AugmentationSettings()
    holdout: HoldoutSettings = HoldoutSettings()
    features: FeatureSettings = FeatureSettings()
    proposals: ProposalSettings = ProposalSettings()
    detector: DetectorSettings = DetectorSettings()
    coarse_to_fine: CoarseToFineSettings = CoarseToFineSettings()
    sdm: DescentSettings = DescentSettings()
    reloc: RelocalizationSettings = RelocalizationSettings()
    suppression: SuppressionSettings = SuppressionSettings()

    def recipe(self) -> dict[str, Any]:
        """The settings that shape a model, as JSON values: no paths, threads or memory."""
        return self.model_dump(mode="json", exclude=RUN_KEYS)


RUN_KEYS = {"data", "split", "images", "negatives", "model", "classes", "threads", "memory_gb", "scheduler"}
