"""Downloads, from a server on loopback that each test fills."""

import io
import json
import random
import resource
import tarfile
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from toy_pdfs import toy

from partonfit.errors import PartonfitError, PartonfitWarning
from partonfit.pdfs.fetch import fetch_set
from partonfit.pdfs.lhapdf import load_set
from partonfit.pdfs.writing import write_set
from partonfit.support import progress
from partonfit.theory.sources.folders.fetch import fetch_theory
from partonfit.theory.sources.folders.folder import fetched_theories, find_theory

TABLE = "theory_708/fastkernel/A.pineappl.lz4"
NOISE = random.Random(0).randbytes(600_000)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.lstrip("/")
        self.server.asked.append(name)
        if name not in self.server.files:
            return self.send_error(404)
        content = self.server.files[name]
        version, start = f'"{zlib.crc32(content)}"', 0
        if self.server.ranges and self.headers.get("If-Range", version) == version:
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        if start >= len(content):
            return self.send_error(416)
        self.send_response(206 if start else 200)
        if self.server.versions:
            self.send_header("ETag", version)
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        self.server.starts.append((name, start))
        self.wfile.write(content[start : self.server.cut_at])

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
        server.ranges, server.versions, server.starts = True, True, []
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


def cut_short(server):
    server.files["theory_708.tgz"], server.cut_at = GOOD, len(GOOD) * 9 // 10
    with pytest.raises(PartonfitError, match=r"0\.5 MB are kept"):
        fetch_theory(708, url=server.url)
    server.cut_at, server.starts = None, []


def archive_starts(server):
    return [start for name, start in server.starts if name.endswith(".tgz")]


@pytest.mark.parametrize("versions", [True, False])
def test_a_download_that_was_cut_resumes(server, versions, tmp_path):
    server.versions = versions
    cut_short(server)
    fetch_theory(708, url=server.url)
    (start,) = archive_starts(server)
    assert start > 0.85 * len(GOOD) and (fetched_theories() / TABLE).read_bytes() == NOISE
    assert not list(tmp_path.rglob("*.part"))


@pytest.mark.parametrize("size", [1000, 600_000])
@pytest.mark.parametrize(("ranges", "versions"), [(True, True), (True, False), (False, False)])
def test_two_versions_of_an_archive_are_never_joined(server, ranges, versions, size):
    server.ranges, server.versions = ranges, versions
    cut_short(server)
    server.files["theory_708.tgz"] = archive({TABLE: (other := NOISE[::-1][:size])})
    fetch_theory(708, url=server.url)
    assert (fetched_theories() / TABLE).read_bytes() == other


@pytest.mark.parametrize(("room", "named"), [(10**5, "downloads"), (10**6, "theory_708")])
def test_a_full_disk_is_named_and_the_download_kept(server, room, named):
    server.files["theory_708.tgz"] = archive({TABLE: NOISE + bytes(10**6)})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(
            PartonfitError, match=rf"{named}\S* was not written. Make room"
        ) as error:
            fetch_theory(708, url=server.url)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "network" not in str(error.value)
    fetch_theory(708, url=server.url)
    assert archive_starts(server).count(0) == 1


def test_fetching_again_keeps_what_the_user_added(server):
    server.files["theory_708.tgz"] = GOOD
    mine = fetch_theory(708, url=server.url) / "cfactor/CF_MINE_A.dat"
    mine.parent.mkdir()
    mine.write_text("mine")
    (fetched_theories() / TABLE).write_bytes(b"damaged")
    fetch_theory(708, url=server.url, force=True)
    assert mine.read_text() == "mine" and (fetched_theories() / TABLE).read_bytes() == NOISE


@pytest.mark.parametrize("top", ["mine", "results/mine"])
def test_only_the_set_of_an_nnpdf_fit_is_kept(server, tmp_path, top, monkeypatch):
    monkeypatch.setattr("partonfit.pdfs.fetch.LHAPDF_SERVER", f"{server.url}/current")
    monkeypatch.setattr("partonfit.pdfs.fetch.NNPDF_SERVER", server.url)
    written = write_set(toy(members=2), tmp_path / "source/mine")
    files = {path.name: path.read_bytes() for path in written.iterdir()}
    trained = {
        "filter.yml": b"description: a fit",
        "nnfit/replica_1/mine.dat": files["mine_0001.dat"],
        "nnfit/replica_3/mine.dat": files["mine_0002.dat"],
    }
    selected = {
        "postfit/mine/mine.info": files["mine.info"],
        "postfit/mine/mine_0000.dat": files["mine_0000.dat"],
        "postfit/mine/mine_0001.dat": "../../nnfit/replica_1/mine.dat",
        "postfit/mine/mine_0002.dat": "../replica_2/mine.dat",
        "postfit/replica_2": "../nnfit/replica_3",
    }
    server.files["fits/fitdata.json"] = json.dumps({"files": ["mine.tar.gz"]}).encode()
    server.files["fits/mine.tar.gz"] = archive({f"{top}/{k}": v for k, v in trained.items()})
    with pytest.raises(PartonfitError, match="has not been through postfit"):
        fetch_set("mine")
    whole = {f"{top}/{k}": v for k, v in (trained | selected).items()}
    server.files["fits/mine.tar.gz"] = archive(whole)
    for url in (None, server.url, f"{server.url}/fits"):
        folder = fetch_set("mine", url=url, force=True)
        assert {path.name: path.read_bytes() for path in folder.iterdir()} == files
    assert list(folder.parent.iterdir()) == [folder] and len(load_set("mine")) == 3
