"""Taking one split of the data: its labelled images, its negatives and its unlabelled images."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from relaxdet.data import splits
from relaxdet.data.dataset import SKIPPED_IMAGE, Flaw
from relaxdet.data.files import images_among, read_lines, visible, walk
from relaxdet.data.formats.entries import Entry
from relaxdet.data.formats.recognition import Format
from relaxdet.data.layout import Layout
from relaxdet.data.locating import NotFound, is_mask, stem_key
from relaxdet.data.pairing import Pairs, read_pairs
from relaxdet.errors import RelaxdetError

Lists = dict[str, list[Path]]


@dataclass
class Selection:
    pairs: Pairs
    split: str | None
    offered: Collection[str | None]
    others: list[Path]
    """Images of the split that have no label."""


def select(layout: Layout, format: Format, paths: list[Path], wanted: str | None, purpose: str) -> Selection:
    lists = layout.split_lists() if format.per_image else {}
    name = wanted and splits.canonical(wanted)
    wants_training = name == "train" or (name is None and purpose == "train")
    if not lists or (name and name not in lists and _named_files(layout, format, paths, name)):
        selection = _by_folders(layout, format, paths, wanted, purpose)
    elif wants_training and not layout.named_list and lists.keys() <= {"val", "test"}:
        selection = _all_but_lists(layout, format, paths, lists)
    else:
        selection = _by_lists(layout, format, paths, lists, wanted, purpose)
    pairs, unlabelled = selection.pairs, []
    for image in selection.others:
        if image in pairs.entries or stem_key(image.name) in pairs.spoiled or is_mask(image):
            continue
        if _in_neg(image, layout.root) and _serves(image, layout.root, selection.split):
            pairs.entries[image] = Entry(image, image.name)
        elif not _in_neg(image, layout.root):
            unlabelled.append(image)
    selection.others = unlabelled
    return selection


def _by_lists(
    layout: Layout, format: Format, paths: list[Path], lists: Lists, wanted: str | None, purpose: str
) -> Selection:
    # VOC also keeps a list for each class, such as car_train.
    offered = [n for n in lists if n == wanted or n.rpartition("_")[2] not in lists.keys() - {n}]
    chosen = splits.choose(offered, wanted, purpose)
    members, missing = _members(layout, lists, sorted(map(str, chosen)))

    def nearby(path: Path) -> bool:
        return splits.folder_split(path, layout.root) in (None, *chosen)

    stems = {stem_key(image.name) for image in members}
    label_stems = {path: stem_key(path.stem) for path in paths}
    # A label file that is named after no image may name a member inside.
    strays = [path for path, stem in label_stems.items() if stem not in layout.locator.by_stem]
    namesakes = [path for path, stem in label_stems.items() if stem in stems]
    pairs = read_pairs(layout, format, namesakes + list(filter(nearby, strays)))
    pairs.entries = {image: entry for image, entry in pairs.entries.items() if image in members}
    pairs.flaws += missing
    for image, listing in members.items():
        if listing and image not in pairs.entries and stem_key(image.name) not in pairs.spoiled:
            pairs.entries[image] = Entry(listing, image.name)

    labelled = set(label_stems.values())
    bare = [one for one in layout.images if stem_key(one.name) not in labelled or _in_neg(one, layout.root)]
    if bare := [image for image in bare if nearby(image) and image not in members]:
        elsewhere, _ = _members(layout, lists, offered)
        bare = [image for image in bare if image not in elsewhere]
    return Selection(pairs, _title(chosen), offered, [*members, *bare])


def _all_but_lists(layout: Layout, format: Format, paths: list[Path], lists: Lists) -> Selection:
    """Where only the held-out images are listed, the rest are for training."""
    held_out, _ = _members(layout, lists, lists)
    selection = _by_folders(layout, format, paths, None, "train")
    pairs = selection.pairs
    pairs.entries = {image: entry for image, entry in pairs.entries.items() if image not in held_out}
    if not pairs.entries:
        names = sorted(lists)
        raise splits.NoSuchSplit(f"the data has no images for training, only {' and '.join(names)}", names)
    others = [image for image in selection.others if image not in held_out]
    return Selection(pairs, "train", {"train", *lists}, others)


def _members(
    layout: Layout, lists: Lists, names: Iterable[str]
) -> tuple[dict[Path, Path | None], list[Flaw]]:
    """The images of these splits, each with the file that lists it if one does, and those not found."""
    members: dict[Path, Path | None] = {}
    missing = []
    for place in (place for name in names for place in lists[name]):
        if place.is_dir():
            members |= dict.fromkeys(images_among(walk(place)))
            continue
        for _, line in read_lines(place):
            if stem_key(line) not in layout.locator.by_stem:
                line = re.sub(r"\s+(-1|0|1)$", "", line).strip('"')  # VOC's lists for one class add these.
            try:
                members[layout.locator.of_name(place, line).path] = place
            except NotFound as error:
                missing.append(Flaw(str(place), SKIPPED_IMAGE, str(error)))
    return members, missing


def _by_folders(
    layout: Layout, format: Format, paths: list[Path], wanted: str | None, purpose: str
) -> Selection:
    """Splits named by the label files' paths, or else by a column or by the images' folders."""
    root = layout.root
    file_splits = {path: splits.folder_split(path, root, by_name=not format.per_image) for path in paths}
    name = wanted and splits.canonical(wanted)
    if name and name not in file_splits.values():
        file_splits |= dict.fromkeys(_named_files(layout, format, paths, name), name)
    offered = set(file_splits.values())
    if len(offered) > 1:
        chosen = splits.choose(offered, wanted, purpose)
        pairs = read_pairs(layout, format, [path for path in paths if file_splits[path] in chosen])
        others = _without_labels(layout, pairs, chosen)
        unread = [path for path in paths if file_splits[path] not in chosen] if others else []
        elsewhere = _stems_labelled(layout, format, unread)
        others = [
            image
            for image in others
            if stem_key(image.name) not in elsewhere
            or splits.folder_split(image, root)
            or _in_neg(image, root)
        ]
    else:
        pairs = read_pairs(layout, format, paths)
        image_splits = {
            image: _stated_split(entry) or file_splits[paths[0]] or splits.folder_split(image, root)
            for image, entry in pairs.entries.items()
        }
        offered = set(image_splits.values()) or {name}
        # The path may itself be the split, as in `--data photos/train --split train`.
        is_the_split = offered == {None} and name in (root.name, *map(splits.name_split, root.parts[-2:]))
        chosen = splits.choose(offered, None if is_the_split else wanted, purpose)
        pairs.entries = {image: one for image, one in pairs.entries.items() if image_splits[image] in chosen}
        others = [image for image in _without_labels(layout, pairs, chosen) if image not in image_splits]
    if wanted is None and None in offered - chosen:
        pairs.remarks.append("labels that belong to no split were left out")
    return Selection(pairs, _title(chosen), offered, others)


def _without_labels(layout: Layout, pairs: Pairs, chosen: set[str | None]) -> list[Path]:
    """Images that lie with the split's labelled ones, or in no other split, and are not among them."""
    folders = {image.parent for image in pairs.entries}
    if layout.only_file:
        beside = sorted(Path(item.path) for folder in folders for item in visible(folder))
        nearby = images_among(dict.fromkeys(beside + walk(layout.root / "neg")))
    else:
        nearby = [
            image
            for image in layout.images
            if image.parent in folders or splits.folder_split(image, layout.root) in (None, *chosen)
        ]
    return [image for image in nearby if image not in pairs.entries]


