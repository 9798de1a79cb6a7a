# `make demo` and `make test` each build what they need in .venv.
PYTHON ?= $(firstword $(shell for p in python3.12 python3.13 python3 python3.14; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null && echo $$p; done; true))
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test test-long bench lint docs

demo: .venv/has-package
	$(BIN)/python models/spectral_gp.py data/events.h5 data/injections.h5 results

test: lint docs
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

test-long: .venv/has-tools
	$(BIN)/pytest -m long

bench: .venv/has-tools .peers/gwpopulation/ready .peers/chimera/ready
	$(BIN)/python -m benchmarks.peers --peers .peers --write

.peers/gwpopulation/ready: PEER = gwpopulation==1.4.0 jax numpyro
.peers/chimera/ready: PEER = chimera-gw==2.0.0
.peers/%/ready: | $(BIN)/python
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet $(PEER)
	touch $@

lint: .venv/has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/has-tools
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs build/docs

$(BIN)/python:
	@$(or $(PYTHON),false) -c 'import sys; sys.exit(sys.version_info < (3, 12))' || { \
	echo "sirenppl needs Python 3.12 or newer. Install it from python.org, with"; \
	echo "'pyenv install 3.12' or with 'conda install python=3.12', and run this again."; \
	echo "To name an interpreter: make PYTHON=/path/to/python3.12"; exit 1; }
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/has-package: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/has-tools: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[jax,docs,dev]'
	touch $@ .venv/has-package
