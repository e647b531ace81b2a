"""dlib's imglab XML: one file for many images."""

from pathlib import Path

from relaxdet.data.files import read_xml
from relaxdet.data.formats.entries import DEFAULT_CLASS, Entry, Labels, Mark, flag, from_size, stated_size


def read(path: Path) -> Labels:
    labels = Labels()
    for image in read_xml(path).iter("image"):
        entry = Entry(
            path, image.attrib["file"], stated_size=stated_size(image.get("width"), image.get("height"))
        )
        for index, box in enumerate(image.findall("box"), 1):
            with entry.skipping_bad(f"box {index}"):
                corners = from_size(*(box.attrib[name] for name in ("left", "top", "width", "height")))
                label = box.findtext("label", "").strip() or DEFAULT_CLASS
                entry.marks.append(
                    Mark(label, corners, flag(box.get("ignore")) or flag(box.get("difficult")))
                )
        labels.entries.append(entry)
    return labels
