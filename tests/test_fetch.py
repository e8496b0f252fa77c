"""Downloads, from a server on loopback that each test fills."""

import io
import json
import random
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from toy_pdfs import toy

from partonfit import progress
from partonfit.errors import PartonfitError, PartonfitWarning
from partonfit.pdfs.fetch import fetch_set
from partonfit.pdfs.lhapdf import load_set
from partonfit.pdfs.writing import write_set
from partonfit.theory.fetch import fetch_theory
from partonfit.theory.folder import fetched_theories, find_theory

TABLE = "theory_708/fastkernel/A.pineappl.lz4"
NOISE = random.Random(0).randbytes(600_000)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.lstrip("/")
        self.server.asked.append(name)
        if name not in self.server.files:
            return self.send_error(404)
        content = self.server.files[name]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: self.server.cut_at])

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("XDG_DATA_HOME", "PARTONFIT_THEORY_PATH", "NNPDF_PROFILE_PATH"):
        monkeypatch.delenv(name, raising=False)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {
            "theorydata.json": json.dumps({"files": ["theory_7080.tgz", "theory_708.tgz"]}).encode()
        }
        server.url, server.asked, server.cut_at = f"http://127.0.0.1:{server.server_port}", [], None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def archive(members, mode="w:gz"):
    """Bytes are a file's content, and text is a link's target."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as tar:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def test_a_theory_lands_on_the_search_path_with_progress(server):
    server.files["theory_708.tgz"] = archive(
        {TABLE: NOISE, "theory_708/fastkernel/B": "A.pineappl.lz4"}
    )
    shown = {}

    @contextmanager
    def display(description, total):
        yield shown.setdefault((description, total), []).append

    token = progress.display.set(display)
    folder = fetch_theory(708, url=server.url)
    progress.display.reset(token)
    assert find_theory(708).path == folder
    assert [file.read_bytes() for file in folder.glob("fastkernel/*")] == [NOISE, NOISE]
    size = len(server.files["theory_708.tgz"])
    steps = shown["Downloading theory_708.tgz", size]
    assert sum(steps) == size and len(steps) > 2
    assert fetch_theory(708, url=server.url) == folder and len(server.asked) == 2


def flipped(content, position):
    return content[:position] + bytes([content[position] ^ 1]) + content[position + 1 :]


GOOD = archive({TABLE: NOISE})
PLAIN = archive({TABLE: b"1", f"{TABLE}2": b"2"}, "w")
BAD = {
    "interrupted": GOOD,
    "cut short": GOOD[:300_000],
    "one bit wrong": flipped(GOOD, 300_000),
    "bad header": flipped(PLAIN, 1030),
    "a web page": b"<html>Not here</html>",
    "no tables": archive({"theory_708/readme": b"hello"}),
    "climbs out": archive({TABLE: b"1", "theory_708/../../../escaped": b"1"}),
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_download_changes_nothing(server, fault):
    for before in ([], ["theory_708"]):
        server.files["theory_708.tgz"] = BAD[fault]
        server.cut_at = 300_000 if fault == "interrupted" else None
        with pytest.raises(PartonfitError, match=r"Could not fetch theory_708:\n.*theory_708\.tgz"):
            fetch_theory(708, url=server.url, force=True)
        assert [path.name for path in fetched_theories().iterdir()] == before
        assert not before or (fetched_theories() / TABLE).read_bytes() == NOISE
        server.files["theory_708.tgz"], server.cut_at = GOOD, None
        fetch_theory(708, url=server.url)


def test_an_archive_cannot_write_outside_its_folder(server, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    server.files["theory_708.tgz"] = archive({TABLE: b"1", f"{outside}/escaped": b"1"})
    with pytest.raises(PartonfitError, match="outside its folder"):
        fetch_theory(708, url=server.url)
    link = {"theory_708/link": str(outside), "theory_708/link/escaped": b"1"}
    server.files["theory_708.tgz"] = archive({TABLE: b"1"} | link)
    with pytest.warns(PartonfitWarning, match="link theory_708/link"):
        fetch_theory(708, url=server.url)
    assert list(outside.iterdir()) == []


def test_a_download_that_another_folder_hides_is_flagged(server, tmp_path, monkeypatch):
    (tmp_path / "theory_708/fastkernel").mkdir(parents=True)
    monkeypatch.setenv("PARTONFIT_THEORY_PATH", str(tmp_path))
    server.files["theory_708.tgz"] = GOOD
    with pytest.warns(PartonfitWarning, match="comes first"):
        fetch_theory(708, url=server.url)


def test_what_the_server_lacks(server):
    with pytest.raises(PartonfitError, match="does not list theory_40000000"):
        fetch_theory(40000000, url=server.url)
    with pytest.raises(PartonfitError, match=r"absent\.tar\.gz: HTTPError 404"):
        fetch_set("absent", url=server.url)
    with pytest.raises(PartonfitError, match="not the name of a set"):
        fetch_set("../up", url=server.url)


@pytest.mark.parametrize("file", ["mine.tar.gz", "mine.tgz"])
def test_a_set_is_found_by_name_once_it_is_whole(server, tmp_path, file):
    written = write_set(toy(members=2), tmp_path / "source/mine")
    members = {f"mine/{path.name}": path.read_bytes() for path in written.iterdir()}
    server.files["pdfdata.json"] = json.dumps({"files": [file]}).encode()
    server.files[file] = archive({k: v for k, v in members.items() if "0002" not in k})
    with pytest.raises(PartonfitError, match=r"lacks mine_0002\.dat"):
        fetch_set("mine", url=server.url)
    with pytest.raises(PartonfitError, match="partonfit pdf fetch mine"):
        load_set("mine")
    server.files[file] = archive(members)
    fetch_set("mine", url=server.url)
    assert len(load_set("mine")) == 3
