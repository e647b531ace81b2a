"""One entry point for labelled data in any format."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from relaxdet.data.cleaning import Labelled, build_dataset
from relaxdet.data.dataset import Dataset
from relaxdet.data.files import absolute, images_among, walk
from relaxdet.data.formats.entries import Entry
from relaxdet.data.formats.recognition import Format
from relaxdet.data.headers import read_header
from relaxdet.data.layout import Layout
from relaxdet.data.selection import Selection, select
from relaxdet.errors import RelaxdetError, UsageError

AnyPath = str | os.PathLike[str]


def load_dataset(
    path: AnyPath,
    *,
    split: str | None = None,
    purpose: str = "train",
    images: AnyPath | None = None,
    negatives: AnyPath | None = None,
) -> Dataset:
    """Read a folder, a label file or a zip.

    Without `split`, the `purpose` "train" takes trainval or train, and "eval" takes test or val. `images` is
    a folder to find the photos in, and `negatives` a folder of photos without objects.
    """
    if purpose not in ("train", "eval"):
        raise UsageError(f"purpose must be 'train' or 'eval', not {purpose!r}")
    if not os.path.exists(absolute(path)):
        raise RelaxdetError(f"{path}: no such file or folder; --data takes a folder, a label file or a zip")
    layout = Layout(absolute(path), _folder(images, "--images"))
    negative_folder = _folder(negatives, "--negatives")
    format, selection = _fullest(layout, split, purpose)
    pairs = selection.pairs
    if not pairs.entries:
        causes = [f"{flaw.file}: {flaw.cause}" for flaw in pairs.flaws] + pairs.remarks
        causes.append(f"{path}: no image is labelled in its {selection.split or format.name} files")
        advice = "; give the folder of the photos with --images" if "its image" in causes[0] else ""
        raise RelaxdetError(causes[0] + advice)

    names = _names(pairs.entries)
    if negative_folder is not None:
        _add_negatives(negative_folder, pairs.entries, names)
    labelled = []
    for image in sorted(pairs.entries, key=names.__getitem__):
        try:
            labelled.append(Labelled(pairs.entries[image], image, read_header(image), names[image]))
        except RelaxdetError as error:
            pairs.skip(image, image.name, str(error))
    dataset = build_dataset(labelled, pairs.classes, for_scoring=purpose == "eval")
    flaws = (*pairs.flaws, *dataset.flaws)
    if not dataset.samples:
        raise RelaxdetError(f"{path}: no image can be used. The first fault is {flaws[0]}")
    return replace(
        dataset,
        split=selection.split,
        format=format.name,
        flaws=flaws,
        unlabelled=tuple(image for image in selection.others if image not in pairs.entries),
        remarks=(*dict.fromkeys(pairs.remarks), *dataset.remarks),
        splits=tuple(sorted(filter(None, selection.offered))),
    )


def _folder(path: AnyPath | None, option: str) -> Path | None:
    if path is not None and not absolute(path).is_dir():
        raise RelaxdetError(f"{path}: no such folder, given as {option}")
    return None if path is None else absolute(path)


def _fullest(layout: Layout, split: str | None, purpose: str) -> tuple[Format, Selection]:
    """Where labels come in several formats, the one that covers the most images."""
    selections: dict[Format, Selection] = {}
    errors: dict[Format, RelaxdetError] = {}
    files = layout.label_files()
    for format, paths in files.items():
        try:
            selections[format] = select(layout, format, paths, split, purpose)
        except RelaxdetError as error:
            errors[format] = error
    if errors and not any(selection.pairs.entries for selection in selections.values()):
        raise next(iter(errors.values()))

    def coverage(format: Format) -> tuple[bool, int, int]:
        entries = selections[format].pairs.entries.values()
        boxed = [entry for entry in entries if entry.marks]
        own = sum(not entry.by_model for entry in boxed)
        # Neither detections nor a table of every image may displace labels that keep test images apart.
        return own > 0 and len(selections[format].offered) > 1, own, len(boxed)

    best = max(selections, key=coverage)
    selections[best].pairs.remarks += [
        f"{format.name} labels such as {paths[0]} were left out, as one format is read"
        + (f" ({errors[format]})" if format in errors else "")
        for format, paths in files.items()
        if format is not best
    ]
    return best, selections[best]


def _names(entries: dict[Path, Entry]) -> dict[Path, str]:
    """Paths from the folder that holds all the images, or the names that go with the data's own ids."""
    top = len(os.path.commonpath({str(image.parent) for image in entries}).rstrip(os.sep)) + 1
    names = {image: str(image)[top:].replace(os.sep, "/") for image in entries}
    own = {
        image: one.image.strip().replace("\\", "/")
        for image, one in entries.items()
        if one.image_id is not None
    }
    return names | own if max(Counter((names | own).values()).values()) == 1 else names


def _add_negatives(folder: Path, entries: dict[Path, Entry], names: dict[Path, str]) -> None:
    found = images_among(walk(folder))
    if not found:
        raise RelaxdetError(f"{folder}: no images were found there, given as --negatives")
    taken = set(names.values())
    for image in (image for image in found if image not in entries):
        name = image.relative_to(folder.parent).as_posix()
        entries[image], names[image] = Entry(image, image.name), image.as_posix() if name in taken else name
