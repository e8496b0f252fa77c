"""The time and peak memory of every command, each in a new process.

    PARTONFIT_REFERENCE=... python benchmarks/commands.py

The first fit starts from an empty cache, which the rest then share. `closure` and `hyperopt` are
in studies.py, global fits in training.py and scaling.py.
"""

import os
import tempfile
from pathlib import Path

from measure import measure

COMMANDS = """
--help
fit
fit --set seed=2 -o second
fit -n 10 --set seed=3 -o small
fit dis-chebyshev
chi2 dis --pdf fits/dis
predict dis --pdf fits/dis -o out.csv
predict GRIDS/ATLAS_DY_7TEV_CC.pineappl.lz4 --pdf fits/dis
report fits/dis
compare fits/dis second -o comparison
distances fits/dis second
iterate fits/dis -o next.yaml
data list
data show BCDMS_NC_NOTFIXED_P_EM-F2 --variant legacy
data check dis
theory show 40000000
theory build --theory 40000000 -o dis_tables
pdf show fits/dis
pdf check fits/dis
pdf hessian fits/dis -o hessian
pdf replicas hessian -o replicas
pdf compress fits/dis -n 30 -o compressed
"""

with tempfile.TemporaryDirectory() as folder:
    grids = Path(os.environ["PARTONFIT_REFERENCE"]).resolve() / "grids"
    os.chdir(folder)
    Path("GRIDS").symlink_to(grids)
    for command in COMMANDS.strip().splitlines():
        seconds, memory = measure(*command.split(), cache=Path(folder, "cache"))
        print(f"| `{command}` | {seconds:.2f} | {memory:.2f} |", flush=True)
