PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check install --quiet --constraint constraints.txt

.PHONY: demo ui test lint bench

demo: .venv/runtime.stamp
	@$(BIN)/slipmark demo

ui: .venv/runtime.stamp
	@$(BIN)/slipmark demo --ui

test: .venv/dev.stamp
	$(BIN)/pytest --numprocesses 4 --dist worksteal --quiet

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy action/run.py
	$(BIN)/lint-imports

# For example: make bench ARGS="--scale 0.01", or ARGS="load cold_start", or ARGS=--help.
bench: .venv/dev.stamp
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Slipmark needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/runtime.stamp: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Slipmark into .venv; this takes a minute, once."
	@$(PIP) --editable .
	@touch $@

.venv/dev.stamp: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Slipmark and its test tools into .venv; this takes a minute, once."
	@$(PIP) --editable '.[dev]'
	@touch $@ .venv/runtime.stamp