def _stems_labelled(layout: Layout, format: Format, paths: list[Path]) -> set[str]:
    if format.per_image:
        return {stem_key(path.stem) for path in paths}
    read, stems = format.reader(layout.config), set()
    for path in paths:
        with suppress(RelaxdetError):  # A fault in another split is not this one's.
            stems |= {stem_key(entry.image) for entry in read(path).entries}
    return stems


def _named_files(layout: Layout, format: Format, paths: list[Path], name: str) -> list[Path]:
    """The label files in a folder of this name, or that have it themselves."""
    depth = len(layout.root.parts)
    return [
        path
        for path in paths
        if name in map(splits.canonical, path.parent.parts[depth:])
        or (not format.per_image and path.stem == name)
    ]


def _stated_split(entry: Entry) -> str | None:
    """CVAT's name for no split is "default"."""
    return splits.canonical(entry.split) if entry.split and entry.split != "default" else None


def _in_neg(image: Path, root: Path) -> bool:
    return "neg" in map(str.lower, image.parts[len(root.parts) if image.is_relative_to(root) else -2 : -1])


def _serves(negative: Path, root: Path, split: str | None) -> bool:
    """Negatives in no split are for training alone, unless a folder such as test_64x128 hints otherwise."""
    if splits.folder_split(negative, root):
        return True
    hinted = any(splits.name_split(part, any_words=True) for part in negative.parent.parts[len(root.parts) :])
    return split is None or not (hinted or split in ("val", "test"))


def _title(chosen: set[str | None]) -> str | None:
    return "trainval" if len(chosen) > 1 else next(iter(chosen))
