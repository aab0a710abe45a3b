# `make run` and `make test` need only Python 3.11 to 3.13, git and make.

SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11 python; do \
	$$p -c '$(SUPPORTED)' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
# uv installs the same files several times faster.
INSTALL := $(if $(shell command -v uv),uv pip install --compile-bytecode --python $(BIN)/python,$(BIN)/pip install)

.PHONY: run setup test check test-all bench reference lock stamp clear-examples upgrade

run: setup  # make run ARGS='model=ollama'; a warning (exit 1) is no failure
	@$(BIN)/evenhand run $(ARGS) || [ $$? -eq 1 ]

setup: .venv/requirements.installed

DEV := .venv/requirements-dev.installed
TEMPLATE := $(BIN)/python -P tests/support/template.py
ONLY := and not slow

test: $(DEV)  # `make check` in a copy of the template as shipped, whatever you have run or edited
	@$(if $(wildcard tests/template.zip),$(TEMPLATE) run) $(MAKE) --no-print-directory -o $(DEV) check

check: $(DEV)  # the checks, on the files as they are here
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/evenhand claim audit
	$(BIN)/pytest -q --durations=15 -n 3 --dist worksteal -m "not model $(ONLY)"
	@# A model takes every core, and two at once are many times slower than one after the other.
	$(BIN)/pytest -q --durations=8 -m "model $(ONLY)"

test-all:  # with the tests that are marked slow too
	$(MAKE) test ONLY=

bench: $(DEV)
	$(BIN)/python benchmarks/speed.py $(ARGS)

reference: setup  # after a change to a key, flag, judge or finding
	$(BIN)/python docs/make_reference.py

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "evenhand needs Python 3.11 to 3.13. Name one: make PYTHON=PATH"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/%.installed: %.lock pyproject.toml | $(BIN)/pip
	@echo "Installing into .venv, which takes a minute or two the first time."
	@$(INSTALL) --quiet --require-hashes --no-deps -r $<
	@$(INSTALL) --quiet --no-deps -e .
	@$(BIN)/python -m compileall -q src/evenhand
	@touch $@

COMPILE := uv pip compile pyproject.toml -q --universal --python-version 3.11 --generate-hashes --no-header --no-annotate

lock:  # after a change to the dependencies in pyproject.toml; needs uv
	$(COMPILE) -o requirements.lock
	$(COMPILE) -o requirements-dev.lock --all-extras --group dev -c requirements.lock

stamp: setup  # in the template's own repo: notes which files are the template's, and what they hold
	@$(TEMPLATE) stamp
	@$(BIN)/evenhand clear-examples --stamp

clear-examples: setup  # removes the template's claims, examples and tests, and nothing of yours
	@$(BIN)/evenhand clear-examples $(if $(FROM),--from "$(FROM)")

upgrade: setup  # make upgrade FROM=GIT_URL REF=main: takes a newer template, and keeps what is yours
	@test -n "$(FROM)" || { echo "Name the template's repo: make upgrade FROM=GIT_URL"; exit 1; }
	@$(BIN)/evenhand upgrade --from "$(FROM)" --ref "$(or $(REF),HEAD)" || [ $$? -eq 1 ]
