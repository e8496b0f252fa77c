"""The time and peak memory of every command, and the time of the public functions that it calls.

    PARTONFIT_REFERENCE=... python benchmarks/commands.py [small|default|large ...]

Each runs in a new process. The first fit of a size starts from an empty cache, which the rest
then share. `large` needs the folder that `partonfit theory build` makes of the reference grids.
"""

import argparse
import functools
import http.server
import json
import os
import re
import shutil
import sys
import tempfile
import threading
import time
from pathlib import Path

import partonfit
from partonfit.cli import program

REFERENCE = Path(os.environ["PARTONFIT_REFERENCE"]).resolve()
TRUTH = "NNPDF40_nnlo_as_01180"
HERA = [f"HERA_NC_{energy}GEV_EP-SIGMARED" for energy in (251, 300)]
SMALL = {
    "data": [*HERA, "HERA_CC_318GEV_EP-SIGMARED"],
    "positivity": [],
    "theory": {"order": "NLO"},
}
FORM = {"kind": "chebyshev", "free": ["sea_norm", "sea_delta", "g_delta", "uv_eta"]}
SIZES = {
    "small": {
        **{"CARD": "small.yaml", "FORM": "form.yaml", "N": 10, "M": 10},
        **{"DATASET": HERA[1], "GRID": "LHCB_DY_7TEV_940PB", "TABLES": "grid.pineappl.lz4"},
    },
    "default": {
        **{"CARD": "dis", "FORM": "dis-chebyshev", "N": 100, "M": 100},
        **{"DATASET": "BCDMS_NC_NOTFIXED_P_EM-F2", "GRID": "ATLAS_DY_7TEV_CC", "TABLES": ""},
    },
    "large": {
        **{"CARD": "global.yaml", "FORM": "global-form.yaml", "N": 100, "M": 1000},
        **{"DATASET": "ATLAS_1JET_8TEV_R06_PTY", "GRID": "CMS_2JET_7TEV", "TABLES": "grids"},
    },
}
COMMANDS = f"""
--help
fit CARD -n N -o run
fit CARD -n N --set seed=2 -o second
fit CARD --replicas 1-16 -o part
merge part -n 8 -o merged
fit FORM -o form
closure CARD --truth {TRUTH} --fits 2 -n 8 -o closure
hyperopt CARD --trials 2 --folds 2 -n 4 -o scan
report run
compare run second -o comparison
iterate run -o next.yaml
pdf hessian run -n 8 -o hessian
pdf replicas hessian -n M -o set
chi2 CARD --pdf set
predict CARD --pdf set -o out.csv
predict grid.pineappl.lz4 --pdf set
distances set second
pdf show set
pdf check set
pdf hessian set -n 8 -o again
pdf compress set -n 5 -o compressed
pdf reweight set CARD -n 5 -o reweighted
pdf fetch hessian --url URL
data list
data show DATASET --variant legacy
data check CARD
theory show 40000000
theory build TABLES --theory 40000000 -o theory_40000000
theory fetch 40000000 --url URL
python load_card("CARD"), dump_card(load_card("CARD")), presets()
python load_set("set"), load_run("run").arrays
"""


def run_timed(arguments):
    """Run one command in this process, and note the seconds in each public function."""
    seconds, find = {}, partonfit.__getattr__

    def timed(name):
        function = find(name)

        def call(*args, **options):
            start = time.perf_counter()
            result = function(*args, **options)
            seconds[name] = seconds.get(name, 0) + time.perf_counter() - start
            return result

        return call if name.islower() else function

    partonfit.__getattr__ = timed
    try:
        if arguments[0] == "python":
            code = " ".join(arguments[1:])
            eval(code, {name: timed(name) for name in re.findall(r"(\w+)\(", code)})
        else:
            sys.argv[1:] = arguments
            program()
    finally:
        Path("functions.json").write_text(json.dumps(seconds))


def prepare(size):
    """Write the inputs of a size into the working folder, which also serves as a mirror."""
    Path("small.yaml").write_text(json.dumps(SMALL))
    form = {"extends": "small.yaml", "model": FORM, "method": {"kind": "hessian"}}
    Path("form.yaml").write_text(json.dumps(form))
    form |= {"extends": "global.yaml", "model": partonfit.load_card("global-chebyshev").model}
    Path("global-form.yaml").write_text(json.dumps(form, default=lambda model: model.model_dump()))
    shutil.copy(REFERENCE / "cards/global.yaml", ".")
    shutil.copy(REFERENCE / f"grids/{size['GRID']}.pineappl.lz4", "grid.pineappl.lz4")
    Path("grids").symlink_to(REFERENCE / "grids")
    Path("theorydata.json").write_text('{"files": ["theory_40000000.tar.gz"]}')


def table(name):
    from measure import measure

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=Path.cwd())
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        values = SIZES[name] | {"URL": f"http://127.0.0.1:{server.server_port}"}
        prepare(values)
        for line in COMMANDS.strip().splitlines():
            words = re.sub(r"\b[A-Z]+\b", lambda key: str(values[key[0]]), line).split()
            home = {}
            if "fetch" in words:
                home = dict.fromkeys(("HOME", "XDG_DATA_HOME"), str(Path("home").resolve()))
                folder = "hessian" if words[0] == "pdf" else "theory_40000000"
                shutil.make_archive(folder, "gztar", base_dir=folder)
            script, cache = [__file__, "--run"], Path("cache").resolve()
            seconds, memory = measure(*words, cache=cache, program=script, **home)
            calls = json.loads(Path("functions.json").read_text())
            inside = ", ".join(f"{function} {took:.2f}" for function, took in calls.items())
            print(f"| {name} | `{line}` | {seconds:.2f} | {memory:.2f} | {inside} |", flush=True)
        server.shutdown()


if sys.argv[1:2] == ["--run"]:
    run_timed(sys.argv[2:])
else:
    parser = argparse.ArgumentParser()
    parser.add_argument("sizes", nargs="*", default=list(SIZES))
    options = parser.parse_args()
    print("| size | command | seconds | GB | seconds in each function |")
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            table(size)
