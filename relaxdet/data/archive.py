"""A zip of labelled images, unpacked for as long as the process runs."""

import atexit
import os
import shutil
import tempfile
import zipfile
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from relaxdet.errors import RelaxdetError

MAX_MEMBERS = 2_000_000
MAX_EXPANSION = 200
"""Photos barely compress, so an archive that grows more than this is not a data set."""
_ALWAYS_ALLOWED_BYTES = 2**28
_UTF8_NAME = 0x800


def unpacked(archive: Path) -> Path:
    """A temporary folder, named like the archive so that messages lead back to it."""
    status = archive.stat()
    return _unpack(archive, status.st_mtime_ns, status.st_size)


@cache
def _unpack(archive: Path, modified: int, size: int) -> Path:
    temporary = tempfile.mkdtemp(prefix="relaxdet-")
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    folder = Path(temporary, archive.name)
    try:
        folder.mkdir()
        with zipfile.ZipFile(archive) as contents:
            members = contents.infolist()
            total = sum(member.file_size for member in members)
            if len(members) > MAX_MEMBERS or total > max(MAX_EXPANSION * size, _ALWAYS_ALLOWED_BYTES):
                raise RelaxdetError(
                    f"{archive}: {len(members):,} files of {total:,} bytes are past the limit for a zip; "
                    "unpack it yourself"
                )
            if total > shutil.disk_usage(temporary).free:
                raise RelaxdetError(f"{archive}: no room to unpack it in {temporary}; unpack it yourself")
            for member in members:
                if not member.flag_bits & _UTF8_NAME:
                    with suppress(UnicodeError):  # macOS writes UTF-8 names without saying so.
                        member.filename = member.filename.encode("cp437").decode()
                member.filename = member.filename.replace("\\", "/")
                # A fixed time lets a later run see the same files.
                os.utime(contents.extract(member, folder), ns=(modified, modified))
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, UnicodeError) as error:
        raise RelaxdetError(f"{archive}: cannot unpack it ({error})") from None
    return folder
