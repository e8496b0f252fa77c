"""Time the data of the `global` preset against validphys, and compare the two covariances.

PARTONFIT_NNPDF_PYTHON=... python benchmarks/data_loading.py
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def timed(function, repeats=1):
    start = time.perf_counter()
    for _ in range(repeats):
        result = function()
    return result, (time.perf_counter() - start) / repeats


def ours(specs):
    from partonfit.data import Sampler, covariance, load_data

    data, load = timed(lambda: load_data(specs))
    matrix, build = timed(lambda: covariance(data))
    sampler = Sampler(data)
    return matrix, [load, build, timed(lambda: sampler.draw(1, 1), 200)[1]]


def theirs(specs):
    from nnpdf_data import THEORY_CARDS_PATH
    from nnpdf_data.theorydbutils import fetch_theory
    from validphys import filters
    from validphys.core import DataSetInput
    from validphys.covmats import dataset_inputs_covmat_from_systematics
    from validphys.loader import Loader
    from validphys.pseudodata import make_replica

    def load():
        loader, theory = Loader(), fetch_theory(THEORY_CARDS_PATH, 40000000)
        defaults = filters.default_filter_settings_input()
        rules = tuple(
            filters.Rule(rule, defaults=defaults, theory_parameters=theory, loader=loader)
            for rule in filters.default_filter_rules_input()
        )
        found = [loader.check_commondata(s["dataset"], variant=s["variant"]) for s in specs]
        return [each.load().with_cuts(filters.get_cuts_for_dataset(each, rules)) for each in found]

    data, loading = timed(load)
    inputs = [
        DataSetInput(name=s["dataset"], cfac=(), frac=1, weight=1, custom_group="", variant=None)
        for s in specs
    ]
    matrix, build = timed(lambda: dataset_inputs_covmat_from_systematics(data, inputs))
    central = np.concatenate([each.central_values for each in data])
    return matrix, [loading, build, timed(lambda: make_replica(central, 1, matrix), 3)[1]]


def main():
    from partonfit.cards import load_card

    specs = [spec.model_dump(include={"dataset", "variant"}) for spec in load_card("global").data]
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder, "profile.yaml")
        profile.write_text(f"nnpdf_share: {folder}")
        for name in ("theories", "results"):
            Path(folder, name).mkdir()
        env = os.environ | {"PARTONFIT_CACHE": folder, "NNPDF_PROFILE_PATH": str(profile)}

        def run(python, side):
            out = f"{folder}/result.npz"
            subprocess.run([python, __file__, side, json.dumps(specs), out], env=env, check=True)
            return dict(np.load(out))

        cold, warm = (run(sys.executable, "ours") for _ in range(2))
        peer = run(os.environ["PARTONFIT_NNPDF_PYTHON"], "theirs")

    for step, result, i in (
        ("load and cut, empty cache", cold, 0),
        ("load and cut, warm cache", warm, 0),
        ("covariance", warm, 1),
        ("one replica", warm, 2),
    ):
        mine, other = result["seconds"][i], peer["seconds"][i]
        print(f"{step:26} {mine:9.2g} s   validphys {other:6.2g} s   ratio {other / mine:.3g}")
    scale = np.sqrt(np.diag(peer["matrix"]))
    worst = np.abs((warm["matrix"] - peer["matrix"]) / np.outer(scale, scale)).max()
    print(f"{len(scale)} points; largest difference of the covariances, over σᵢσⱼ: {worst:.1e}")


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    else:
        side, specs, out = sys.argv[1:]
        matrix, seconds = {"ours": ours, "theirs": theirs}[side](json.loads(specs))
        np.savez(out, matrix=matrix, seconds=seconds)
