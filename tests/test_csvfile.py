import csv
import os

import numpy as np
import pytest

from partonfit import PartonfitError
from partonfit.support.csvfile import write_csv


def test_text_stays_text_and_numbers_stay_whole(tmp_path):
    rows = [["=1+1", -0.1], ["\t@a", np.float64(1 / 3)], ['a,"b"\nc', np.int64(-2)]]
    write_csv(tmp_path / "t.csv", ["-name", "value"], rows)
    with (tmp_path / "t.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["'-name", "value"],
            ["'=1+1", "-0.1"],
            ["'\t@a", repr(1 / 3)],
            ['a,"b"\nc', "-2"],
        ]


HEADER, ROWS, WRITTEN = ["dataset", "chi2"], [["A", 1.5]], b"dataset,chi2\r\nA,1.5\r\n"


def test_any_table_of_ours_is_replaced_by_one_of_its_kind(tmp_path):
    rng, path = np.random.default_rng(1), tmp_path / "t.csv"
    path.touch(0o640)
    for size in rng.integers(0, 9, 20):
        numbers = [*rng.normal(size=size) * 10.0 ** rng.integers(-30, 30, size), np.nan, -0.0, -3]
        write_csv(path, HEADER, [['=α,"\n', number] for number in numbers[: size + 2]])
    write_csv(path, HEADER, ROWS)
    assert path.read_bytes() == WRITTEN and path.stat().st_mode & 0o777 == 0o640
    write_csv(path, ["dataset", "chi2", "more"], [["A", 1, 2]], kind=HEADER)
    with pytest.raises(PartonfitError, match="exists"):
        write_csv(path, HEADER, ROWS)


@pytest.mark.parametrize(
    "content",
    [
        b"x,Q2,value,stat\r\n0.1,10,0.4,0.01\r\n",
        b"data: [{dataset: MINE}]\n",
        b"PK\x03\x04\xff\x00",
        b"dataset",
        b"dataset,chi2\nA,1.5\n",
        b"dataset,chi2\r\nA,1.50\r\n",
        WRITTEN + b"checked by hand\r\n",
    ],
)
def test_no_other_file_is_replaced_even_through_a_link(content, tmp_path):
    (tmp_path / "mine").write_bytes(content)
    (tmp_path / "link").symlink_to("mine")
    for name in ("mine", "link"):
        with pytest.raises(PartonfitError, match="exists, and is not an earlier table"):
            write_csv(tmp_path / name, HEADER, ROWS)
    assert (tmp_path / "mine").read_bytes() == content


def test_links_pipes_and_devices_are_written_through(tmp_path, capfdbinary):
    soft, hard, pipe, target = (tmp_path / name for name in ("soft", "hard", "pipe", "target"))
    soft.symlink_to(target)
    write_csv(soft, HEADER, [["B", 2]])
    hard.hardlink_to(target)
    write_csv(hard, HEADER, ROWS)
    assert soft.is_symlink() and target.read_bytes() == WRITTEN

    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_csv(pipe, HEADER, ROWS)
        assert pipe.is_fifo() and reader.read() == WRITTEN

    (tmp_path / "stdout").symlink_to("/dev/stdout")
    print("first")
    write_csv(tmp_path / "stdout", HEADER, ROWS)
    assert capfdbinary.readouterr().out == b"first\n" + WRITTEN
