"""What a written set states, and what writing may replace."""

import shutil
import tracemalloc

import generated_sets as made
import numpy as np
import pytest
from toy_pdfs import toy
from typer.testing import CliRunner

from partonfit import PartonfitError, load_set, to_hessian, to_replicas, write_set
from partonfit.cli.pdf import app
from partonfit.pdfs.uncertainty import ErrorRule


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_set_that_another_program_wrote_is_kept(tmp_path):
    published = made.write(tmp_path / "published", 2)
    # Converters copy the .info file, and with it our mark.
    ours, converted = write_set(toy(2), tmp_path / "ours"), tmp_path / "converted"
    converted.mkdir()
    for file in ours.iterdir():
        shutil.copy(file, converted / file.name.replace("ours", "converted"))
    for folder in (published, converted):
        before = contents(folder)
        with pytest.raises(PartonfitError, match="other files than a set that partonfit wrote"):
            write_set(toy(2), folder, overwrite=True)
        assert contents(folder) == before


@pytest.mark.parametrize("name", ["set_0003.dat", "set_weights.csv"])
def test_a_users_file_that_is_named_like_ours_is_kept(tmp_path, name):
    folder = write_set(toy(2), tmp_path / "set")
    (folder / name).write_text("mine")
    with pytest.raises(PartonfitError, match=name):
        write_set(toy(2), folder, overwrite=True)


def test_a_set_never_replaces_its_input(tmp_path):
    folder = write_set(toy(6), tmp_path / "set")
    (tmp_path / "link").symlink_to(folder)
    before = contents(folder)
    for target in (folder, tmp_path / "link"):
        with pytest.raises(PartonfitError, match="is made from"):
            write_set(to_hessian(folder, 2), target, overwrite=True)
    assert contents(folder) == before


def test_authors_and_index_are_written(tmp_path, ask_lhapdf):
    folder = write_set(toy(3), tmp_path / "set", authors="A. Ñ, B. O'C", set_index=990000)
    assert ask_lhapdf(folder, "[s.get_entry('Authors'), s.lhapdfID]") == ["A. Ñ, B. O'C", 990000]
    renamed = load_set(write_set(load_set(folder), tmp_path / "renamed")).info
    assert (renamed["Authors"], "SetIndex" in renamed) == ("A. Ñ, B. O'C", False)
    assert load_set(write_set(toy(1), tmp_path / "plain")).info["Authors"]


def test_many_replicas_are_made_one_at_a_time(tmp_path):
    hessian = toy(6, ErrorRule("hessian"))
    tracemalloc.start()
    replicas = to_replicas(hessian, 9999)
    gluon = replicas.xf(0.1, 10, "g")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000 * hessian.member(0).grid.values.nbytes / 20
    assert replicas.error(gluon) == pytest.approx(hessian.error(hessian.xf(0.1, 10, "g")))
    few = to_replicas(hessian, 20)
    written = load_set(write_set(few, tmp_path / "few"))
    np.testing.assert_allclose(written.xf(1e-8, [1, 10]), few.xf(1e-8, [1, 10]), rtol=1e-6)


@pytest.mark.parametrize("n", [4, 30])
def test_replicas_of_a_set_that_is_forced_positive_keep_its_mean_and_error(tmp_path, n):
    hessian = toy(2, ErrorRule("symmhessian"), force_positive=1)
    hessian.grid.values[:, :, 1] *= 20
    hessian.grid.values[:, :, 2] *= -1
    replicas = load_set(write_set(to_replicas(hessian, n), tmp_path / "replicas"))
    old, new = hessian.xf(0.1, 10, "g"), replicas.xf(0.1, 10, "g")
    assert replicas.central(new) == pytest.approx(old[0], rel=1e-5)
    assert replicas.error(new) == pytest.approx(old[0] * np.hypot(old[1] / old[0] - 1, 1))


def test_the_commands_take_authors_an_index_and_a_tolerance(tmp_path):
    source, out = write_set(toy(4, ErrorRule("hessian")), tmp_path / "hessian"), tmp_path / "new"
    options = ["--authors", "A. Author", "--set-index", "990000", "--tolerance", "3", "-n", "4"]
    result = CliRunner().invoke(app, ["replicas", str(source), "-o", str(out), *options])
    assert result.exit_code == 0, result.output
    info = load_set(out).info
    assert (info["Authors"], info["SetIndex"], info["Tolerance"]) == ("A. Author", 990000, 3)
