# `make run` needs only Python 3.11 to 3.13, git and make.

PYTHON ?= python3
BIN := .venv/bin

.PHONY: run setup upgrade

run: setup  # make run ARGS='model=ollama'; a warning (exit 1) is no failure
	@$(BIN)/evenhand run $(ARGS) || [ $$? -eq 1 ]

setup: .venv/installed

upgrade: setup  # make upgrade FROM=GIT_URL REF=main: takes a newer template, and keeps what is yours
	@test -n "$(FROM)" || { echo "Name the template's repo: make upgrade FROM=GIT_URL"; exit 1; }
	@$(BIN)/evenhand upgrade --from "$(FROM)" --ref "$(or $(REF),HEAD)" || [ $$? -eq 1 ]

.venv/installed: requirements.txt requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --require-hashes --no-deps -r requirements.lock
	@# pip would keep an engine from another commit that has the same version number.
	-@$(BIN)/pip uninstall --quiet --quiet --yes evenhand
	$(BIN)/pip install --quiet -r requirements.txt
	@touch $@
