"""Which settings each stage depends on, and which can still change once it is trained."""

from collections.abc import Iterator, Mapping
from typing import Any

from relaxdet.pipeline.settings import Settings

_FIRST = ("seed", "resolution", "augmentation", "holdout", "features", "proposals", "detector.kind")
_DETECTOR = (*_FIRST, "detector", "coarse_to_fine", "suppression", "sdm.candidates", "sdm.min_chance")
_DEPENDS_ON = {
    "proposals": _FIRST,
    "detector": _DETECTOR,
    "sdm": (*_DETECTOR, "sdm"),
    "reloc": (*_DETECTOR, "sdm", "reloc"),
}
AT_DETECTION = (
    "proposals.top",
    "proposals.segmentation",
    "sdm.aspect",
    "sdm.candidates",
    "suppression.overlap",
    "suppression.voting",
    "seed",
)


def changed_setting(
    recorded: Mapping[str, Any], current: Mapping[str, Any], stage: str, free: tuple[str, ...] = ()
) -> str | None:
    """The first setting that `stage` depends on and that differs, other than the `free` ones."""
    # A model from before a setting existed was trained as that setting's default is.
    keys = _differences(Settings.model_validate(recorded).recipe(), current, "")
    return next((key for key in keys if _under(key, _DEPENDS_ON[stage]) and not _under(key, free)), None)


def _differences(recorded: Any, current: Any, key: str) -> Iterator[str]:
    if isinstance(recorded, Mapping) and isinstance(current, Mapping):
        for name in current:
            yield from _differences(recorded[name], current[name], f"{key}.{name}".lstrip("."))
    elif recorded != current:
        yield key


def _under(key: str, sections: tuple[str, ...]) -> bool:
    return any(f"{key}.".startswith(f"{section}.") for section in sections)
