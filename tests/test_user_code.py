import importlib
import subprocess
import sys

import cloudpickle
import pytest

from partonfit.errors import PartonfitError
from partonfit.support.user_code import blaming, load

MAIN = "import shapes\ndef power():\n    return shapes.power()\n"
SHAPES = "def power():\n    return 3\n"


def write(folder, **files):
    folder.mkdir(exist_ok=True, parents=True)
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text, "utf-8")
    return f"{folder / 'main.py'}:power"


def test_each_load_sees_the_modules_beside_the_file_as_they_now_stand(tmp_path):
    path = list(sys.path)
    first = load(write(tmp_path, main=MAIN, shapes=SHAPES), "key")
    edited = load(write(tmp_path, shapes=SHAPES.replace("3", "4")), "key")
    other = load(write(tmp_path / "other", main=MAIN, shapes=SHAPES.replace("3", "5")), "key")
    assert (first(), edited(), other()) == (3, 4, 5)
    assert sys.path == path and "shapes" not in sys.modules


def test_a_module_that_the_session_imported_is_neither_used_nor_replaced(tmp_path, monkeypatch):
    write(tmp_path, main=MAIN, shapes=SHAPES)
    monkeypatch.syspath_prepend(tmp_path)
    imported = importlib.import_module("shapes")
    try:
        by_path = write(tmp_path, shapes=SHAPES.replace("3", "42"))
        assert load(by_path, "key")() == load("main:power", "key")() == 42
    finally:
        assert sys.modules.pop("shapes") is imported


def test_an_edit_elsewhere_on_the_path_is_seen(tmp_path, monkeypatch):
    reference = write(tmp_path / "fit", main=MAIN)
    write(tmp_path / "shared", shapes=SHAPES)
    monkeypatch.syspath_prepend(tmp_path / "shared")
    assert load(reference, "key")() == 3
    write(tmp_path / "shared", shapes=SHAPES.replace("3", "4"))
    assert load(reference, "key")() == 4


@pytest.mark.parametrize("line", ["from . import shapes", "from forms import shapes"])
def test_a_file_in_a_package_imports_from_that_package(tmp_path, line):
    main = MAIN.replace("import shapes", line)
    reference = write(tmp_path / "forms", main=main, shapes=SHAPES, __init__="")
    assert load(reference, "key")() == 3
    assert "forms" not in sys.modules


def test_a_function_may_import_when_it_is_called(tmp_path):
    main = "def power():\n    import shapes\n    return shapes.power()\n"
    power = load(reference := write(tmp_path, main=main, shapes=SHAPES), "key")
    with blaming(reference):
        assert power() == 3


def test_the_code_travels_to_a_process_that_lacks_its_files(tmp_path):
    sent = cloudpickle.dumps(load(write(tmp_path, main=MAIN, shapes=SHAPES), "key"))
    worker = "import pickle, sys; print(pickle.load(sys.stdin.buffer)())"
    result = subprocess.run([sys.executable, "-c", worker], input=sent, capture_output=True)
    assert result.stdout.strip() == b"3"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"main": "powers = 1"}, "key: .* has no power. Did you mean powers"),
        ({"main": "\nimport shaps"}, "failed at line 2: ModuleNotFoundError"),
        ({"main": "import sys\nsys.exit(1)"}, "failed at line 2: SystemExit"),
        ({"shapes": SHAPES.replace("3", "1 / 0")}, "at line 2 of shapes.py: ZeroDivisionError"),
        ({"shapes": "\ndef"}, r"SyntaxError.*shapes.py, line 2"),
    ],
)
def test_a_fault_is_one_message_with_the_users_line(tmp_path, files, message):
    reference = write(tmp_path, **{"main": MAIN, "shapes": SHAPES} | files)
    with pytest.raises(PartonfitError, match=message), blaming(reference):
        load(reference, "key")()


@pytest.mark.parametrize("reference", ["absent:power", "absent/file.py:power"])
def test_a_missing_file_is_named(reference):
    with pytest.raises(PartonfitError, match="key: there is no absent"):
        load(reference, "key")
