PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: install demo test test-steppers lint soak mutate bench reference

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt .python-version
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 13) <= sys.version_info < (3, 15))' || \
	{ echo "nnlab needs Python 3.14. Install it, or name Python 3.13 instead: make PYTHON=python3.13"; exit 1; }
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(INSTALL) --editable '.[dev]'
	@touch $@

$(VENV)/.bench: $(VENV)/.dev
	$(INSTALL) --editable '.[bench]'
	@touch $@

demo: install
	@set -e; n=1; while [ -e runs/demo-$$n ]; do n=$$((n + 1)); done; run=runs/demo-$$n; set -x; \
	$(BIN)/nnlab summary fashion_cnn; \
	$(BIN)/nnlab train fashion_cnn data.source=fashion_mnist_sample --out $$run; \
	$(BIN)/nnlab evaluate $$run; \
	$(BIN)/nnlab predict $$run --test-index 0-11 --plot $$run/predictions.png

# Dozens of tests start nnlab afresh, and with PYTHONDONTWRITEBYTECODE each would compile it again.
test: $(VENV)/.dev
	$(BIN)/python -m compileall -q nnlab
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(PYTEST)

# The other steppers, held on the CPU to the tests that `make test` runs on the CPU's own.
test-steppers: $(VENV)/.dev
	for stepper in xla mirrored jax; do $(BIN)/pytest --numprocesses 2 --everything tests/test_stepper.py --stepper $$stepper || exit; done

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

soak: install
	$(BIN)/python scripts/soak.py --kills 100

# Each of the tests' nine shares gets 1,112 cases: 10,008 in all. A case that takes two minutes ends the run.
mutate: $(VENV)/.dev
	ulimit -d 8000000 && NNLAB_CASES=1112 $(BIN)/pytest --numprocesses 2 tests/test_mutations.py

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/run.py $(BENCH)

reference: install
	$(BIN)/nnlab schema > configs/schema.json
	$(BIN)/python scripts/write_reference.py docs
