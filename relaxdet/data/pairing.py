"""Reading label files and pairing each entry with its image."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from relaxdet.data.dataset import DOUBTFUL, SKIPPED_IMAGE, Flaw
from relaxdet.data.files import folded
from relaxdet.data.formats.entries import Entry
from relaxdet.data.formats.recognition import Format, Reader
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
    found: list[tuple[Entry, Match]] = []
    for entry in _entries(pairs, format.reader(layout.config), paths, format.per_image):
        locate = layout.locator.of_label_file if format.per_image else layout.locator.of_name
        try:
            found.append((entry, locate(entry.source, entry.image)))
        except NotFound as error:
            pairs.skip(entry.source, entry.source.stem if format.per_image else entry.image, str(error))

    claims: dict[Path, list[tuple[Entry, Match]]] = defaultdict(list)
    owners = [entry.source.parent if format.per_image else _written_folder(entry) for entry, _ in found]
    homes = _home_folders(owners, [match.path.parent for _, match in found])
    taken = set(homes.values())
    for (entry, match), owner in zip(found, owners, strict=True):
        # If a/1.jpg is missing, b/1.jpg is another photo.
        if owner in homes and match.path.parent in taken and match.path.parent.name != homes[owner].name:
            cause = f"its image {match.path.name} was not found in {homes[owner]}"
            pairs.flaws.append(Flaw(str(entry.source), SKIPPED_IMAGE, cause))
        else:
            claims[match.path].append((entry, match))
    pairs.entries = {image: _settle(pairs, rivals, format.per_image) for image, rivals in claims.items()}
    return pairs


def _entries(pairs: Pairs, read: Reader, paths: list[Path], per_image: bool) -> Iterator[Entry]:
    for path in paths:
        try:
            labels = read(path)
        except RelaxdetError as error:
            # One image's label file costs one image. Any other file stands for too many.
            if not per_image or not str(error).startswith(f"{path}: "):
                raise
            pairs.skip(path, path.stem, str(error))
            continue
        for name, own_id in labels.classes.items():
            pairs.classes.setdefault(name, own_id)
        pairs.remarks += [remark for remark in labels.remarks if remark not in pairs.remarks[-1:]]
        yield from labels.entries


def _written_folder(entry: Entry) -> Path:
    return Path(folded(entry.image.replace("\\", "/"))).parent


def _home_folders(owners: list[Path], image_folders: list[Path]) -> dict[Path, Path]:
    """For each folder of labels, or folder that labels name, the image folder of the same name."""
    usual = Counter(zip(owners, image_folders, strict=True)).most_common()
    return {
        owner: folder for (owner, folder), _ in reversed(usual) if folded(owner.name) == folded(folder.name)
    }


def _settle(pairs: Pairs, rivals: list[tuple[Entry, Match]], per_image: bool) -> Entry:
    """The one entry of an image that several may lead to."""
    (best, best_match), *others = sorted(
        rivals, key=lambda rival: (not rival[0].by_model, rival[1].closeness), reverse=True
    )
    name = best_match.path.name
    for entry, match in others:
        if (
            entry.source == best.source
            and _written_folder(entry) == _written_folder(best)
            and (folded(Path(entry.image).suffix) == folded(Path(best.image).suffix))
        ):
            best.marks += entry.marks
            best.unusable += entry.unusable
        elif entry.marks == best.marks or entry.by_model > best.by_model:
            continue
        elif match.closeness != best_match.closeness:
            cause = f"its image {entry.image or entry.source.stem} was not found; {name} has other labels"
            pairs.flaws.append(Flaw(str(entry.source), SKIPPED_IMAGE, cause))
        elif per_image or entry.source == best.source or not entry.marks:
            cause = f"other labels for {name} in {entry.source} were left out"
            pairs.flaws.append(Flaw(str(best.source), DOUBTFUL, cause))
        else:
            raise RelaxdetError(f"{best.source} and {entry.source} disagree on {name}; name one with --data")
    return best
