PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/has-base
	$(BIN)/slopewise demo --report demo.html

# Each core has a worker, so idle BLAS threads would only spin on the others.
test: .venv/has-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 8

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-bench
	$(BIN)/python -m benchmarks

.venv/has-base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/has-%: .venv/has-base
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
