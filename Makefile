PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint release-check benchmark

demo: $(VENV)/.installed
	$(BIN)/predstate train examples/pumps.csv --out run

test: lint
	$(BIN)/pytest -q -n 2

lint: $(VENV)/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs the committed tree as a stranger would, and tests its lowest declared dependencies.
release-check: $(VENV)/.developing
	UV=$(abspath $(BIN))/uv PYTHON=$(PYTHON) bash .ci/release-check $(TESTS)

benchmark: $(VENV)/.developing
	$(BIN)/python -m benchmarks

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/.installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable .
	touch $@

$(VENV)/.developing: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]'
	touch $@
