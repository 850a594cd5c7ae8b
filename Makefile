PYTHON ?= python3
VENV ?= .venv
PIP = $(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
KERNEL_TESTS = tests/model tests/events tests/stream/kafka/clients/test_wire.py

.PHONY: demo test test-bounds lint clean

demo: $(VENV)/.run
	$(VENV)/bin/siftline demo

test: $(VENV)/.test
	$(VENV)/bin/python -m pytest $(ARGS)

# Kernels do not check their indices. Compiled this way, they raise IndexError where they would read astray.
test-bounds: $(VENV)/.test
	NUMBA_BOUNDSCHECK=1 $(VENV)/bin/python -m pytest $(KERNEL_TESTS) $(ARGS)

lint: $(VENV)/.test
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache

clean:
	rm -rf $(VENV) .hypothesis .mypy_cache .pytest_cache .ruff_cache

$(VENV)/.run: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "siftline needs Python 3.11+: set PYTHON.")'
	$(PYTHON) -m venv $(VENV)
	$(PIP) --editable .
	touch $@

$(VENV)/.test: $(VENV)/.run
	$(PIP) --editable '.[test,lint]'
	touch $@
