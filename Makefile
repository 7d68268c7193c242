PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin

.PHONY: demo test lint

# Generate a phantom case and find its clusters.
demo: .venv/.base-installed
	$(BIN)/calcspot demo --out demo

# Run the tests. Pass options with PYTEST_ADDOPTS. Each process has one core, where more threads only compete.
test: .venv/.dev-installed
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

# Check style, types and the direction of imports, in Python and in the workstation's page. Only this needs Node.js.
lint: .venv/.dev-installed node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

node_modules/.package-lock.json: package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.base-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.dev-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@ .venv/.base-installed
