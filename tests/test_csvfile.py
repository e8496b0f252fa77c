import csv

import numpy as np

from partonfit.csvfile import write_csv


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
