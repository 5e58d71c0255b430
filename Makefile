PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint requirements.lock

.PHONY: demo quick test compiled lint lock

demo: .venv/.product
	$(BIN)/alerter demo
	@printf '\nFirst put alerter on your PATH:  . $(BIN)/activate\n'

# Skips the tests that need an outside server, and leaves out those that are marked slow.
quick: compiled
	ALERTER_TESTS_SKIP_SERVERS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not slow' -q -rfE

# Most of the time goes on waiting for real servers, so more workers than cores pay off.
test: compiled
	$(BIN)/pytest --numprocesses 6 --dist loadfile --no-loadscope-reorder

# Tests start alerter hundreds of times, and some hosts forbid Python to keep what it compiles.
compiled: .venv/.tests
	$(BIN)/python -m compileall -q alerter

lint: .venv/.tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock:
	uv pip compile --universal --python-version 3.11 --no-header --no-annotate \
		--extra web --extra test --extra lint pyproject.toml --output-file requirements.lock

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml requirements.lock | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/.tests: pyproject.toml requirements.lock | $(BIN)/pip
	$(INSTALL) --editable '.[web,test,lint]'
	touch $@ .venv/.product
