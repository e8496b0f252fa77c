import os

import pytest
from toy_grids import write_grid

from partonfit.errors import PartonfitError
from partonfit.theory.pineappl_files import open_pineappl
from partonfit.theory.sources.folders.fkfiles import read_pineappl
from partonfit.theory.sources.grids.grid import read_grid

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0123\nsize 12345\n"


@pytest.mark.parametrize("read", [read_grid, read_pineappl])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda content: content[: len(content) // 2], "cut short"),
        (lambda content: b"", "cut short"),
        (lambda content: b"<html>Not found</html>", "another kind of file"),
        (lambda content: POINTER, "git lfs pull"),
    ],
)
def test_a_bad_file_gives_one_message(tmp_path, capfd, read, spoil, cause):
    path = write_grid(tmp_path / "bad.pineappl.lz4")
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(PartonfitError, match=rf"bad\.pineappl.*{cause}"):
        read(path)
    os.write(2, b"after")
    assert capfd.readouterr().err == "after"


def test_a_grid_is_no_fk_table(tmp_path, capfd):
    with pytest.raises(PartonfitError, match="not a readable FK table"):
        read_pineappl(write_grid(tmp_path / "grid.pineappl.lz4"))
    assert not capfd.readouterr().err


def test_what_others_say_during_a_read_is_passed_on(tmp_path, capfd):
    (tmp_path / "file").touch()
    open_pineappl(tmp_path / "file", lambda path: os.write(2, b"news"), "grid", "")
    assert capfd.readouterr().err == "news"
