PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-bounds lint

demo: $(VENV)/installed
	$(BIN)/fillin demo

test: $(VENV)/installed
	$(BIN)/pytest -q -n 2

# Kernels check no index. Here they do, in the tests that call them most directly.
test-bounds: $(VENV)/installed
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q -n 2 tests/numerics tests/methods tests/series \
		tests/recommendation tests/imputation/multiple tests/files/test_splitting.py

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
