PYTHON ?= python3
VENV ?= .venv

# With an empty VENV, as in `make test-gpu VENV=`, targets use PYTHON's existing packages and install nothing.
ifeq ($(VENV),)
INTERPRETER := $(PYTHON)
INSTALLED :=
export PYTHONPATH := $(CURDIR)/lib$(if $(PYTHONPATH),:$(PYTHONPATH))
else
INTERPRETER := $(VENV)/bin/python
INSTALLED := $(VENV)/.installed
endif

# Each worker gets one thread, or they would fight over the cores.
PYTEST := OMP_NUM_THREADS=1 $(INTERPRETER) -m pytest --numprocesses auto --maxprocesses 4

.PHONY: all install smoke book lint test test-slow test-gpu notebooks
.DELETE_ON_ERROR:

# The book shows the published records, so it is built while the smoke runs train.
all: $(INSTALLED)
	@$(MAKE) --no-print-directory --jobs=2 smoke book
	$(INTERPRETER) -m cnnrepro report
	@echo "The book is at $(CURDIR)/_build/html/index.html"

install: $(INSTALLED)

smoke: $(INSTALLED)
	$(INTERPRETER) -m cnnrepro run --profile smoke

book: $(INSTALLED)
	$(INTERPRETER) -m cnnrepro book

lint: $(INSTALLED)
	$(INTERPRETER) -m ruff check
	$(INTERPRETER) -m ruff format --check
	$(VENV)/bin/lint-imports
	$(INTERPRETER) -m mypy

test: $(INSTALLED)
	$(PYTEST)

test-slow: $(INSTALLED)
	$(PYTEST) -m "slow or not slow"

test-gpu: notebooks/pca_init.ipynb $(INSTALLED)
	$(INTERPRETER) -m pytest tests/gpu -m gpu
	.ci/train-notebook $(INTERPRETER) notebooks/pca_init.ipynb cuda
	$(INTERPRETER) -m benchmarks training --device cuda --output _build/gpu-benchmark.json

notebooks: $(patsubst %.py,%.ipynb,$(wildcard notebooks/*.py))

notebooks/%.ipynb: notebooks/%.py | $(INSTALLED)
	$(INTERPRETER) -m jupytext --to ipynb $<

$(VENV)/bin/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 12) or sys.exit("Needs Python 3.12 or later: make PYTHON=python3.15")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(VENV)/bin/python
	$(INTERPRETER) -m pip install --editable ".[dev]"
	touch $@
