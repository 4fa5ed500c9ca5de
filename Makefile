PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CORE := $(wildcard runtime/opwright_runtime/csrc/* runtime/opwright_runtime/include/opwright/abi.h)

.PHONY: generate check test lint bench clean

generate: $(VENV)/.installed
	$(BIN)/opwright generate

check: $(VENV)/.installed
	$(BIN)/opwright generate --check

test: generate
	$(BIN)/python -m pytest -q -n auto

lint: generate
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: generate $(VENV)/.peers
	$(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf $(VENV) build *.egg-info
	find generated runtime -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml setup.py $(CORE) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

$(VENV)/.peers: pyproject.toml | $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable '.[dev,peers]'
	touch $@
