"""From labels as written to samples: boxes ordered and clipped, and those of no use skipped and named."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from relaxdet.data.dataset import (
    DOUBTFUL,
    REPAIRED,
    SKIPPED_BOX,
    SKIPPED_IMAGE,
    Dataset,
    Flaw,
    ImageRef,
    Sample,
)
from relaxdet.data.formats.entries import Entry, Mark
from relaxdet.data.framing import choose_frames, shown_boxes
from relaxdet.data.headers import Header

_CONTROL_CODES = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\ufeff\u200b\ud800-\udfff]")
_ROUNDING = 1.5
"""Tools disagree by a pixel on where an image ends, which is not worth a mention."""


class Labelled(NamedTuple):
    entry: Entry
    image: ImageRef
    header: Header
    name: str


def build_dataset(
    labelled: Sequence[Labelled],
    declared: Mapping[str, int | str | None] | None = None,
    *,
    for_scoring: bool = False,
) -> Dataset:
    """`for_scoring` keeps repeated boxes and images with ids, as other scorers of the same file do."""
    flaws: list[Flaw] = []
    kept: list[tuple[Labelled, list[Mark]]] = []
    readings = choose_frames([(item.entry, item.header) for item in labelled])
    for item, (frame, doubt) in zip(labelled, readings, strict=True):
        found = [(SKIPPED_BOX, cause) for cause in item.entry.unusable]
        if doubt:
            found.append((SKIPPED_IMAGE if frame == "unknown" else DOUBTFUL, doubt))
        if frame != "unknown":
            boxes = shown_boxes(item.entry, item.header, frame)
            marks = _usable(item.entry.marks, boxes, item.header.size, for_scoring, found)
            lost_all = not marks and (item.entry.marks or item.entry.unusable)
            if lost_all and not (for_scoring and item.entry.image_id is not None):
                found.append(
                    (SKIPPED_IMAGE, "none of its boxes can be used, and it is not known to be empty")
                )
            else:
                kept.append((item, marks))
        flaws += [Flaw(_place(item), kind, cause) for kind, cause in found]

    own_ids = {_tidy(name): own_id for name, own_id in (declared or {}).items() if _tidy(name)}
    spellings = _usual_spellings(Counter(mark.label for _, marks in kept for mark in marks), own_ids)
    classes = (*own_ids, *sorted(set(spellings.values()) - own_ids.keys(), key=_natural))
    class_ids = {name: classes.index(usual) for name, usual in spellings.items()}
    remarks = tuple(
        f"the class {name!r} was read as {usual!r}" for name, usual in spellings.items() if name != usual
    )
    image_ids = _ids([item.entry.image_id for item, _ in kept])
    samples = (_sample(*pair, class_ids, image_id) for pair, image_id in zip(kept, image_ids, strict=True))
    return Dataset(
        tuple(samples),
        classes,
        _ids([own_ids.get(name) for name in classes]),
        flaws=tuple(flaws),
        remarks=remarks,
    )


def _usable(
    marks: list[Mark],
    boxes: np.ndarray,
    size: tuple[int, int],
    keep_repeats: bool,
    found: list[tuple[str, str]],
) -> list[Mark]:
    usable: list[Mark] = []
    seen = set()
    # Rounding drops the noise of fractions, so that every format gives the same numbers.
    for mark, (x1, y1, x2, y2) in zip(marks, boxes.round(3).tolist(), strict=True):
        label = _tidy(mark.label)
        ordered = min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
        box = max(ordered[0], 0), max(ordered[1], 0), min(ordered[2], size[0]), min(ordered[3], size[1])
        kind, cause = SKIPPED_BOX, None
        if not math.isfinite(x1 + y1 + x2 + y2):
            cause = "is not made of numbers"
        elif not label:
            cause = "has no class"
        elif x1 == x2 or y1 == y2:
            cause = "has no area"
        elif box[0] >= box[2] or box[1] >= box[3]:
            cause = f"lies outside the {size[0]}×{size[1]} image"
        elif (label, box) in seen:
            kind, cause = DOUBTFUL if keep_repeats else SKIPPED_BOX, "is given twice"
        elif x1 > x2 or y1 > y2:
            kind, cause = REPAIRED, "had swapped corners"
        elif math.dist(box, ordered) > _ROUNDING:
            kind, cause = REPAIRED, "reached past the edge"
        if cause:
            found.append((kind, f"{label or 'the box'} at ({x1:g}, {y1:g}, {x2:g}, {y2:g}) {cause}"))
        if not cause or kind != SKIPPED_BOX:
            seen.add((label, box))
            usable.append(Mark(label, box, mark.difficult, mark.crowd, mark.area))
    return usable


def _sample(item: Labelled, marks: list[Mark], class_ids: dict[str, int], image_id: int | str) -> Sample:
    areas = [mark.area for mark in marks]
    return Sample(
        item.image,
        item.name,
        item.header.size,
        np.array([mark.corners for mark in marks], np.float32).reshape(-1, 4),
        np.array([class_ids[mark.label] for mark in marks], np.int64),
        np.array([mark.difficult for mark in marks], bool),
        np.array([mark.crowd for mark in marks], bool),
        image_id,
        np.array(areas, np.float64) if areas and None not in areas else None,
    )


def _place(item: Labelled) -> str:
    source = item.entry.source
    return str(source) if source.stem in item.name else f"{source} ({item.name})"


def _tidy(label: str) -> str:
    return unicodedata.normalize("NFC", " ".join(_CONTROL_CODES.sub("", label).split()))


def _usual_spellings(counts: Counter[str], declared: Collection[str]) -> dict[str, str]:
    """Typed names that differ in case or a final stop are one class. Short codes such as K and k are not."""

    def plain(name: str) -> str:
        return unicodedata.normalize("NFKC", name).casefold().rstrip(".") if len(name) > 2 else name

    usual: dict[str, str] = {}
    for name in (*declared, *sorted(counts, key=lambda name: (-counts[name], name != plain(name), name))):
        usual.setdefault(plain(name), name)
    return {name: name if name in declared else usual[plain(name)] for name in counts}


def _natural(name: str) -> tuple[list[str], str]:
    """Sorts 2 before 10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)], name


def _ids(own: list[int | str | None]) -> tuple[int | str, ...]:
    """The data's own ids, with new numbers where there are none. Ids that clash are all replaced."""
    given = [one for one in own if one is not None]
    if len(set(given)) < len(given):
        return tuple(range(1, len(own) + 1))
    first = 1 + max((one for one in given if isinstance(one, int)), default=0)
    fresh = iter(range(first, first + len(own)))
    return tuple(next(fresh) if one is None else one for one in own)
