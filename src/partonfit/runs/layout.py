"""The names in an output folder: that of a run, a part, a study or a comparison."""

INPUTS_FILE = "inputs.json"
WRITTEN_FILE = "written.json"
SUMMARY_FILE = "summary.json"
ARRAYS_FILE = "fit.npz"
DATA_FILE = "data.npz"
CONSTRAINTS_FILE = "constraints.npz"
BEST_FILE = "best.yaml"
FAILURE_FILE = "failed.txt"
REPORT_FILE = "report.html"
LOCK_FILE = ".lock"

CHECKPOINTS = "checkpoints"
SETS = "lhapdf"
FIGURES = "figures"
TABLES = "tables"
SET_ASIDE = "set-aside"

REPORT = (REPORT_FILE, FIGURES, TABLES)
SAVED = (SUMMARY_FILE, ARRAYS_FILE, DATA_FILE, CONSTRAINTS_FILE, SETS)
RESULTS = (*SAVED, BEST_FILE, *REPORT)
