"""Taking one split of the data: its labelled images, its negatives and its unlabelled images."""

import re
from collections.abc import Collection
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
    by_folder = name and name not in lists and _named_files(layout, format, paths, name)
    if lists and not (by_folder and name != "trainval"):
        selection = _by_lists(layout, format, paths, lists, wanted, purpose)
    else:
        selection = _by_folders(layout, format, paths, wanted, purpose)
    pairs, unlabelled = selection.pairs, []
    for image in selection.others:
        if image in pairs.entries or stem_key(image.name) in pairs.spoiled or is_mask(image):
            continue
        if not _in_neg(image, layout.root):
            unlabelled.append(image)
        # Negatives that belong to no split are for training, and must not be scored as well.
        elif splits.folder_split(image, layout.root) or selection.split not in ("val", "test"):
            pairs.entries[image] = Entry(image, image.name)
    selection.others = unlabelled
    return selection


def _by_lists(
    layout: Layout,
    format: Format,
    paths: list[Path],
    lists: dict[str, list[Path]],
    wanted: str | None,
    purpose: str,
) -> Selection:
    # VOC also keeps a list for each class, such as car_train.
    offered = [
        name for name in lists if name == wanted or name.rpartition("_")[2] not in lists.keys() - {name}
    ]
    chosen = splits.choose(offered, wanted, purpose)
    members: dict[Path, Path | None] = {}
    missing = []
    for place in (place for name in sorted(map(str, chosen)) for place in lists[name]):
        if place.is_dir():
            members |= dict.fromkeys(images_among(walk(place)))
            continue
        for _, line in read_lines(place):
            try:
                members[layout.locator.of_name(place, _listed_name(layout, line)).path] = place
            except NotFound as error:
                missing.append(Flaw(str(place), SKIPPED_IMAGE, str(error)))

    stems = {stem_key(image.name) for image in members}
    pairs = read_pairs(layout, format, _labels_for(layout, paths, stems, chosen))
    pairs.entries = {image: entry for image, entry in pairs.entries.items() if image in members}
    pairs.flaws += missing
    for image, listing in members.items():
        if listing and image not in pairs.entries and stem_key(image.name) not in pairs.spoiled:
            pairs.entries[image] = Entry(listing, image.name)
    negatives = [
        image
        for image in layout.images
        if _in_neg(image, layout.root) and splits.folder_split(image, layout.root) in (None, *chosen)
    ]
    return Selection(pairs, _title(chosen), offered, list(dict.fromkeys([*members, *negatives])))


def _listed_name(layout: Layout, line: str) -> str:
    """A list's line, less the 1, 0 or -1 that VOC's lists for one class add."""
    return line if stem_key(line) in layout.locator.by_stem else re.sub(r"\s+(-1|0|1)$", "", line).strip('"')


def _labels_for(layout: Layout, paths: list[Path], stems: set[str], chosen: set[str | None]) -> list[Path]:
    """The label files that may belong to these images: their namesakes, and those named after no image."""
    strays = [
        path
        for path in paths
        if stem_key(path.stem) not in layout.locator.by_stem
        and splits.folder_split(path, layout.root) in (None, *chosen)
    ]
    return [path for path in paths if stem_key(path.stem) in stems] + strays


def _by_folders(
    layout: Layout, format: Format, paths: list[Path], wanted: str | None, purpose: str
) -> Selection:
    root = layout.root
    file_splits = {path: splits.folder_split(path, root, by_name=not format.per_image) for path in paths}
    name = wanted and splits.canonical(wanted)
    if name and name not in file_splits.values():
        file_splits |= dict.fromkeys(_named_files(layout, format, paths, name), name)
    if any(file_splits.values()):
        offered = set(file_splits.values())
        chosen = splits.choose(offered, wanted, purpose)
        pairs = read_pairs(layout, format, [path for path in paths if file_splits[path] in chosen])
    else:
        pairs = read_pairs(layout, format, paths)
        image_splits = {image: _entry_split(entry, image, root) for image, entry in pairs.entries.items()}
        offered = set(image_splits.values()) or {name}
        # The path may itself be the split, as in `--data photos/train --split train`.
        if offered == {None} and name and name in map(splits.name_split, root.parts[-2:]):
            wanted = None
        chosen = splits.choose(offered, wanted, purpose)
        pairs.spoiled |= {
            stem_key(image.name) for image, split in image_splits.items() if split not in chosen
        }
        pairs.entries = {image: one for image, one in pairs.entries.items() if image_splits[image] in chosen}
    if None in offered and None not in chosen and (name is None or name == splits.name_split(name)):
        pairs.remarks.append(
            f"labels outside the split {_title(chosen)} that belong to no split were left out"
        )

    folders = {image.parent for image in pairs.entries}
    if layout.only_file:
        beside = [Path(item.path) for folder in sorted(folders) for item in visible(folder)]
        nearby = images_among(sorted(beside) + walk(root / "neg"))
    else:
        nearby = [
            i for i in layout.images if i.parent in folders or splits.folder_split(i, root) in (None, *chosen)
        ]
    others = [image for image in nearby if image not in pairs.entries]
    if others and (
        rest := [path for path in paths if file_splits[path] not in chosen and any(file_splits.values())]
    ):
        elsewhere = _stems_labelled(layout, format, rest)
        others = [
            i
            for i in others
            if stem_key(i.name) not in elsewhere or splits.folder_split(i, root) in chosen - {None}
        ]
    return Selection(pairs, _title(chosen), offered, others)


def _stems_labelled(layout: Layout, format: Format, paths: list[Path]) -> set[str]:
    if format.per_image:
        return {stem_key(path.stem) for path in paths}
    read = format.reader(layout.config)
    return {stem_key(entry.image) for path in paths for entry in read(path).entries}


def _named_files(layout: Layout, format: Format, paths: list[Path], name: str) -> list[Path]:
    """The label files in a folder of this name, or that have it themselves."""
    depth = len(layout.root.parts)
    return [
        path
        for path in paths
        if name in map(splits.canonical, path.parent.parts[depth:])
        or (not format.per_image and path.stem == name)
    ]


def _entry_split(entry: Entry, image: Path, root: Path) -> str | None:
    if entry.split and entry.split != "default":
        return splits.canonical(entry.split)
    return splits.folder_split(image, root)


def _in_neg(image: Path, root: Path) -> bool:
    return "neg" in map(str.lower, image.parts[len(root.parts) if image.is_relative_to(root) else -2 : -1])


def _title(chosen: set[str | None]) -> str | None:
    return "trainval" if len(chosen) > 1 else next(iter(chosen))
