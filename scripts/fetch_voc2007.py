"""Download, check and unpack the official PASCAL VOC 2007 archives (about 900 MB).

An interrupted run continues where it stopped. The data belongs to the PASCAL VOC project and the photos'
owners; their terms of use apply.
"""

import argparse
import hashlib
import shutil
import sys
import tarfile
import tempfile
import urllib.error
import urllib.request
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path

from tqdm import tqdm

from relaxdet.errors import RelaxdetError

OFFICIAL_URL = "http://host.robots.ox.ac.uk/pascal/VOC/voc2007"
MD5_BY_ARCHIVE = {
    "VOCtrainval_06-Nov-2007.tar": "c52e279531787c972589f7e41ab4ae64",
    "VOCtest_06-Nov-2007.tar": "b6e924de25625d8de591ea690078ad9f",
}


def fetch(url: str, folder: Path, md5_by_archive: dict[str, str]) -> Path:
    """Returns the data set's folder. The archives stay in `folder`, where a user may also put their own."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, md5 in md5_by_archive.items():
        archive = folder / name
        if not archive.exists():
            download(f"{url.rstrip('/')}/{name}", archive, md5)
        elif md5_of(archive) != md5:
            raise RelaxdetError(f"{archive} has the wrong checksum. Move it away and run this again.")
        unpack(archive, folder)
    return folder / "VOCdevkit" / "VOC2007"


def md5_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def download(url: str, archive: Path, md5: str) -> None:
    part = archive.with_name(archive.name + ".part")
    try:
        append_rest(url, part)
    except (OSError, HTTPException) as error:
        raise RelaxdetError(
            f"Cannot download {url}: {error}. Run this again to continue, or name a mirror with --url."
        ) from error
    if md5_of(part) != md5:
        part.unlink()
        raise RelaxdetError(
            f"{url} arrived with the wrong checksum and was discarded. "
            "Run this again, or name a mirror with --url."
        )
    part.rename(archive)


def append_rest(url: str, part: Path) -> None:
    have = part.stat().st_size if part.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    try:
        response = urllib.request.urlopen(request, timeout=60)
    except urllib.error.HTTPError as error:
        if have and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # Nothing is missing.
            return
        raise
    if response.status != HTTPStatus.PARTIAL_CONTENT:  # This server starts from the beginning.
        have = 0
    length = response.headers["Content-Length"]
    total = have + int(length) if length else None
    with (
        response,
        part.open("ab" if have else "wb") as file,
        tqdm.wrapattr(file, "write", total, initial=have, desc=part.stem, disable=None) as counted,
    ):
        shutil.copyfileobj(response, counted)
    if total and part.stat().st_size < total:
        raise ConnectionError("the connection closed early")


def unpack(archive: Path, folder: Path) -> None:
    """Add the files that are missing, each one whole. Files that exist may hold edits, so they stay."""
    with tarfile.open(archive) as tar, tempfile.TemporaryDirectory(dir=folder) as staging:
        draft = Path(staging, "draft")
        files = [member for member in tar if member.isfile()]
        for member in tqdm(files, desc=f"Unpacking {archive.name}", unit="file", disable=None):
            name = Path(member.name)
            if name.anchor or ".." in name.parts:  # tarfile's own filters need Python 3.11.4.
                raise RelaxdetError(f"{archive} is not safe to unpack: {name} lies outside its folder.")
            target = folder / name
            if not target.exists():
                tar.makefile(member, draft)
                target.parent.mkdir(parents=True, exist_ok=True)
                draft.rename(target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default="data", help="default: %(default)s")
    parser.add_argument("--url", default=OFFICIAL_URL, help="where the archives are; default: %(default)s")
    options = parser.parse_args()
    try:
        print(fetch(options.url, options.folder, MD5_BY_ARCHIVE))
    except (RelaxdetError, OSError, ValueError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run this again to continue.")


if __name__ == "__main__":
    main()
