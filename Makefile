# `make fit` and `make test` need only Python 3.11 to 3.14. Name one with PYTHON=...
PYTHON ?= python3
CARD ?= dis-dy
BIN := .venv/bin

.PHONY: fit test lint docs validate oracles

fit: .venv/installed
	$(BIN)/partonfit fit $(CARD) $(ARGS)

test: lint
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site. Open build/docs/index.html.
docs: .venv/installed-docs
	$(BIN)/sphinx-build -q -W -E docs build/docs

# The long physics checks. See docs/validation.md for what they need.
validate: .venv/installed-dev
	$(BIN)/pytest -q -s -m slow $(ARGS)

# LHAPDF and NNPDF, which tests and benchmarks compare with, in an environment of their own.
oracles:
	micromamba create -y -p ./.oracles/nnpdf -c conda-forge python=3.12 lhapdf pip
	.oracles/nnpdf/bin/pip install 'nnpdf[hyperopt]==4.1.5' tensorflow

$(BIN)/python:
	@command -v $(PYTHON) >/dev/null || { \
	  echo "Install Python 3.11 to 3.14, then run: make $(MAKECMDGOALS) PYTHON=/path/to/python3" >&2; \
	  exit 2; }
	@$(PYTHON) scripts/check_python.py
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 2; }

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile -e .
	$(BIN)/python scripts/compile_imports.py
	@touch $@

.venv/installed-docs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[docs]'
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	@$(BIN)/python scripts/check_python.py dev
	$(BIN)/python -m pip install -q -e '.[dev]'
	@touch $@ .venv/installed .venv/installed-docs
