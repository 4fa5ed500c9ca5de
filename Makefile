PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile
CORE := $(wildcard runtime/opwright_runtime/csrc/* runtime/opwright_runtime/include/opwright/abi.h)

.PHONY: generate check test frameworks sanitize lint bench clean

generate: $(VENV)/.installed
	$(BIN)/opwright generate

check: $(VENV)/.installed
	$(BIN)/opwright generate --check

test: generate $(VENV)/.dev
	$(BIN)/python -m pytest -q -n auto --dist loadfile --no-loadscope-reorder

# PyTorch and JAX are large, so `make test` skips their tests until this has installed them.
frameworks: $(VENV)/.dev $(VENV)/.frameworks

sanitize: $(VENV)/.dev
	$(BIN)/python tools/sanitize.py $(ARGS)

lint: generate frameworks
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: generate frameworks
	$(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf $(VENV) build *.egg-info
	find generated runtime -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml setup.py $(CORE) | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev $(VENV)/.frameworks: $(VENV)/.%: pyproject.toml | $(VENV)/.installed
	$(INSTALL) 'pip>=25.1'
	$(INSTALL) --group $*
	touch $@
