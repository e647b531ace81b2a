"""What lies at a `--data` path: label files by format, images, and lists of splits."""

import os
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from relaxdet.data.archive import unpacked
from relaxdet.data.files import images_among, read_json, read_xml, visible, walk
from relaxdet.data.formats import table, yolo
from relaxdet.data.formats.recognition import COCO, FORMATS, YOLO, Format, recognise
from relaxdet.data.locating import Locator, stem_key
from relaxdet.data.splits import canonical, name_split
from relaxdet.errors import RelaxdetError

_LABEL_FOLDER = re.compile(r"annotations?|labels?|anns?|xmls?", re.I)
_KNOWN = ", ".join(format.name for format in FORMATS)


class Layout:
    def __init__(self, path: Path, image_folder: Path | None) -> None:
        if path.is_file() and path.suffix.lower() == ".zip":
            path = unpacked(path)
        self.path, self.image_folder = path, image_folder
        self.root = path if path.is_dir() else path.parent
        self.only_file: Path | None = None
        """The one label file that the user named."""
        self.named_list: Path | None = None
        """The list of images that the user named."""
        self.config = path if yolo.is_config(path) else None
        if path.is_file() and self.config is None:
            self._place_file(path)
        self.files = (
            [self.only_file] if self.only_file else walk(self.root, *self._label_folders([self.root]))
        )
        self.config = self.config or yolo.config_among(self.files)
        self.config_places = yolo.split_places(self.config) if self.config else {}
        places = [place for places in self.config_places.values() for place in places if place.is_dir()]
        if outside := [place for place in places if not place.is_relative_to(self.root)]:
            self.files = sorted({*self.files, *walk(*outside, *self._label_folders(outside))}, key=str)
        self.locator = Locator(self.root, self._searched_images, image_folder)

    @cached_property
    def images(self) -> list[Path]:
        """The images that are part of the data, with labels or without."""
        return images_among(
            dict.fromkeys(self.files + (walk(self.image_folder) if self.image_folder else []))
        )

    def label_files(self) -> dict[Format, list[Path]]:
        """Never empty."""
        found: dict[Format | None, list[Path]] = defaultdict(list)
        for path in self.files:
            found[recognise(path)].append(path)
        unknown = found.pop(None, [])
        # COCO's own archive has captions and keypoints beside the boxes.
        if any(path.name.startswith("instances_") for path in found.get(COCO, [])):
            found[COCO] = [
                p for p in found[COCO] if not p.name.startswith(("captions_", "person_keypoints_"))
            ]
        if not found and (self.config or any(path.name.lower() in yolo.NAME_FILES for path in unknown)):
            found[YOLO] = []
        for format, paths in found.items():
            # Empty and damaged label files look like nothing, but they are named after an image.
            if format and format.per_image and not self.only_file:
                paths += [
                    path
                    for path in unknown
                    if path.suffix.lower() in format.suffixes and stem_key(path.stem) in self.locator.by_stem
                ]
        if not any(found.values()):
            suspects = [path for path in unknown if path.suffix.lower() in (".csv", ".tsv", ".json", ".xml")]
            hint = f" ({suspects[0].name}: {_fault(suspects[0])})" if suspects else ""
            raise RelaxdetError(f"{self.path}: no labels were found{hint}. The formats read are {_KNOWN}")
        return {format: sorted(found[format], key=str) for format in FORMATS if found.get(format)}

    def split_lists(self) -> dict[str, list[Path]]:
        """The folders and list files that define each split, where the data spells its splits out."""
        if self.named_list:
            return {canonical(self.named_list.stem): [self.named_list]}
        if self.config_places:
            return {canonical(name): places for name, places in self.config_places.items()}
        texts = [path for path in self.files if path.suffix.lower() == ".txt"]
        main = [path for path in texts if path.parent.name.lower() == "main" and _image_sets(path)]
        lists: dict[str, list[Path]] = defaultdict(list)
        for path in main or [path for path in texts if path.parent.name.lower() == "imagesets"]:
            lists[canonical(path.stem)].append(path)
        # Some tools write only lists for each class, such as car_train.
        for usual in {"train", "val", "trainval", "test"} - lists.keys():
            if own := [path for name in lists if name.endswith(f"_{usual}") for path in lists[name]]:
                lists[usual] = own
        if not lists:
            for path in texts:
                split = name_split(path.stem)
                if split and stem_key(path.stem) not in self.locator.by_stem and recognise(path) is None:
                    lists[split].append(path)
        return dict(lists)

    def _place_file(self, path: Path) -> None:
        if recognise(path) is not None:
            self.only_file = path
        elif path.name.lower() in yolo.NAME_FILES or path.suffix.lower() in (".names", ".data"):
            return
        elif image_sets := _image_sets(path):
            self.named_list, self.root = path, image_sets.parent
        elif path.suffix.lower() == ".txt" and name_split(path.stem):
            self.named_list = path
        else:
            raise RelaxdetError(f"{path}: {_fault(path)}. The formats read are {_KNOWN}")

    @staticmethod
    def _label_folders(image_folders: list[Path]) -> list[Path]:
        near = [folder for folder in image_folders if "images" in map(str.lower, folder.parts[-2:])]
        return [yolo.label_folder(folder) for folder in near]

    def _searched_images(self) -> list[Path]:
        """Labels in a folder of their own have their images in a folder beside it."""
        folders = [self.root] if self.only_file else []
        for folder in (self.root, self.root.parent):
            if _LABEL_FOLDER.fullmatch(folder.name) and not self.image_folder:
                folders += [Path(item.path) for item in visible(folder.parent) if os.path.isdir(item)]
        return list(dict.fromkeys(self.images + images_among(walk(*folders))))


def _fault(path: Path) -> str:
    """Why a file is of no known format."""
    suffix = path.suffix.lower()
    read = {".json": read_json, ".xml": read_xml, ".csv": table.read, ".tsv": table.read}.get(suffix)
    try:
        if read is not None:
            read(path)
    except RelaxdetError as error:
        return str(error).removeprefix(f"{path}: ")
    return "not a label file of a known format"


def _image_sets(path: Path) -> Path | None:
    return next((folder for folder in path.parents[:2] if folder.name.lower() == "imagesets"), None)
