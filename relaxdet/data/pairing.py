"""Reading label files and pairing each entry with its image."""

from dataclasses import dataclass, field
from pathlib import Path

from relaxdet.data.dataset import DOUBTFUL, SKIPPED_IMAGE, Flaw
from relaxdet.data.formats.entries import Entry, Labels
from relaxdet.data.formats.recognition import Format
from relaxdet.data.layout import Layout
from relaxdet.data.locating import Match, NotFound, stem_key
from relaxdet.errors import RelaxdetError


@dataclass
class Pairs:
    """Entries by image, with all that went wrong on the way."""

    entries: dict[Path, Entry] = field(default_factory=dict)
    classes: dict[str, int | str | None] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    flaws: list[Flaw] = field(default_factory=list)
    spoiled: set[str] = field(default_factory=set)
    """Stems of images whose labels exist but cannot be used. They must not pass for negatives."""

    def skip(self, source: Path, image: str, cause: str) -> None:
        self.flaws.append(Flaw(str(source), SKIPPED_IMAGE, cause.removeprefix(f"{source}: ")))
        self.spoiled.add(stem_key(image))


def read_pairs(layout: Layout, format: Format, paths: list[Path]) -> Pairs:
    pairs = Pairs()
    closeness: dict[Path, tuple[int, ...]] = {}
    read = format.reader(layout.config)
    for path in paths:
        try:
            labels = read(path)
        except RelaxdetError as error:
            # One image's label file costs one image. Any other file stands for too many.
            if not format.per_image or not str(error).startswith(f"{path}: "):
                raise
            pairs.skip(path, path.stem, str(error))
            labels = Labels()
        for name, own_id in labels.classes.items():
            pairs.classes.setdefault(name, own_id)
        pairs.remarks += labels.remarks
        for entry in labels.entries:
            try:
                if format.per_image:
                    match = layout.locator.of_label_file(path, entry.image)
                else:
                    match = layout.locator.of_name(entry.source, entry.image)
            except NotFound as error:
                pairs.skip(entry.source, path.stem if format.per_image else entry.image, str(error))
            else:
                _add(pairs, closeness, entry, match, format.per_image)
    pairs.remarks = list(dict.fromkeys(pairs.remarks))
    return pairs


def _add(
    pairs: Pairs, closeness: dict[Path, tuple[int, ...]], entry: Entry, match: Match, per_image: bool
) -> None:
    first = pairs.entries.setdefault(match.path, entry)
    first_closeness = closeness.setdefault(match.path, match.closeness)
    if first is entry:
        return
    if first.source == entry.source and first.image == entry.image:
        first.marks += entry.marks
        first.unusable += entry.unusable
        return
    if match.closeness > first_closeness:
        pairs.entries[match.path], closeness[match.path] = entry, match.closeness
        first, entry = entry, first
    if first.marks == entry.marks:
        return
    if match.closeness != first_closeness:
        cause = f"its image {entry.image or entry.source.stem} was not found; {match.path} has other labels"
        pairs.flaws.append(Flaw(str(entry.source), SKIPPED_IMAGE, cause))
    elif (
        first.source == entry.source
        and stem_key(first.image) == stem_key(entry.image)
        and _one_folder(first, entry)
    ):
        first.marks += entry.marks
    elif per_image or first.source == entry.source or not entry.marks:
        cause = f"{match.path} is also labelled, differently, in {entry.source} ({entry.image}), which was left out"
        pairs.flaws.append(Flaw(str(first.source), DOUBTFUL, cause))
    else:
        raise RelaxdetError(
            f"{first.source} and {entry.source} label {match.path.name} differently; name one of them with --data"
        )


def _one_folder(first: Entry, second: Entry) -> bool:
    """Whether two written paths differ only in spelling."""
    return len({Path(entry.image.replace("\\", "/").lower()).parent for entry in (first, second)}) == 1
