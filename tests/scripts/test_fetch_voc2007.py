import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from relaxdet.errors import RelaxdetError
from scripts.fetch_voc2007 import fetch

PHOTO = bytes(range(256)) * 400


def tar_of(name):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        member = tarfile.TarInfo(name)
        member.size = len(PHOTO)
        tar.addfile(member, io.BytesIO(PHOTO))
    return stream.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        host = self.server
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if host.resumes else 0
        host.starts.append(start)
        archive = host.archives.get(self.path[1:])
        if archive is None or start >= len(archive):
            self.send_error(404 if archive is None else 416)
            return
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(archive) - start))
        self.end_headers()
        self.wfile.write(archive[start : host.hang_up_at])

    def log_message(self, *_):
        pass


class Host(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.archives = {f"{name}.tar": tar_of(f"VOCdevkit/VOC2007/JPEGImages/{name}.jpg") for name in "ab"}
        self.starts, self.resumes, self.hang_up_at = [], True, None

    def fetch_to(self, folder, checksums=None):
        true = {name: hashlib.md5(content).hexdigest() for name, content in self.archives.items()}
        return fetch(f"http://127.0.0.1:{self.server_port}", folder, checksums or true)


@pytest.fixture
def host(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Host() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def photos(voc):
    return {path.name: path.read_bytes() for path in (voc / "JPEGImages").iterdir()}


def test_both_archives_land_in_one_folder(host, tmp_path):
    assert photos(host.fetch_to(tmp_path)) == {"a.jpg": PHOTO, "b.jpg": PHOTO}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["VOCdevkit", "a.tar", "b.tar"]


def test_a_second_run_restores_missing_files_and_keeps_edited_ones(host, tmp_path):
    voc = host.fetch_to(tmp_path)
    (voc / "JPEGImages/a.jpg").write_bytes(b"edited")
    (voc / "JPEGImages/b.jpg").unlink()
    assert photos(host.fetch_to(tmp_path)) == {"a.jpg": b"edited", "b.jpg": PHOTO}
    assert host.starts == [0, 0]


@pytest.mark.parametrize(("resumes", "second_start"), [(True, 70_000), (False, 0)])
def test_a_broken_download_continues(host, tmp_path, resumes, second_start):
    host.resumes, host.hang_up_at = resumes, 70_000
    with pytest.raises(RelaxdetError, match=r"a\.tar.*closed early"):
        host.fetch_to(tmp_path)
    host.hang_up_at = None
    assert photos(host.fetch_to(tmp_path)) == {"a.jpg": PHOTO, "b.jpg": PHOTO}
    assert host.starts == [0, second_start, 0]


def test_a_download_stopped_after_its_last_byte_is_used(host, tmp_path):
    (tmp_path / "a.tar.part").write_bytes(host.archives["a.tar"])
    assert photos(host.fetch_to(tmp_path))["a.jpg"] == PHOTO
    assert host.starts == [len(host.archives["a.tar"]), 0]


def test_a_wrong_download_is_discarded(host, tmp_path):
    with pytest.raises(RelaxdetError, match="wrong checksum"):
        host.fetch_to(tmp_path, {"a.tar": "0" * 32})
    assert not list(tmp_path.iterdir())


def test_a_users_own_wrong_archive_is_kept(host, tmp_path):
    (tmp_path / "a.tar").write_bytes(b"mine")
    with pytest.raises(RelaxdetError, match="Move it away"):
        host.fetch_to(tmp_path)
    assert (tmp_path / "a.tar").read_bytes() == b"mine"


def test_a_missing_archive_is_named(host, tmp_path):
    with pytest.raises(RelaxdetError, match=r"c\.tar.*404"):
        host.fetch_to(tmp_path, {"c.tar": "0" * 32})


def test_nothing_is_written_outside_the_folder(host, tmp_path):
    host.archives = {"a.tar": tar_of("../outside.jpg")}
    with pytest.raises(RelaxdetError, match="not safe"):
        host.fetch_to(tmp_path / "data")
    assert not list(tmp_path.rglob("outside.jpg"))
